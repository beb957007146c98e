// SPDX-License-Identifier: GPL-2.0

//! Reads the fields that the groups of A64 loads and stores have in common.

use crate::{abstractions::code::access::Direction, credit::formula::Formula};

/// The stack pointer as a base, and the zero register as an index or as data.
pub(super) const SP_OR_ZERO: u8 = 31;

/// An access, with its address in terms of the registers that the instruction starts with.
pub(super) struct Operand {
    pub(super) address: Formula,
    pub(super) direction: Direction,
    pub(super) width: u16,
}

#[derive(Clone, Copy)]
pub(super) struct Instruction(u32);

impl Instruction {
    #[inline(always)]
    pub(super) fn new(word: u32) -> Self {
        Self(word)
    }

    #[inline(always)]
    pub(super) fn bit(self, position: u32) -> bool {
        self.bits(position, position) != 0
    }

    /// Both ends are included, as in the Arm manual.
    #[inline(always)]
    pub(super) fn bits(self, high: u32, low: u32) -> u32 {
        let above = 31u32.wrapping_sub(high);
        let at_the_top = self.0.wrapping_shl(above);
        at_the_top.wrapping_shr(above.wrapping_add(low))
    }

    #[inline(always)]
    pub(super) fn signed(self, high: u32, low: u32) -> i64 {
        let above = 31u32.wrapping_sub(high);
        let at_the_top = self.0.wrapping_shl(above) as i32;
        at_the_top.wrapping_shr(above.wrapping_add(low)).into()
    }

    #[inline(always)]
    pub(super) fn size(self) -> u32 {
        self.bits(31, 30)
    }

    #[inline(always)]
    pub(super) fn is_simd(self) -> bool {
        self.bit(26)
    }

    #[inline(always)]
    pub(super) fn load_or_store(self) -> Direction {
        if self.bit(22) {
            Direction::Read
        } else {
            Direction::Write
        }
    }

    /// The register that is loaded or stored.
    #[inline(always)]
    pub(super) fn rt(self) -> u8 {
        self.bits(4, 0) as u8
    }

    /// The second register of a pair.
    #[inline(always)]
    pub(super) fn rt2(self) -> u8 {
        self.bits(14, 10) as u8
    }

    /// The base.
    #[inline(always)]
    pub(super) fn rn(self) -> u8 {
        self.bits(9, 5) as u8
    }

    /// The index, the status or the other operand. The manual also calls it Rm.
    #[inline(always)]
    pub(super) fn rs(self) -> u8 {
        self.bits(20, 16) as u8
    }

    /// If so, writing to either of them makes the instruction unpredictable.
    #[inline(always)]
    pub(super) fn base_is(self, data_register: u8) -> bool {
        !self.is_simd() && data_register == self.rn() && data_register != SP_OR_ZERO
    }

    /// An access at `offset` from the base.
    #[inline(always)]
    pub(super) fn access(self, offset: i64, direction: Direction, width: u16) -> Operand {
        Operand {
            address: Formula::register(self.rn()).plus(offset),
            direction,
            width,
        }
    }
}

/// The width that a logarithm stands for.
#[inline(always)]
pub(super) fn bytes(scale: u32) -> u16 {
    1u16.wrapping_shl(scale)
}
