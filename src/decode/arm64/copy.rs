// SPDX-License-Identifier: GPL-2.0

//! Decodes the copies and fills of FEAT_MOPS, to the lowest byte that is still to be done.
//!
//! Each is a prologue, a main instruction and an epilogue. After the prologue, a CPU keeps its
//! progress in one of two forms, and the flag that says which is not among the registers. But only
//! one form has a negative count, and then the pointers are the ends of the buffers.

use super::instruction::{Instruction, SP_OR_ZERO};
use crate::abstractions::code::access::{Access, Direction, Registers};

const PROLOGUE: u32 = 0b00;
/// In the place of a copy's stage. A fill has its own elsewhere, where this value is unallocated.
const FILL: u32 = 0b11;

#[inline(always)]
pub(super) fn is_one(instruction: Instruction) -> bool {
    let is_in_group = matches!(instruction.bits(29, 24), 0b01_1001 | 0b01_1101);
    is_in_group && !instruction.bit(21) && instruction.bits(11, 10) == 0b01
}

/// Whether it is a fill, and its stage.
#[inline(always)]
fn kind_and_stage(instruction: Instruction) -> (bool, u32) {
    match instruction.bits(23, 22) {
        FILL => (true, instruction.bits(15, 14)),
        stage => (false, stage),
    }
}

#[inline(always)]
pub(super) fn is_past_its_prologue(instruction: Instruction) -> bool {
    is_one(instruction) && kind_and_stage(instruction).1 != PROLOGUE
}

#[inline(always)]
pub(super) fn decode(instruction: Instruction, registers: &impl Registers) -> Option<Access> {
    let (to, from, count) = (instruction.rt(), instruction.rs(), instruction.rn());
    let (is_fill, stage) = kind_and_stage(instruction);
    let are_distinct = to != from && to != count && from != count;
    let are_general = to != SP_OR_ZERO && count != SP_OR_ZERO && (is_fill || from != SP_OR_ZERO);
    if instruction.size() != 0 || stage == FILL || !are_distinct || !are_general {
        return None;
    }

    let may_go_backwards = !is_fill && instruction.bit(26);
    let offset = match registers.general(count) as i64 {
        0 => return None,
        _ if stage == PROLOGUE => 0,
        remaining @ ..0 => remaining,
        // The pointers may be either end of what remains.
        _ if may_go_backwards => return None,
        _ => 0,
    };
    let next = |pointer| registers.general(pointer).wrapping_add_signed(offset);

    // The source comes first, but a copy from user space is told by its kernel side.
    let (address, direction) = if is_fill || (is_kernel(next(to)) && !is_kernel(next(from))) {
        (next(to), Direction::Write)
    } else {
        (next(from), Direction::Read)
    };
    Some(Access {
        address,
        direction,
        width: 0,
    })
}

/// Bit 55 tells, since the byte above it may be a tag.
fn is_kernel(address: u64) -> bool {
    address & (1 << 55) != 0
}
