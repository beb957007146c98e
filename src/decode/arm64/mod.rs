// SPDX-License-Identifier: GPL-2.0

//! Works out which memory an A64 instruction accesses.
//!
//! Each group lists the encodings that are known to access memory. Anything else has no address,
//! be it a prefetch, an SVE load, or an encoding that is unallocated or unpredictable.

mod atomic;
mod cache;
mod copy;
mod finished;
mod flow;
mod instruction;
mod pair;
mod single;
mod structure;
mod tag;

use crate::{
    abstractions::access::{Access, Code, Registers},
    credit::isa::{Assignment, Finished, Flow, InstructionSet},
};
use instruction::Instruction;

/// The instruction set of the kernel.
pub(crate) struct Native;

impl InstructionSet for Native {
    const ALIGNMENT: u64 = 4;
    const FUSES: bool = false;

    #[inline(always)]
    fn survey(code: &Code, address: u64) -> Option<(u64, Flow)> {
        Some((Self::ALIGNMENT, flow::of(read(code)?, address)))
    }

    #[inline(always)]
    fn next_access(code: &Code, registers: &impl Registers) -> Option<Access> {
        decode(read(code)?, registers.instruction_pointer(), registers)
    }

    #[inline(always)]
    fn is_under_way(code: &Code) -> bool {
        read(code).is_some_and(copy::is_past_its_prologue)
    }

    #[inline(always)]
    fn finished(code: &Code, address: u64, registers: &impl Registers) -> Option<Finished> {
        let instruction = read(code)?;
        finished::undo(instruction, decode(instruction, address, registers)?)
    }

    #[inline(always)]
    fn destination(code: &Code, address: u64, registers: &impl Registers) -> Option<u64> {
        flow::destination(read(code)?, address, registers)
    }

    #[inline(always)]
    fn assignment(code: &Code, address: u64, registers: &impl Registers) -> Option<Assignment> {
        finished::assignment(read(code)?, address, registers)
    }

    #[inline(always)]
    fn has_in_a_register(address: u64, registers: &impl Registers) -> bool {
        (0..31).any(|register| registers.general(register) == address)
    }
}

#[inline(always)]
fn read(code: &Code) -> Option<Instruction> {
    (code.length() >= size_of::<u32>()).then(|| Instruction::new(u32::from_le_bytes(code.at(0))))
}

/// The access of the instruction at `address`, if it starts with these registers.
#[inline(always)]
fn decode(instruction: Instruction, address: u64, registers: &impl Registers) -> Option<Access> {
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
        0b01_1000 | 0b01_1100 => single::literal(instruction, address),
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
