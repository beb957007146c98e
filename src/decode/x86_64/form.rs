// SPDX-License-Identifier: GPL-2.0

//! An entry of the opcode tables: where an instruction accesses memory, and how it is encoded.

use super::prefixes::Prefixes;
use crate::abstractions::code::access::Direction;

/// Where the memory is.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    /// Where the ModRM byte says, unless that names a register.
    ModRm,
    /// Where the ModRM byte says, moved by the bit offset in a register.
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

/// What the width of an access depends on.
#[derive(Clone, Copy)]
pub(super) enum Scale {
    Fixed,
    /// It is the operand size: 2, 4 or 8 bytes.
    Operand,
    /// REX.W or VEX.W doubles it.
    Wide,
    /// VEX.L doubles it.
    Vector,
}

/// What else an instruction does, as far as it matters once the instruction has finished.
pub(super) mod effect {
    // These overwrite a register, and have the bit of its number.
    pub(crate) const RAX: u16 = 1 << 0;
    pub(crate) const RCX: u16 = 1 << 1;
    pub(crate) const RDX: u16 = 1 << 2;
    /// It overwrites the register that the ModRM byte names.
    pub(crate) const REGISTER: u16 = 1 << 3;
    /// It overwrites the register that VEX.vvvv names, which is not kept: so it may be any.
    pub(crate) const ANY: u16 = 1 << 4;
    /// It overwrites nothing if it sets the zero flag.
    pub(crate) const UNLESS_EQUAL: u16 = 1 << 5;
    /// It does not go on to the next instruction.
    pub(crate) const LEAVES: u16 = 1 << 6;
    /// Some CPUs retire it as one with a conditional branch that follows.
    pub(crate) const FUSES: u16 = 1 << 7;
    /// The register that it overwrites is wider than the byte that it reads.
    pub(crate) const EXTENDS: u16 = 1 << 8;
}

/// It is aligned so that an entry of a table is quick to find.
#[derive(Clone, Copy)]
#[repr(align(8))]
pub(super) struct Form {
    pub(super) operand: Operand,
    pub(super) direction: Direction,
    /// The bytes after the displacement. Four become two if the operand has 16 bits.
    pub(super) immediate: u8,
    /// The [`Prefixes`] with which this is invalid, or another instruction.
    pub(super) refused: u8,
    /// In bytes, before it is scaled, or 0 if it is not known.
    width: u8,
    scale: Scale,
    /// A set of [`effect`]s.
    pub(super) effects: u16,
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
            width: 0,
            scale: Scale::Fixed,
            effects: 0,
        }
    }

    pub(super) const fn bytes(self, width: u8) -> Self {
        self.scaled(width, Scale::Fixed)
    }

    pub(super) const fn sized(self) -> Self {
        self.scaled(0, Scale::Operand)
    }

    /// The lowest bit of many opcodes chooses between a byte and the operand size.
    pub(super) const fn sized_by(self, opcode: u8) -> Self {
        if opcode & 1 == 0 {
            self.bytes(1)
        } else {
            self.sized()
        }
    }

    pub(super) const fn scaled(mut self, width: u8, scale: Scale) -> Self {
        (self.width, self.scale) = (width, scale);
        self
    }

    pub(super) const fn with(mut self, effects: u16) -> Self {
        self.effects |= effects;
        self
    }

    #[inline(always)]
    pub(super) fn width(&self, prefixes: Prefixes) -> u16 {
        let doubled_by = match self.scale {
            Scale::Operand => return prefixes.operand_size() as u16,
            Scale::Fixed => 0,
            Scale::Wide => Prefixes::REX_W | Prefixes::VEX_W1,
            Scale::Vector => Prefixes::VEX_256,
        };
        u16::from(self.width).wrapping_shl(prefixes.has(doubled_by).into())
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
