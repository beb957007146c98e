// SPDX-License-Identifier: GPL-2.0

//! Says what an instruction does to the registers.

use super::instruction::{Instruction, Operand, SP_OR_ZERO};
use crate::{
    abstractions::code::access::Direction,
    credit::{
        formula::Formula,
        isa::{bit, Address, Assignment, Decoded},
    },
};

/// What an access does to registers.
#[derive(Default)]
struct Effects {
    /// The data and status registers that it sets, by [`bit`].
    overwritten: u32,
    /// What it adds to its base, or `None` if that is not known.
    step: Option<i64>,
}

pub(super) fn add_to(operand: Operand, instruction: Instruction) -> Decoded {
    let (effects, base) = (effects(instruction, operand.direction), instruction.rn());
    // As data, register 31 is not the stack pointer.
    let overwritten = effects.overwritten & !bit(SP_OR_ZERO);
    let step = effects.step.filter(|&step| step != 0);
    Decoded {
        address: Address::At(operand.address),
        direction: operand.direction,
        width: operand.width,
        overwritten: overwritten | effects.step.map_or(bit(base), |_| 0),
        moved: step.map(|step| Assignment::undoing(base, step)),
        length: 4,
        goes_on: true,
        fuses: false,
    }
}

/// The groups are those of [`super::decode`], which has checked the encoding.
fn effects(instruction: Instruction, direction: Direction) -> Effects {
    let (rt, rt2, rs) = (instruction.rt(), instruction.rt2(), instruction.rs());
    let loads = direction != Direction::Write && !instruction.is_simd();
    let loaded = |registers| if loads { registers } else { 0 };
    let setting = |overwritten, step| Effects {
        overwritten,
        step: Some(step),
    };
    let (has_bit_21, mode) = (instruction.bit(21), instruction.bits(11, 10));

    match instruction.bits(29, 24) & !0b100 {
        0b11_1000 => match (has_bit_21, mode) {
            (false, 0b01 | 0b11) => setting(loaded(bit(rt)), instruction.signed(20, 12)),
            _ => setting(loaded(bit(rt)), 0),
        },
        0b10_1000 | 0b10_1001 => {
            let is_stgp = !instruction.is_simd() && !loads && instruction.size() == 0b01;
            let element = match (instruction.is_simd(), is_stgp) {
                (true, _) => 4i64.wrapping_shl(instruction.size()),
                (false, true) => 16,
                (false, false) => 4i64.wrapping_shl(instruction.bits(31, 31)),
            };
            let step = instruction.signed(21, 15).wrapping_mul(element);
            let step = if instruction.bit(23) { step } else { 0 };
            setting(loaded(bit(rt) | bit(rt2)), step)
        }
        // The tags
        0b01_1001 if has_bit_21 => match mode {
            0b01 | 0b11 => setting(0, instruction.signed(20, 12).wrapping_mul(16)),
            _ => setting(loaded(bit(rt)), 0),
        },
        // A literal has no base, and a `dc` sets nothing.
        0b01_1000 | 0b01_0001 => setting(0, 0),
        // The step of a structure depends on its size, or is in a register.
        0b00_1000 | 0b00_1001 if instruction.is_simd() => match instruction.bit(23) {
            true => Effects::default(),
            false => setting(0, 0),
        },
        0b00_1000 => match direction {
            Direction::Read => setting(bit(rt) | bit(rt2), 0),
            Direction::Write => setting(bit(rs), 0),
            Direction::ReadWrite if instruction.bit(23) => setting(bit(rs), 0),
            Direction::ReadWrite => setting(bit(rs) | bit(rs | 1), 0),
        },
        _ => setting(loaded(bit(rt)), 0),
    }
}

/// `mov` from a register, `add` of a constant, `adr` and `adrp`, of 64 bits.
pub(super) fn assignment(instruction: Instruction, address: u64) -> Option<Assignment> {
    const MOVE: u32 = 0xaa00_03e0;
    const ADD: u32 = 0b1_0010_0010;
    const ADDRESS: u32 = 0b1_0000;

    let (register, rn, rm) = (instruction.rt(), instruction.rn(), instruction.rs());
    let is_copy = instruction.bits(31, 0) & !0x001f_001f == MOVE && rm != SP_OR_ZERO;
    let value = if is_copy {
        Formula::register(rm)
    } else if instruction.bits(31, 23) == ADD {
        let shift = if instruction.bit(22) { 12 } else { 0 };
        Formula::register(rn).plus(i64::from(instruction.bits(21, 10)).wrapping_shl(shift))
    } else if instruction.bits(28, 24) == ADDRESS {
        let distance = (instruction.signed(23, 5) << 2) | i64::from(instruction.bits(30, 29));
        match instruction.bit(31) {
            true => Formula::constant(address & !0xfff).plus(distance << 12),
            false => Formula::constant(address).plus(distance),
        }
    } else {
        return None;
    };
    (register != SP_OR_ZERO).then_some(Assignment { register, value })
}
