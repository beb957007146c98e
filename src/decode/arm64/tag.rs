// SPDX-License-Identifier: GPL-2.0

//! Decodes the loads and stores of MTE tags, as accesses to the memory that has the tags.

use super::instruction::{Instruction, Operand};
use crate::{
    abstractions::code::access::Direction::{Read, Write},
    credit::formula::Finish,
};

const GRANULE: i64 = 16;

/// With this mode, the opcodes are not those of `stg`, `stzg`, `st2g` and `stz2g`.
const OTHER: u32 = 0b00;
const POST_INDEX: u32 = 0b01;

const STZGM: u32 = 0b00;
const LDG: u32 = 0b01;
const STGM: u32 = 0b10;
const LDGM: u32 = 0b11;

pub(super) fn decode(instruction: Instruction) -> Option<Operand> {
    if instruction.size() != 0b11 || instruction.is_simd() {
        return None;
    }
    let offset = instruction.signed(20, 12).wrapping_mul(GRANULE);
    match (instruction.bits(11, 10), instruction.bits(23, 22), offset) {
        (OTHER, LDG, _) => {
            let mut access = instruction.access(offset, Read, 0);
            access.address = access.address.then(Finish::RoundDownTo16);
            Some(access)
        }
        // These round the base down to a block, whose size only the CPU knows.
        (OTHER, LDGM, 0) => Some(instruction.access(0, Read, 0)),
        (OTHER, STGM | STZGM, 0) => Some(instruction.access(0, Write, 0)),
        (OTHER, _, _) => None,
        (POST_INDEX, _, _) => Some(instruction.access(0, Write, 0)),
        _ => Some(instruction.access(offset, Write, 0)),
    }
}
