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

use crate::abstractions::access::{Access, Code, Direction, Registers};
use form::Operand;
use instruction::Instruction;
use prefixes::Prefixes;

const RCX: u8 = 1;
const RSP: u8 = 4;
const RBP: u8 = 5;
const RSI: u8 = 6;
const RDI: u8 = 7;

/// A ModRM byte from here on names a register.
const NOT_MEMORY: u8 = 0xc0;

/// Decodes the instruction that `code` starts with. One that is cut short has no address.
#[inline(always)]
pub(crate) fn decode(code: &Code, registers: &impl Registers) -> Option<Access> {
    let (mut instruction, form) = Instruction::start(code)?;
    let cpu = Execution {
        prefixes: instruction.prefixes,
        registers,
    };
    let mut direction = form.direction;
    let below_the_stack = || registers.general(RSP).wrapping_sub(8);

    let address = match form.operand {
        Operand::ModRm => match instruction.byte() {
            NOT_MEMORY.. => return None,
            modrm => cpu.in_segment(instruction.operand(modrm, form, registers, 0)),
        },
        Operand::Push => below_the_stack(),
        Operand::Pop => registers.general(RSP),
        Operand::Frame => registers.general(RBP),
        Operand::Absolute => cpu.in_segment(instruction.absolute()),

        Operand::BitString | Operand::PushModRm | Operand::PopModRm => {
            match (form.operand, instruction.byte()) {
                (Operand::PushModRm, NOT_MEMORY..) => {
                    direction = Direction::Write;
                    below_the_stack()
                }
                (Operand::PopModRm, NOT_MEMORY..) => {
                    direction = Direction::Read;
                    registers.general(RSP)
                }
                (_, NOT_MEMORY..) => return None,
                (operand, modrm) => {
                    let (stack_move, bit_move) = match operand {
                        Operand::PopModRm => (8, 0),
                        Operand::BitString => (0, cpu.word_with_the_bit(modrm)),
                        _ => (0, 0),
                    };
                    let offset = instruction.operand(modrm, form, registers, stack_move);
                    cpu.in_segment(offset.wrapping_add_signed(bit_move))
                }
            }
        }

        Operand::Source => cpu.string_source()?,
        Operand::Destination => cpu.string_destination()?,
        Operand::SourceAndDestination => {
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
    instruction
        .is_whole(form)
        .then_some(Access { address, direction })
}

fn is_kernel(address: u64) -> bool {
    (address as i64).is_negative()
}

/// The prefixes of an instruction, with the registers that it is about to run on.
struct Execution<'a, R> {
    prefixes: Prefixes,
    registers: &'a R,
}

impl<R: Registers> Execution<'_, R> {
    /// How far from the operand a signed bit offset reaches, in whole words of the operand's size.
    #[inline(always)]
    fn word_with_the_bit(&self, modrm: u8) -> i64 {
        let bit = self
            .registers
            .general(self.prefixes.register(modrm >> 3, Prefixes::REX_R));
        match self.prefixes.operand_size() {
            2 => (i64::from(bit as i16) >> 3) & !1,
            4 => (i64::from(bit as i32) >> 3) & !3,
            _ => ((bit as i64) >> 3) & !7,
        }
    }

    #[inline(always)]
    fn string_source(&self) -> Option<u64> {
        let offset = self.registers.general(RSI);
        self.has_elements().then(|| self.in_segment(offset))
    }

    /// No segment prefix applies to a destination.
    #[inline(always)]
    fn string_destination(&self) -> Option<u64> {
        let offset = self.registers.general(RDI);
        self.has_elements().then(|| self.cut_to_size(offset))
    }

    #[inline(always)]
    fn has_elements(&self) -> bool {
        !self.has(Prefixes::REP | Prefixes::REPNE)
            || self.cut_to_size(self.registers.general(RCX)) != 0
    }

    #[inline(always)]
    fn in_segment(&self, offset: u64) -> u64 {
        if !self.has(Prefixes::ADDRESS_SIZE | Prefixes::GS) {
            return offset;
        }
        let offset = self.cut_to_size(offset);
        if self.has(Prefixes::GS) {
            offset.wrapping_add(self.registers.percpu_offset())
        } else {
            offset
        }
    }

    #[inline(always)]
    fn cut_to_size(&self, offset: u64) -> u64 {
        if self.has(Prefixes::ADDRESS_SIZE) {
            (offset as u32).into()
        } else {
            offset
        }
    }

    #[inline(always)]
    fn has(&self, any: u32) -> bool {
        self.prefixes.has(any)
    }
}
