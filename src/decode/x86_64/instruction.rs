// SPDX-License-Identifier: GPL-2.0

//! Takes the bytes of an instruction apart: prefixes, opcode, ModRM, SIB and displacement.
//!
//! It reads on without checking for the end. `whole_length` says afterwards whether that was right.

use super::{form::Form, general, prefixes::Prefixes, vector, RSP};
use crate::{
    abstractions::code::access::Code,
    credit::formula::{Formula, Term},
};

/// A longer instruction is invalid.
pub(super) const MAX_LENGTH: usize = 15;

/// An instruction, of which `position` bytes have been read.
pub(super) struct Instruction {
    rest: Code,
    position: usize,
    pub(super) prefixes: Prefixes,
}

impl Instruction {
    #[inline(always)]
    fn before(code: &Code) -> Self {
        Self {
            rest: *code,
            position: 0,
            prefixes: Prefixes::NONE,
        }
    }

    /// Reads the prefixes, and the byte after them.
    #[inline(always)]
    pub(super) fn open(code: &Code) -> Option<(Self, u8)> {
        let mut instruction = Self::before(code);
        let first = instruction.skip_prefixes()?;
        Some((instruction, first))
    }

    /// Opens an instruction, and takes any prefix other than REX for the opcode. That leaves out
    /// the `xor` of a static call, which can become a call.
    pub(super) fn open_plain(code: &Code) -> (Self, u8) {
        let mut instruction = Self::before(code);
        let first = instruction.byte();
        let opcode = instruction.skip_rex(first);
        (instruction, opcode)
    }

    /// Reads as far as the opcode, and looks that up.
    #[inline(always)]
    pub(super) fn start(code: &Code) -> Option<(Self, Form)> {
        let (mut instruction, first) = Self::open(code)?;
        // The table has no entry for the bytes that lead to other tables.
        let form = match general::one_byte(first, instruction.digit()) {
            Some(form) => *form,
            None => instruction.longer_opcode(first)?,
        };
        (!instruction.prefixes.has(form.refused.into())).then_some((instruction, form))
    }

    /// Its length if all of it was there, once everything but the immediate operand has been read.
    #[inline(always)]
    pub(super) fn whole_length(&self, immediate: u8) -> Option<u8> {
        let length = self.length(immediate);
        (length <= MAX_LENGTH && length <= self.rest.length()).then_some(length as u8)
    }

    #[inline(always)]
    fn length(&self, immediate: u8) -> usize {
        let is_short = immediate == 4 && self.prefixes.operand_size() == 2;
        self.position
            .wrapping_add(if is_short { 2 } else { immediate.into() })
    }

    #[inline(always)]
    fn bytes<const N: usize>(&mut self) -> [u8; N] {
        self.position = self.position.wrapping_add(N);
        self.rest.take()
    }

    #[inline(always)]
    pub(super) fn byte(&mut self) -> u8 {
        u8::from_le_bytes(self.bytes())
    }

    #[inline(always)]
    pub(super) fn peek(&self) -> u8 {
        u8::from_le_bytes(self.rest.at(0))
    }

    /// The middle field of the next byte, which if that is a ModRM byte may extend the opcode.
    #[inline(always)]
    fn digit(&self) -> u8 {
        (self.peek() >> 3) & 7
    }

    /// Returns the byte after them. A prefix that follows REX is taken for an unknown opcode.
    #[inline(always)]
    fn skip_prefixes(&mut self) -> Option<u8> {
        let mut byte = self.byte();
        while let Some(prefixes) = self.prefixes.with_legacy(byte) {
            if self.position >= self.rest.length() {
                return None;
            }
            (self.prefixes, byte) = (prefixes, self.byte());
        }
        Some(self.skip_rex(byte))
    }

    /// Returns `byte`, which has just been read, or the next if that was REX.
    #[inline(always)]
    fn skip_rex(&mut self, byte: u8) -> u8 {
        let Some(prefixes) = self.prefixes.with_rex(byte) else {
            return byte;
        };
        self.prefixes = prefixes;
        self.byte()
    }

    #[inline(always)]
    fn longer_opcode(&mut self, first: u8) -> Option<Form> {
        let (map, is_vex) = match first {
            0x0f => (self.escape(), false),
            0xc4 => {
                let [rxb_map, w_vvvv_l_pp] = self.bytes();
                self.prefixes = self.prefixes.with_vex(rxb_map, w_vvvv_l_pp)?;
                (rxb_map & 0x1f, true)
            }
            // The short form stands for map 1, with no X, B or W.
            0xc5 => {
                let r_vvvv_l_pp = self.byte();
                self.prefixes = self
                    .prefixes
                    .with_vex(r_vvvv_l_pp | 0x60, r_vvvv_l_pp & 0x7f)?;
                (1, true)
            }
            0x62 => {
                let length;
                (self.prefixes, length) = self.prefixes.with_plain_evex(self.bytes())?;
                return vector::evex_move(self.prefixes.selector()?, self.byte(), length);
            }
            _ => return None,
        };
        let (opcode, selector, digit) = (self.byte(), self.prefixes.selector()?, self.digit());
        general::escaped(map, selector, opcode, digit)
            .filter(|_| !is_vex)
            .or_else(|| vector::escaped(map, selector, opcode, digit))
    }

    /// The map that `0f` leads to.
    #[inline(always)]
    fn escape(&mut self) -> u8 {
        let map = match self.peek() {
            0x38 => 2,
            0x3a => 3,
            _ => return 1,
        };
        self.byte();
        map
    }

    /// Reads what follows a ModRM byte that names memory, in an instruction that is at `address`.
    #[inline(always)]
    pub(super) fn operand(&mut self, modrm: u8, immediate: u8, address: u64) -> Formula {
        let (mode, mut base, mut index) = (modrm >> 6, modrm & 7, None);
        if base == 4 {
            let sib = self.byte();
            let register = self.prefixes.register(sib >> 3, Prefixes::REX_X);
            index = (register != RSP).then_some(Term::whole(register, sib >> 6));
            base = sib & 7;
            if (mode, base) == (0, 5) {
                let scaled = index.map_or(Formula::constant(0), |index| Formula::of(index, None));
                return scaled.plus(self.long_displacement() as i64);
            }
        } else if (mode, base) == (0, 5) {
            let displacement = self.long_displacement();
            let next = address.wrapping_add(self.length(immediate) as u64);
            return Formula::constant(next.wrapping_add(displacement));
        }

        let base = Term::whole(self.prefixes.register(base, Prefixes::REX_B), 0);
        let displacement = match mode {
            0 => 0,
            1 => self.prefixes.short_displacement(self.byte()) as u64,
            _ => self.long_displacement(),
        };
        Formula::of(base, index).plus(displacement as i64)
    }

    #[inline(always)]
    pub(super) fn long_displacement(&mut self) -> u64 {
        i64::from(i32::from_le_bytes(self.bytes())) as u64
    }

    /// Reads a `moffs`.
    #[inline(always)]
    pub(super) fn absolute(&mut self) -> u64 {
        if self.prefixes.has(Prefixes::ADDRESS_SIZE) {
            u32::from_le_bytes(self.bytes()).into()
        } else {
            u64::from_le_bytes(self.bytes())
        }
    }
}
