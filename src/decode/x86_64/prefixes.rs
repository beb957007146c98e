// SPDX-License-Identifier: GPL-2.0

//! What the bytes before an opcode say, be they legacy prefixes, REX, VEX or EVEX.

/// A set of the constants below.
#[derive(Clone, Copy)]
pub(super) struct Prefixes(u32);

/// The prefix that chooses between the instructions that share an opcode.
#[derive(Clone, Copy)]
pub(super) enum Selector {
    /// No prefix.
    Np,
    P66,
    Pf3,
    Pf2,
}

impl Prefixes {
    // A form can refuse those in the lowest byte.
    pub(super) const LOCK: u32 = 1 << 0;
    pub(super) const OPERAND_SIZE: u32 = 1 << 1;
    pub(super) const NO_VEX: u32 = 1 << 2;
    pub(super) const VEX_128: u32 = 1 << 3;
    pub(super) const VEX_256: u32 = 1 << 4;
    pub(super) const VEX_W0: u32 = 1 << 5;
    pub(super) const VEX_W1: u32 = 1 << 6;
    /// VEX.vvvv is not at the value that means "unused".
    pub(super) const VEX_VVVV: u32 = 1 << 7;

    // As in the REX byte, one byte up.
    pub(super) const REX_B: u32 = 1 << 8;
    pub(super) const REX_X: u32 = 1 << 9;
    pub(super) const REX_R: u32 = 1 << 10;
    pub(super) const REX_W: u32 = 1 << 11;
    pub(super) const REX: u32 = 1 << 14;

    pub(super) const REP: u32 = 1 << 16;
    pub(super) const REPNE: u32 = 1 << 17;
    pub(super) const ADDRESS_SIZE: u32 = 1 << 18;
    pub(super) const GS: u32 = 1 << 19;
    /// ES, CS, SS or DS, whose base is 0. They do not undo GS.
    const NULL_SEGMENT: u32 = 1 << 20;

    /// From this bit up is how far EVEX shifts a displacement of one byte.
    const DISPLACEMENT_SHIFT: u32 = 24;

    pub(super) const NONE: Self = Self(Self::NO_VEX);

    /// FS is left out, since its base is user space's. So it is taken for an unknown opcode.
    const fn legacy(byte: u8) -> u32 {
        match byte {
            0x26 | 0x2e | 0x36 | 0x3e => Self::NULL_SEGMENT,
            0x65 => Self::GS,
            0x66 => Self::OPERAND_SIZE,
            0x67 => Self::ADDRESS_SIZE,
            0xf0 => Self::LOCK,
            0xf2 => Self::REPNE,
            0xf3 => Self::REP,
            _ => 0,
        }
    }

    /// Adds `byte`, if it is a legacy prefix.
    #[inline]
    pub(super) fn with_legacy(self, byte: u8) -> Option<Self> {
        #[expect(
            clippy::indexing_slicing,
            reason = "the compiler checks the indexing as it builds the table"
        )]
        static LEGACY: [u32; 256] = {
            let mut table = [0; 256];
            let mut byte = 0;
            while byte < table.len() {
                table[byte] = Prefixes::legacy(byte as u8);
                byte += 1;
            }
            table
        };
        let prefix = *LEGACY.get(usize::from(byte))?;
        (prefix != 0).then_some(Self(self.0 | prefix))
    }

    /// Adds `byte`, if it is a REX prefix.
    #[inline]
    pub(super) fn with_rex(self, byte: u8) -> Option<Self> {
        (byte & 0xf0 == 0x40).then_some(Self(self.0 | Self::REX | (u32::from(byte & 0xf) << 8)))
    }

    /// Adds the last two bytes of a three-byte VEX prefix, unless it may not follow the others.
    pub(super) fn with_vex(self, rxb_map: u8, w_vvvv_l_pp: u8) -> Option<Self> {
        if self.has(Self::REX | Self::OPERAND_SIZE | Self::REP | Self::REPNE) {
            return None;
        }
        let either = |mask: u8, set, clear| if w_vvvv_l_pp & mask != 0 { set } else { clear };
        let selector = match w_vvvv_l_pp & 0b11 {
            0 => 0,
            1 => Self::OPERAND_SIZE,
            2 => Self::REP,
            _ => Self::REPNE,
        };
        let uses_vvvv = !w_vvvv_l_pp & 0b0111_1000 != 0;
        Some(Self(
            (self.0 & !Self::NO_VEX)
                | (u32::from(!rxb_map >> 5) << 8)
                | either(0b1000_0000, Self::VEX_W1, Self::VEX_W0)
                | either(0b0000_0100, Self::VEX_256, Self::VEX_128)
                | if uses_vvvv { Self::VEX_VVVV } else { 0 }
                | selector,
        ))
    }

    /// Adds an EVEX prefix for map 1 with no mask, broadcast or second source, and gives the
    /// length of its vectors.
    pub(super) fn with_plain_evex(self, [p0, p1, p2]: [u8; 3]) -> Option<(Self, u8)> {
        let shift = ((p2 >> 5) & 3).wrapping_add(4);
        if p0 & 0x0f != 1 || p1 & 0x7c != 0x7c || p2 & 0x9f != 0x08 || shift > 6 {
            return None;
        }
        let vex = self.with_vex(p0, p1 & !0b100)?;
        let prefixes = Self(vex.0 | (u32::from(shift) << Self::DISPLACEMENT_SHIFT));
        Some((prefixes, 1u8.wrapping_shl(shift.into())))
    }

    #[inline]
    pub(super) fn short_displacement(self, byte: u8) -> i64 {
        i64::from(byte as i8).wrapping_shl(self.0 >> Self::DISPLACEMENT_SHIFT)
    }

    #[inline]
    pub(super) fn has(self, any: u32) -> bool {
        self.0 & any != 0
    }

    /// With both F2 and F3 their order would count, which is not kept.
    pub(super) fn selector(self) -> Option<Selector> {
        match (self.has(Self::REP), self.has(Self::REPNE)) {
            (true, true) => None,
            (true, false) => Some(Selector::Pf3),
            (false, true) => Some(Selector::Pf2),
            (false, false) if self.has(Self::OPERAND_SIZE) => Some(Selector::P66),
            (false, false) => Some(Selector::Np),
        }
    }

    /// In bytes, of a general-purpose instruction.
    #[inline]
    pub(super) fn operand_size(self) -> usize {
        if self.has(Self::REX_W) {
            8
        } else if self.has(Self::OPERAND_SIZE) {
            2
        } else {
            4
        }
    }

    /// The register named by the low three bits of `field` and by one of the REX bits.
    #[inline]
    pub(super) fn register(self, field: u8, rex_bit: u32) -> u8 {
        (field & 7) | if self.has(rex_bit) { 8 } else { 0 }
    }
}
