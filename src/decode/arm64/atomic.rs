// SPDX-License-Identifier: GPL-2.0

//! Decodes the exclusive, acquiring, releasing and atomic accesses, whose address is their base.

use super::instruction::{bytes, Instruction, Operand};
use crate::abstractions::code::access::Direction::{Read, ReadWrite};

/// What the field of a register holds in an instruction that does not have that register.
const UNUSED: u8 = 0b1_1111;

/// `ldxr`, `ldxp`, `ldar`, `ldlar`, their stores, `cas` and `casp`
pub(super) fn exclusive_or_ordered(instruction: Instruction) -> Option<Operand> {
    let (rs, rt, rt2) = (instruction.rs(), instruction.rt(), instruction.rt2());
    let plain = instruction.load_or_store();
    let status_is_apart = rs != rt && !instruction.base_is(rs);

    let (direction, is_valid) = match (instruction.bit(23), instruction.bit(21), plain) {
        // ldar, ldlar, stlr and stllr; ldxr; stxr
        (true, false, _) | (false, false, Read) => (plain, rs == UNUSED && rt2 == UNUSED),
        (false, false, _) => (plain, status_is_apart && rt2 == UNUSED),
        // cas; casp, whose pairs start at even registers
        (true, true, _) => (ReadWrite, rt2 == UNUSED),
        (false, true, _) if !instruction.bit(31) => {
            (ReadWrite, rt2 == UNUSED && (rs | rt) & 1 == 0)
        }
        // ldxp; stxp
        (false, true, Read) => (plain, rs == UNUSED && rt != rt2),
        (false, true, _) => (plain, status_is_apart && rs != rt2),
    };
    let is_pair = instruction.bit(21) && !instruction.bit(23);
    let scale = match is_pair {
        true => instruction.bits(30, 30).wrapping_add(3),
        false => instruction.size(),
    };
    is_valid.then(|| instruction.access(0, direction, bytes(scale)))
}

/// `ldadd` and its kin, `swp`, and `ldapr`, which is encoded among them
pub(super) fn operation(instruction: Instruction) -> Option<Operand> {
    const LDADD: u32 = 0b0000;
    const SWP: u32 = 0b1000;
    const LDAPR: u32 = 0b1100;
    const ACQUIRE_ONLY: u32 = 0b10;

    let direction = match (instruction.bits(15, 12), instruction.bits(23, 22)) {
        _ if instruction.is_simd() => return None,
        (LDADD..=SWP, _) => ReadWrite,
        (LDAPR, ACQUIRE_ONLY) if instruction.rs() == UNUSED => Read,
        _ => return None,
    };
    Some(instruction.access(0, direction, bytes(instruction.size())))
}
