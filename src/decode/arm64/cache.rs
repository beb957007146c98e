// SPDX-License-Identifier: GPL-2.0

//! Decodes the `dc` and `ic` instructions that take a virtual address.
//!
//! They act on a line or a block whose size only the CPU knows, so the address is not rounded down.

use super::instruction::{value_or_zero, Instruction};
use crate::abstractions::access::{Access, Direction, Registers};

/// The top 13 bits of `sys`, of which these are aliases.
const SYS: u32 = 0b1_1010_1010_0001;
/// Its CRn for the caches.
const CACHES: u32 = 7;

#[inline(always)]
pub(super) fn decode(instruction: Instruction, registers: &impl Registers) -> Option<Access> {
    if instruction.bits(31, 19) != SYS || instruction.bits(15, 12) != CACHES {
        return None;
    }
    let op1 = instruction.bits(18, 16);
    let crm = instruction.bits(11, 8);
    let op2 = instruction.bits(7, 5);
    let direction = match (op1, crm, op2) {
        // dc zva, gva and gzva
        (3, 4, 1 | 3 | 4) => Direction::Write,
        // dc ivac; dc cvac, cvap, cvadp and civac: each for data, tags or both
        (0, 6, 1 | 3 | 5) | (3, 10 | 12 | 13 | 14, 1 | 3 | 5) => Direction::Read,
        // ic ivau and dc cvau
        (3, 5 | 11, 1) => Direction::Read,
        _ => return None,
    };
    let address = value_or_zero(registers, instruction.rt());
    Some(Access {
        address,
        direction,
        width: 0,
    })
}
