// SPDX-License-Identifier: GPL-2.0

//! Says where an instruction may lead, and where a conditional branch did.

use super::instruction::{value_or_zero, Instruction};
use crate::{abstractions::access::Registers, credit::isa::Flow};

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
            0b000                                       => Flow::IndirectJump,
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

/// Where `b.cond`, `cbz`, `cbnz`, `tbz` or `tbnz` goes with these registers.
#[inline(always)]
pub(super) fn destination(
    instruction: Instruction,
    address: u64,
    registers: &impl Registers,
) -> Option<u64> {
    let value = || value_or_zero(registers, instruction.rt());
    let if_nonzero = instruction.bit(24);
    let (is_taken, distance) = match instruction.bits(31, 24) {
        0x54 => (
            holds(instruction.bits(3, 0), registers.flags()),
            instruction.signed(23, 5),
        ),
        0x34 | 0x35 => (
            (value() as u32 != 0) == if_nonzero,
            instruction.signed(23, 5),
        ),
        0xb4 | 0xb5 => ((value() != 0) == if_nonzero, instruction.signed(23, 5)),
        0x36 | 0x37 | 0xb6 | 0xb7 => {
            let bit = (instruction.bits(31, 31) << 5) | instruction.bits(23, 19);
            let is_set = value().wrapping_shr(bit) & 1 != 0;
            (is_set == if_nonzero, instruction.signed(18, 5))
        }
        _ => return None,
    };
    Some(address.wrapping_add_signed(if is_taken { distance << 2 } else { 4 }))
}

#[inline(always)]
fn holds(condition: u32, state: u64) -> bool {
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
