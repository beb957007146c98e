// SPDX-License-Identifier: GPL-2.0

//! Decodes the `dc` and `ic` instructions that take a virtual address.
//!
//! They act on a line or a block whose size only the CPU knows, so the address is not rounded down.

use super::instruction::{Instruction, Operand, SP_OR_ZERO};
use crate::{abstractions::code::access::Direction, credit::formula::Formula};

/// The top 13 bits of `sys`, of which these are aliases.
const SYS: u32 = 0b1_1010_1010_0001;
/// Its CRn for the caches.
const CACHES: u32 = 7;

pub(super) fn decode(instruction: Instruction) -> Option<Operand> {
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
    let address = match instruction.rt() {
        SP_OR_ZERO => Formula::constant(0),
        register => Formula::register(register),
    };
    Some(Operand {
        address,
        direction,
        width: 0,
    })
}
