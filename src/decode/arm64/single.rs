// SPDX-License-Identifier: GPL-2.0

//! Decodes the loads and stores of one register, in each addressing mode.

use super::instruction::{bytes, Instruction, Operand, SP_OR_ZERO};
use crate::{
    abstractions::code::access::Direction::{self, Read, Write},
    credit::formula::{Formula, Part, Term},
};

/// The direction, and the logarithm of the size in bytes.
fn transfer(instruction: Instruction) -> Option<(Direction, u32)> {
    let size = instruction.size();
    match (instruction.is_simd(), instruction.bits(23, 22), size) {
        (_, 0b00, _) => Some((Write, size)),
        (_, 0b01, _) => Some((Read, size)),
        // These extend the sign. A doubleword has no need to, and its encoding is the prefetch.
        (false, 0b10, 0..=2) | (false, 0b11, 0..=1) => Some((Read, size)),
        (true, _, 0) => Some((instruction.load_or_store(), 4)),
        _ => None,
    }
}

/// `ldr x0, [x1, #8]`
pub(super) fn scaled(instruction: Instruction) -> Option<Operand> {
    let (direction, scale) = transfer(instruction)?;
    let offset = i64::from(instruction.bits(21, 10)).wrapping_shl(scale);
    Some(instruction.access(offset, direction, bytes(scale)))
}

/// `ldur` and `ldtr`, and `ldr` with an index before or after.
pub(super) fn unscaled(instruction: Instruction) -> Option<Operand> {
    const POST_INDEX: u32 = 0b01;
    const UNPRIVILEGED: u32 = 0b10;
    const PRE_INDEX: u32 = 0b11;

    let (direction, scale) = transfer(instruction)?;
    let offset = match instruction.bits(11, 10) {
        UNPRIVILEGED if instruction.is_simd() => return None,
        PRE_INDEX | POST_INDEX if instruction.base_is(instruction.rt()) => return None,
        POST_INDEX => 0,
        _ => instruction.signed(20, 12),
    };
    Some(instruction.access(offset, direction, bytes(scale)))
}

/// `ldr x0, [x1, w2, sxtw #3]`
pub(super) fn register_offset(instruction: Instruction) -> Option<Operand> {
    const UXTW: u32 = 0b010;
    const LSL: u32 = 0b011;
    const SXTW: u32 = 0b110;
    const SXTX: u32 = 0b111;

    let (direction, scale) = transfer(instruction)?;
    let part = match instruction.bits(15, 13) {
        UXTW => Part::Unsigned32,
        SXTW => Part::Signed32,
        LSL | SXTX => Part::Whole,
        _ => return None,
    };
    let (register, shift) = (
        instruction.rs(),
        if instruction.bit(12) { scale as u8 } else { 0 },
    );
    let mut access = instruction.access(0, direction, bytes(scale));
    if register != SP_OR_ZERO {
        access.address = access.address.with(Term {
            register,
            part,
            shift,
        })?;
    }
    Some(access)
}

/// `ldapur` and `stlur`
pub(super) fn ordered(instruction: Instruction) -> Option<Operand> {
    let (direction, scale) = transfer(instruction)?;
    let offset = instruction.signed(20, 12);
    (!instruction.is_simd()).then(|| instruction.access(offset, direction, bytes(scale)))
}

/// `ldr x0, label`
pub(super) fn literal(instruction: Instruction, address: u64) -> Option<Operand> {
    const PREFETCH: u32 = 0b11;

    let offset = instruction.signed(23, 5) << 2;
    (instruction.size() != PREFETCH).then(|| Operand {
        address: Formula::constant(address).plus(offset),
        direction: Read,
        width: match instruction.is_simd() {
            true => bytes(instruction.size().wrapping_add(2)),
            false => bytes(instruction.bits(30, 30).wrapping_add(2)),
        },
    })
}
