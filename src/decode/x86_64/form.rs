// SPDX-License-Identifier: GPL-2.0

//! An entry of the opcode tables: where an instruction accesses memory, and how it is encoded.

use super::prefixes::Prefixes;
use crate::abstractions::access::Direction;

/// Where the memory is.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    /// Where the ModRM byte says, unless that names a register.
    ModRm,
    /// The same, moved by the bit offset in a register.
    BitString,
    /// At an address in the instruction: `moffs`.
    Absolute,
    /// Below the stack pointer.
    Push,
    /// At the stack pointer.
    Pop,
    /// Where the ModRM byte says. If that names a register, as `Push`.
    PushModRm,
    /// Where the ModRM byte says. If that names a register, as `Pop`.
    PopModRm,
    /// At the frame pointer.
    Frame,
    /// At `%rsi`.
    Source,
    /// At `%rdi`.
    Destination,
    /// Read at `%rsi`. The direction of the form is that at `%rdi`.
    SourceAndDestination,
}

/// It is aligned so that it travels in one register.
#[derive(Clone, Copy)]
#[repr(align(4))]
pub(super) struct Form {
    pub(super) operand: Operand,
    pub(super) direction: Direction,
    /// The bytes after the displacement. Four become two if the operand has 16 bits.
    pub(super) immediate: u8,
    /// The [`Prefixes`] with which this is invalid, or another instruction.
    pub(super) refused: u8,
}

pub(super) const LOAD: Form = Form::new(Operand::ModRm, Direction::Read);
pub(super) const STORE: Form = Form::new(Operand::ModRm, Direction::Write);
pub(super) const UPDATE: Form = Form::new(Operand::ModRm, Direction::ReadWrite);

impl Form {
    pub(super) const fn new(operand: Operand, direction: Direction) -> Self {
        Self {
            operand,
            direction,
            immediate: 0,
            refused: (Prefixes::LOCK | Prefixes::VEX_VVVV) as u8,
        }
    }

    pub(super) const fn immediate(mut self, bytes: u8) -> Self {
        self.immediate = bytes;
        self
    }

    pub(super) const fn allowing(mut self, prefixes: u32) -> Self {
        self.refused &= !(prefixes as u8);
        self
    }

    pub(super) const fn refusing(mut self, prefixes: u32) -> Self {
        self.refused |= prefixes as u8;
        self
    }
}
