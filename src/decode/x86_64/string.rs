// SPDX-License-Identifier: GPL-2.0

//! Finds the element that a string instruction is at.

use super::{
    flag::DIRECTION, form::Operand, general, instruction::Instruction, prefixes::Prefixes, RCX,
    RDI, RSI,
};
use crate::abstractions::code::access::{Access, Code, Direction, Registers};

/// A string instruction.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub(crate) struct Stream {
    has_source: bool,
    /// What it does at `%rdi`.
    destination: Option<Direction>,
    width: u8,
    repeats: bool,
    /// The bits of a register that count.
    address_bits: u8,
    is_source_percpu: bool,
}

impl Stream {
    #[inline(always)]
    pub(super) fn of(code: &Code) -> Option<Self> {
        let (instruction, opcode) = Instruction::open(code)?;
        let (form, prefixes) = (general::one_byte(opcode, 0)?, instruction.prefixes);
        let (has_source, destination) = match form.operand {
            _ if prefixes.has(form.refused.into()) => return None,
            Operand::Source => (true, None),
            Operand::Destination => (false, Some(form.direction)),
            Operand::SourceAndDestination => (true, Some(form.direction)),
            _ => return None,
        };
        instruction.whole_length(0)?;
        Some(Self {
            has_source,
            destination,
            width: form.width(prefixes) as u8,
            repeats: prefixes.has(Prefixes::REP | Prefixes::REPNE),
            address_bits: if prefixes.has(Prefixes::ADDRESS_SIZE) {
                32
            } else {
                64
            },
            is_source_percpu: prefixes.has(Prefixes::GS),
        })
    }

    /// The next element, or the last if it has finished.
    #[inline(always)]
    pub(super) fn element(&self, cpu: &impl Registers, has_finished: bool) -> Option<Access> {
        let mask = u64::MAX.wrapping_shr(self.address_bits.wrapping_neg().into());
        if !has_finished && self.repeats && cpu.general(RCX) & mask == 0 {
            return None;
        }
        let back = match (has_finished, cpu.flags() & DIRECTION) {
            (false, _) => 0,
            (true, 0) => i64::from(self.width).wrapping_neg(),
            (true, _) => self.width.into(),
        };
        let element = |pointer| cpu.general(pointer).wrapping_add_signed(back) & mask;
        let (mut source, destination) = (element(RSI), element(RDI));
        if self.is_source_percpu {
            source = source.wrapping_add(cpu.percpu_offset());
        }
        // The source comes first, but a copy from user space is told by its kernel side.
        let is_destination = !self.has_source || (is_kernel(destination) && !is_kernel(source));
        let (address, direction) = match self.destination {
            Some(direction) if is_destination => (destination, direction),
            _ => (source, Direction::Read),
        };
        Some(Access {
            address,
            direction,
            width: self.width.into(),
        })
    }
}

fn is_kernel(address: u64) -> bool {
    (address as i64).is_negative()
}
