// SPDX-License-Identifier: GPL-2.0

//! Takes the bytes of an instruction apart: prefixes, opcode, ModRM, SIB and displacement.
//!
//! It reads on without checking for the end. `is_whole` says afterwards whether that was right.

use super::{form::Form, general, prefixes::Prefixes, vector, RSP};
use crate::abstractions::access::{Code, Registers};

/// A longer instruction is invalid.
const MAX_LENGTH: usize = 15;
/// Of an instruction that accesses memory.
const MAX_IMMEDIATE: usize = 4;

/// An instruction, of which `position` bytes have been read.
pub(super) struct Instruction<'a> {
    code: &'a Code,
    position: usize,
    pub(super) prefixes: Prefixes,
}

impl<'a> Instruction<'a> {
    /// Reads as far as the opcode, and looks that up.
    #[inline(always)]
    pub(super) fn start(code: &'a Code) -> Option<(Self, Form)> {
        let mut instruction = Self {
            code,
            position: 0,
            prefixes: Prefixes::NONE,
        };
        let first = instruction.skip_prefixes()?;
        // The table has no entry for the bytes that lead to other tables.
        let form = match general::one_byte(first, instruction.digit()) {
            Some(form) => form,
            None => instruction.longer_opcode(first)?,
        };
        (!instruction.prefixes.has(form.refused.into())).then_some((instruction, form))
    }

    /// Whether all of it was there, once everything but the immediate operand has been read.
    #[inline(always)]
    pub(super) fn is_whole(&self, form: Form) -> bool {
        let room = self.code.length().min(MAX_LENGTH);
        // The first test is the cheaper, and nearly always settles it.
        self.position.wrapping_add(MAX_IMMEDIATE) <= room || self.length(form) <= room
    }

    #[inline(always)]
    fn length(&self, form: Form) -> usize {
        let is_short = self.prefixes.operand_size() == 2 && form.immediate == 4;
        self.position
            .wrapping_add(if is_short { 2 } else { form.immediate.into() })
    }

    #[inline(always)]
    fn bytes<const N: usize>(&mut self) -> [u8; N] {
        let bytes = self.code.at(self.position);
        self.position = self.position.wrapping_add(N);
        bytes
    }

    #[inline(always)]
    pub(super) fn byte(&mut self) -> u8 {
        u8::from_le_bytes(self.bytes())
    }

    /// The middle field of the next byte, which if that is a ModRM byte may extend the opcode.
    #[inline(always)]
    fn digit(&self) -> u8 {
        (u8::from_le_bytes(self.code.at(self.position)) >> 3) & 7
    }

    /// Returns the byte after them. A prefix that follows REX is taken for an unknown opcode.
    #[inline(always)]
    fn skip_prefixes(&mut self) -> Option<u8> {
        let mut byte = self.byte();
        while let Some(prefixes) = self.prefixes.with_legacy(byte) {
            if self.position >= self.code.length() {
                return None;
            }
            (self.prefixes, byte) = (prefixes, self.byte());
        }
        if let Some(prefixes) = self.prefixes.with_rex(byte) {
            (self.prefixes, byte) = (prefixes, self.byte());
        }
        Some(byte)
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
        let map = match self.code.at(self.position) {
            [0x38] => 2,
            [0x3a] => 3,
            _ => return 1,
        };
        self.byte();
        map
    }

    /// Reads what follows a ModRM byte that names memory, and gives the offset in its segment.
    ///
    /// `stack_move` is what the instruction does to the stack pointer first.
    #[inline(always)]
    pub(super) fn operand(
        &mut self,
        modrm: u8,
        form: Form,
        registers: &impl Registers,
        stack_move: u64,
    ) -> u64 {
        let mode = modrm >> 6;
        let (mut base, mut offset) = (modrm & 7, 0);
        if base == 4 {
            let sib = self.byte();
            let index = self.prefixes.register(sib >> 3, Prefixes::REX_X);
            if index != RSP {
                offset = registers.general(index).wrapping_shl((sib >> 6).into());
            }
            base = sib & 7;
            if (mode, base) == (0, 5) {
                return offset.wrapping_add(self.long_displacement());
            }
        } else if (mode, base) == (0, 5) {
            let displacement = self.long_displacement();
            let next = registers
                .instruction_pointer()
                .wrapping_add(self.length(form) as u64);
            return next.wrapping_add(displacement);
        }

        let base = self.prefixes.register(base, Prefixes::REX_B);
        offset = offset.wrapping_add(registers.general(base));
        if base == RSP {
            offset = offset.wrapping_add(stack_move);
        }
        match mode {
            0 => offset,
            1 => offset.wrapping_add_signed(i8::from_le_bytes(self.bytes()).into()),
            _ => offset.wrapping_add(self.long_displacement()),
        }
    }

    #[inline(always)]
    fn long_displacement(&mut self) -> u64 {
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
