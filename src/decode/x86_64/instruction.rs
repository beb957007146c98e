// SPDX-License-Identifier: GPL-2.0

//! Takes the bytes of an instruction apart: prefixes, opcode, ModRM, SIB and displacement.

use super::{
    form::{Form, Operand},
    general,
    prefixes::Prefixes,
    vector, RSP,
};

/// A longer instruction is invalid.
const MAX_LENGTH: usize = 15;

pub(super) struct Instruction {
    pub(super) prefixes: Prefixes,
    pub(super) form: Form,
    /// The memory that is spelt out in the instruction, if any is.
    pub(super) reference: Option<Reference>,
    /// The other operand of a ModRM byte.
    pub(super) register: u8,
    pub(super) length: usize,
}

/// `displacement(base, index, scale)`, as the assembler has it.
pub(super) struct Reference {
    pub(super) base: Base,
    pub(super) index: Option<u8>,
    pub(super) scale_shift: u8,
    pub(super) displacement: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Base {
    None,
    Register(u8),
    NextInstruction,
}

impl Instruction {
    #[inline]
    pub(super) fn parse(code: &[u8]) -> Option<Self> {
        let code = code.get(..MAX_LENGTH).unwrap_or(code);
        let mut parser = Parser {
            rest: code,
            prefixes: Prefixes::NONE,
        };
        let first = parser.skip_prefixes()?;
        let form = parser.opcode(first)?;
        let prefixes = parser.prefixes;
        if prefixes.has(form.refused.into()) {
            return None;
        }

        let register = prefixes.register(parser.digit(), Prefixes::REX_R);
        let reference = match form.operand {
            Operand::ModRm | Operand::BitString | Operand::PushModRm | Operand::PopModRm => {
                match parser.byte()? {
                    0xc0.. => None,
                    modrm => Some(parser.reference(modrm)?),
                }
            }
            Operand::Absolute => Some(parser.absolute()?),
            _ => None,
        };
        let immediate = match form.immediate {
            4 => prefixes.operand_size().min(4),
            bytes => bytes.into(),
        };
        let unused = parser.rest.len().checked_sub(immediate)?;

        Some(Self {
            prefixes,
            form,
            reference,
            register,
            length: code.len().wrapping_sub(unused),
        })
    }
}

struct Parser<'a> {
    rest: &'a [u8],
    prefixes: Prefixes,
}

impl Parser<'_> {
    #[inline]
    fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        Some(*bytes)
    }

    #[inline]
    fn byte(&mut self) -> Option<u8> {
        self.bytes().map(|[byte]| byte)
    }

    /// The middle field of the next byte, which if that is a ModRM byte may extend the opcode.
    #[inline]
    fn digit(&self) -> u8 {
        self.rest.first().map_or(0, |modrm| (modrm >> 3) & 7)
    }

    /// Returns the byte after them. A prefix that follows REX is taken for an unknown opcode.
    #[inline]
    fn skip_prefixes(&mut self) -> Option<u8> {
        let mut byte = self.byte()?;
        while let Some(prefixes) = self.prefixes.with_legacy(byte) {
            (self.prefixes, byte) = (prefixes, self.byte()?);
        }
        if let Some(prefixes) = self.prefixes.with_rex(byte) {
            (self.prefixes, byte) = (prefixes, self.byte()?);
        }
        Some(byte)
    }

    #[inline]
    fn opcode(&mut self, first: u8) -> Option<Form> {
        match first {
            0x0f => self.escaped(),
            0xc4 => {
                let [rxb_map, w_vvvv_l_pp] = self.bytes()?;
                self.after_vex(rxb_map, w_vvvv_l_pp)
            }
            // The short form stands for map 1, with no X, B or W.
            0xc5 => {
                let r_vvvv_l_pp = self.byte()?;
                self.after_vex((r_vvvv_l_pp & 0x80) | 0x61, r_vvvv_l_pp & 0x7f)
            }
            _ => general::one_byte(first, self.digit()),
        }
    }

    #[inline]
    fn escaped(&mut self) -> Option<Form> {
        let (map, opcode) = match self.byte()? {
            0x38 => (2, self.byte()?),
            0x3a => (3, self.byte()?),
            opcode => (1, opcode),
        };
        let (selector, digit) = (self.prefixes.selector()?, self.digit());
        general::escaped(map, selector, opcode, digit)
            .or_else(|| vector::escaped(map, selector, opcode, digit))
    }

    #[inline]
    fn after_vex(&mut self, rxb_map: u8, w_vvvv_l_pp: u8) -> Option<Form> {
        self.prefixes = self.prefixes.with_vex(rxb_map, w_vvvv_l_pp)?;
        let (map, opcode) = (rxb_map & 0x1f, self.byte()?);
        vector::escaped(map, self.prefixes.selector()?, opcode, self.digit())
    }

    /// Reads what follows a ModRM byte that names memory.
    #[inline]
    fn reference(&mut self, modrm: u8) -> Option<Reference> {
        let mode = modrm >> 6;
        let sib = match modrm & 7 {
            4 => Some(self.byte()?),
            _ => None,
        };
        let base = match (mode, sib.unwrap_or(modrm) & 7, sib) {
            (0, 5, None) => Base::NextInstruction,
            (0, 5, Some(_)) => Base::None,
            (_, field, _) => Base::Register(self.prefixes.register(field, Prefixes::REX_B)),
        };
        let displacement = match (mode, base) {
            (0, Base::Register(_)) => 0,
            (1, _) => i8::from_le_bytes(self.bytes()?).into(),
            _ => i32::from_le_bytes(self.bytes()?).into(),
        };
        Some(Reference {
            base,
            index: sib
                .map(|sib| self.prefixes.register(sib >> 3, Prefixes::REX_X))
                .filter(|&number| number != RSP),
            scale_shift: sib.unwrap_or(0) >> 6,
            displacement,
        })
    }

    #[inline]
    fn absolute(&mut self) -> Option<Reference> {
        let displacement = if self.prefixes.has(Prefixes::ADDRESS_SIZE) {
            u32::from_le_bytes(self.bytes()?).into()
        } else {
            i64::from_le_bytes(self.bytes()?)
        };
        Some(Reference {
            base: Base::None,
            index: None,
            scale_shift: 0,
            displacement,
        })
    }
}
