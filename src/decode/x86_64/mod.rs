// SPDX-License-Identifier: GPL-2.0

//! Works out which memory an x86-64 instruction is about to access.
//!
//! The tables list what is known to access memory, and in which encodings. Anything else has no
//! address, be it `lea`, a gather or an invalid instruction.

mod form;
mod general;
mod instruction;
mod prefixes;
mod vector;

use crate::abstractions::access::{Access, Direction, Registers};
use form::Operand;
use instruction::{Base, Instruction, Reference};
use prefixes::Prefixes;

const RCX: u8 = 1;
const RSP: u8 = 4;
const RBP: u8 = 5;
const RSI: u8 = 6;
const RDI: u8 = 7;

/// Decodes the instruction that `code` starts with. One that is cut short has no address.
#[inline]
pub(crate) fn decode(code: &[u8], registers: &impl Registers) -> Option<Access> {
    let instruction = Instruction::parse(code)?;
    let cpu = Execution {
        instruction: &instruction,
        registers,
    };
    let mut direction = instruction.form.direction;

    let address = match (instruction.form.operand, &instruction.reference) {
        (Operand::ModRm | Operand::Absolute | Operand::PushModRm, Some(reference)) => {
            cpu.address(reference, 0)
        }
        (Operand::PopModRm, Some(reference)) => {
            // The stack pointer has moved on by the time that the address is worked out.
            let popped = reference.base == Base::Register(RSP);
            cpu.address(reference, if popped { 8 } else { 0 })
        }
        (Operand::BitString, Some(reference)) => cpu.address(reference, cpu.word_with_the_bit()),
        (Operand::ModRm | Operand::Absolute | Operand::BitString, None) => return None,

        (Operand::Push | Operand::PushModRm, _) => {
            direction = Direction::Write;
            registers.general(RSP).wrapping_sub(8)
        }
        (Operand::Pop | Operand::PopModRm, _) => {
            direction = Direction::Read;
            registers.general(RSP)
        }
        (Operand::Frame, _) => registers.general(RBP),

        (Operand::Source, _) => cpu.string_source()?,
        (Operand::Destination, _) => cpu.string_destination()?,
        (Operand::SourceAndDestination, _) => {
            let (source, destination) = (cpu.string_source()?, cpu.string_destination()?);
            // The source comes first, but a copy from user space is told by its kernel side.
            if is_kernel(destination) && !is_kernel(source) {
                destination
            } else {
                direction = Direction::Read;
                source
            }
        }
    };
    Some(Access { address, direction })
}

fn is_kernel(address: u64) -> bool {
    (address as i64).is_negative()
}

/// An instruction, with the registers that it is about to run on.
struct Execution<'a, R> {
    instruction: &'a Instruction,
    registers: &'a R,
}

impl<R: Registers> Execution<'_, R> {
    #[inline]
    fn address(&self, reference: &Reference, adjustment: i64) -> u64 {
        let base = match reference.base {
            Base::None => 0,
            Base::Register(number) => self.registers.general(number),
            Base::NextInstruction => {
                let length = self.instruction.length as u64;
                self.registers.instruction_pointer().wrapping_add(length)
            }
        };
        let index = reference.index.map_or(0, |number| {
            let shift = reference.scale_shift.into();
            self.registers.general(number).wrapping_shl(shift)
        });
        let displacement = reference.displacement.wrapping_add(adjustment);
        self.in_segment(base.wrapping_add(index).wrapping_add_signed(displacement))
    }

    /// How far from the operand a signed bit offset reaches, in whole words of the operand's size.
    fn word_with_the_bit(&self) -> i64 {
        let bit = self.registers.general(self.instruction.register);
        match self.instruction.prefixes.operand_size() {
            2 => (i64::from(bit as i16) >> 3) & !1,
            4 => (i64::from(bit as i32) >> 3) & !3,
            _ => ((bit as i64) >> 3) & !7,
        }
    }

    fn string_source(&self) -> Option<u64> {
        let offset = self.registers.general(RSI);
        self.has_elements().then(|| self.in_segment(offset))
    }

    /// No segment prefix applies to a destination.
    fn string_destination(&self) -> Option<u64> {
        let offset = self.registers.general(RDI);
        self.has_elements().then(|| self.cut_to_size(offset))
    }

    fn has_elements(&self) -> bool {
        !self.has(Prefixes::REP | Prefixes::REPNE)
            || self.cut_to_size(self.registers.general(RCX)) != 0
    }

    #[inline]
    fn in_segment(&self, offset: u64) -> u64 {
        let offset = self.cut_to_size(offset);
        if self.has(Prefixes::GS) {
            offset.wrapping_add(self.registers.percpu_offset())
        } else {
            offset
        }
    }

    #[inline]
    fn cut_to_size(&self, offset: u64) -> u64 {
        if self.has(Prefixes::ADDRESS_SIZE) {
            (offset as u32).into()
        } else {
            offset
        }
    }

    #[inline]
    fn has(&self, any: u32) -> bool {
        self.instruction.prefixes.has(any)
    }
}
