// SPDX-License-Identifier: GPL-2.0

//! Decodes `ld1` to `ld4` and `st1` to `st4`, whose address is their base.

use super::instruction::{Instruction, Operand};
use crate::abstractions::code::access::Direction;

pub(super) fn decode(instruction: Instruction) -> Option<Operand> {
    let is_post_indexed = instruction.bit(23);
    if instruction.bit(31) || (!is_post_indexed && instruction.rs() != 0) {
        return None;
    }
    let is_allocated = if instruction.bit(24) {
        is_one_structure(instruction)
    } else {
        is_whole_registers(instruction)
    };
    is_allocated.then(|| instruction.access(0, instruction.load_or_store(), 0))
}

fn is_whole_registers(instruction: Instruction) -> bool {
    let has_one_lane = !instruction.bit(30) && instruction.bits(11, 10) == 0b11;
    match instruction.bits(15, 12) {
        _ if instruction.bit(21) => false,
        // ld1, of one to four registers
        0b0111 | 0b1010 | 0b0110 | 0b0010 => true,
        // ld2, ld3 and ld4, which interleave lanes
        0b1000 | 0b0100 | 0b0000 => !has_one_lane,
        _ => false,
    }
}

fn is_one_structure(instruction: Instruction) -> bool {
    const BYTE: u32 = 0b00;
    const HALFWORD: u32 = 0b01;
    const WORD_OR_DOUBLEWORD: u32 = 0b10;

    // The wider the lane, the fewer of these bits its number needs.
    let lane = instruction.bits(12, 10);
    match instruction.bits(15, 14) {
        BYTE => true,
        HALFWORD => lane & 1 == 0,
        WORD_OR_DOUBLEWORD => matches!(lane, 0b000 | 0b100 | 0b001),
        // ld1r to ld4r, which fill every lane
        _ => instruction.load_or_store() == Direction::Read && !instruction.bit(12),
    }
}
