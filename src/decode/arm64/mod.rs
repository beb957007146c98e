// SPDX-License-Identifier: GPL-2.0

//! Works out which memory an A64 instruction accesses.
//!
//! Each group lists the encodings that are known to access memory. Anything else has no address,
//! be it a prefetch, an SVE load, or an encoding that is unallocated or unpredictable.

mod atomic;
mod cache;
mod copy;
mod effects;
mod flow;
mod instruction;
mod pair;
mod single;
mod structure;
mod tag;

use crate::{
    abstractions::code::access::{Access, Code, Registers},
    credit::isa::{Assignment, Branch, Decoded, Flow, InstructionSet},
};
use flow::Condition;
use instruction::{Instruction, Operand};

/// The instruction set of the kernel.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub(crate) struct Native;

impl InstructionSet for Native {
    type Condition = Condition;
    /// As bytes it needs no alignment, which keeps the steps of the index small.
    type Stream = [u8; 4];

    const ALIGNMENT: u64 = 4;
    const FUSES: bool = false;

    #[inline(always)]
    fn survey(code: &Code, address: u64) -> Option<(u64, Flow)> {
        Some((Self::ALIGNMENT, flow::of(read(code)?, address)))
    }

    fn decode(code: &Code, address: u64) -> Option<Decoded> {
        let instruction = read(code)?;
        Some(effects::add_to(decode(instruction, address)?, instruction))
    }

    #[inline(always)]
    fn is_under_way(code: &Code) -> bool {
        read(code).is_some_and(copy::is_past_its_prologue)
    }

    #[inline(always)]
    fn stream(code: &Code) -> Option<[u8; 4]> {
        copy::is_one(read(code)?).then(|| code.at(0))
    }

    /// Only a copy that has not finished shows where it is, and whether it has anything to do.
    #[inline(always)]
    fn element(copy: &[u8; 4], cpu: &impl Registers, has_finished: bool) -> Option<Access> {
        (!has_finished).then(|| copy::decode(Instruction::new(u32::from_le_bytes(*copy)), cpu))?
    }

    fn branch(code: &Code, address: u64) -> Option<Branch<Condition>> {
        flow::branch(read(code)?, address)
    }

    #[inline(always)]
    fn holds(condition: &Condition, registers: &impl Registers) -> bool {
        condition.holds(registers)
    }

    fn assignment(code: &Code, address: u64) -> Option<Assignment> {
        effects::assignment(read(code)?, address)
    }
}

#[inline(always)]
fn read(code: &Code) -> Option<Instruction> {
    (code.length() >= size_of::<u32>()).then(|| Instruction::new(u32::from_le_bytes(code.at(0))))
}

/// The access of the instruction at `address`.
fn decode(instruction: Instruction, address: u64) -> Option<Operand> {
    // In a load or a store, bit 26 selects the SIMD registers.
    match instruction.bits(29, 24) {
        0b11_1001 | 0b11_1101 => single::scaled(instruction),
        0b11_1000 | 0b11_1100 => match (instruction.bit(21), instruction.bits(11, 10)) {
            (false, _) => single::unscaled(instruction),
            (true, 0b10) => single::register_offset(instruction),
            (true, 0b00) => atomic::operation(instruction),
            // LDRAA and LDRAB: only the CPU can tell what the base is without its signature.
            (true, _) => None,
        },
        0b10_1000 | 0b10_1001 | 0b10_1100 | 0b10_1101 => pair::decode(instruction),
        0b01_1000 | 0b01_1100 => single::literal(instruction, address),
        0b01_1001 | 0b01_1101 => match (instruction.bit(21), instruction.bits(11, 10)) {
            (false, 0b00) => single::ordered(instruction),
            (false, _) => None,
            (true, _) => tag::decode(instruction),
        },
        0b00_1000 => atomic::exclusive_or_ordered(instruction),
        0b00_1100 | 0b00_1101 => structure::decode(instruction),
        0b01_0101 => cache::decode(instruction),
        _ => None,
    }
}
