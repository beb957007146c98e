// SPDX-License-Identifier: GPL-2.0

//! Works out which memory an A64 instruction is about to access.
//!
//! Each group lists the encodings that are known to access memory. Anything else has no address,
//! be it a prefetch, an SVE load, or an encoding that is unallocated or unpredictable.

mod atomic;
mod cache;
mod copy;
mod instruction;
mod pair;
mod single;
mod structure;
mod tag;

use crate::abstractions::access::{Access, Code, Registers};
use instruction::Instruction;

/// Decodes the instruction that `code` starts with. One that is cut short has no address.
#[inline(always)]
pub(crate) fn decode(code: &Code, registers: &impl Registers) -> Option<Access> {
    if code.length() < size_of::<u32>() {
        return None;
    }
    let instruction = Instruction::new(u32::from_le_bytes(code.at(0)));

    // In a load or a store, bit 26 selects the SIMD registers.
    match instruction.bits(29, 24) {
        0b11_1001 | 0b11_1101 => single::scaled(instruction, registers),
        0b11_1000 | 0b11_1100 => match (instruction.bit(21), instruction.bits(11, 10)) {
            (false, _) => single::unscaled(instruction, registers),
            (true, 0b10) => single::register_offset(instruction, registers),
            (true, 0b00) => atomic::operation(instruction, registers),
            // LDRAA and LDRAB: only the CPU can tell what the base is without its signature.
            (true, _) => None,
        },
        0b10_1000 | 0b10_1001 | 0b10_1100 | 0b10_1101 => pair::decode(instruction, registers),
        0b01_1000 | 0b01_1100 => single::literal(instruction, registers),
        0b01_1001 | 0b01_1101 => match (instruction.bit(21), instruction.bits(11, 10)) {
            (false, 0b00) => single::ordered(instruction, registers),
            (false, 0b01) => copy::decode(instruction, registers),
            (false, _) => None,
            (true, _) => tag::decode(instruction, registers),
        },
        0b00_1000 => atomic::exclusive_or_ordered(instruction, registers),
        0b00_1100 | 0b00_1101 => structure::decode(instruction, registers),
        0b01_0101 => cache::decode(instruction, registers),
        _ => None,
    }
}
