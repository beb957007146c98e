// SPDX-License-Identifier: GPL-2.0

//! Says where an instruction may lead, and where a conditional branch did.

use super::instruction::{Instruction, SP_OR_ZERO};
use crate::{
    abstractions::code::access::Registers,
    credit::isa::{Branch, Flow},
};

/// `KPROBES_BRK_IMM`
const KPROBE: u32 = 0x004;

#[inline(always)]
#[rustfmt::skip]
pub(super) fn of(instruction: Instruction, address: u64) -> Flow {
    let target = |high, low| address.wrapping_add_signed(instruction.signed(high, low) << 2);
    match instruction.bits(31, 24) {
        0x14..=0x17                                     => Flow::Jump(target(25, 0)),
        0x94..=0x97                                     => Flow::Call(target(25, 0)),
        0x54 | 0x34 | 0x35 | 0xb4 | 0xb5                => Flow::Branch(target(23, 5)), // cbz
        0x36 | 0x37 | 0xb6 | 0xb7                       => Flow::Branch(target(18, 5)), // tbz
        0x74 | 0x75 | 0xf4 | 0xf5                       => Flow::Branch(target(13, 5)), // cbeq
        // br, blr, and ret or eret, each with or without authentication
        0xd6 | 0xd7 => match instruction.bits(23, 21) {
            0b000                                       => Flow::IndirectJump(instruction.rn()),
            0b001                                       => Flow::Away,
            _                                           => Flow::Stop,
        },
        // brk and the other exceptions
        0xd4 if instruction.bits(23, 5) == (1 << 16) | KPROBE => Flow::Breakpoint,
        0xd4                                            => Flow::Away,
        0x00 if instruction.bits(23, 16) == 0           => Flow::Away, // udf
        0xd5 if unmasks(instruction)                    => Flow::Unmask,
        _                                               => Flow::Next,
    }
}

/// A write to DAIF or to the GIC's priority mask, or `msr daifclr` with the bit for interrupts.
#[inline(always)]
fn unmasks(instruction: Instruction) -> bool {
    const TO_DAIF: u32 = 0xd51b_4220;
    const TO_PRIORITY_MASK: u32 = 0xd518_4600;
    const CLEAR_I: u32 = 0xd503_42ff;

    let word = instruction.bits(31, 0);
    matches!(word & !0x1f, TO_DAIF | TO_PRIORITY_MASK) || word & !0xd00 == CLEAR_I
}

/// What a conditional branch depends on.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub(crate) enum Condition {
    /// The flags, as this code says.
    Flags(u8),
    /// Whether any of `count` bits of a register is set, or whether none is.
    Bits {
        register: u8,
        lowest: u8,
        count: u8,
        is_any_set: bool,
    },
}

impl Condition {
    #[inline(always)]
    pub(super) fn holds(self, registers: &impl Registers) -> bool {
        match self {
            Self::Flags(code) => holds(code, registers.flags()),
            Self::Bits {
                register,
                lowest,
                count,
                is_any_set,
            } => {
                let value = if register == SP_OR_ZERO {
                    0
                } else {
                    registers.general(register)
                };
                let bits = value
                    .wrapping_shr(lowest.into())
                    .wrapping_shl(64u8.wrapping_sub(count).into());
                (bits != 0) == is_any_set
            }
        }
    }
}

/// Reads `b.cond`, `cbz`, `cbnz`, `tbz` or `tbnz`.
pub(super) fn branch(instruction: Instruction, address: u64) -> Option<Branch<Condition>> {
    let bits = |lowest, count| Condition::Bits {
        register: instruction.rt(),
        lowest,
        count,
        is_any_set: instruction.bit(24),
    };
    let (condition, highest) = match instruction.bits(31, 24) {
        0x54 => (Condition::Flags(instruction.bits(3, 0) as u8), 23),
        0x34 | 0x35 => (bits(0, 32), 23),
        0xb4 | 0xb5 => (bits(0, 64), 23),
        0x36 | 0x37 | 0xb6 | 0xb7 => {
            let bit = (instruction.bits(31, 31) << 5) | instruction.bits(23, 19);
            (bits(bit as u8, 1), 18)
        }
        _ => return None,
    };
    Some(Branch {
        condition,
        target: address.wrapping_add_signed(instruction.signed(highest, 5) << 2),
        next: address.wrapping_add(4),
    })
}

#[inline(always)]
fn holds(condition: u8, state: u64) -> bool {
    let [negative, zero, carry, overflow] =
        [31, 30, 29, 28].map(|n| state.wrapping_shr(n) & 1 != 0);
    let plain = match condition >> 1 {
        0 => zero,
        1 => carry,
        2 => negative,
        3 => overflow,
        4 => carry && !zero,
        5 => negative == overflow,
        6 => negative == overflow && !zero,
        _ => return true,
    };
    plain != (condition & 1 != 0)
}
