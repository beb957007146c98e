// SPDX-License-Identifier: GPL-2.0

//! Says where an instruction may lead, and where a conditional branch did.

use super::{
    flag::{CARRY, OVERFLOW, PARITY, SIGN, ZERO},
    length::Outline,
    Condition, NOT_MEMORY,
};
use crate::{
    abstractions::code::access::Code,
    credit::isa::{Branch, Flow},
};

#[inline(always)]
#[rustfmt::skip]
pub(super) fn of(outline: &Outline, code: &Code, address: u64) -> Flow {
    let near = || target::<1>(code, address, outline.length);
    let far = || target::<4>(code, address, outline.length);
    match (outline.map, outline.opcode, (outline.modrm >> 3) & 7) {
        (0, 0x70..=0x7f | 0xe0..=0xe3, _)               => Flow::Branch(near()), // jcc, loop
        (1, 0x80..=0x8f, _)                             => Flow::Branch(far()),
        (0, 0xc7, 7)                                    => Flow::Branch(far()), // xbegin
        (0, 0xeb, _)                                    => Flow::Jump(near()),
        (0, 0xe9, _)                                    => Flow::Jump(far()),
        (0, 0xff, 4) if outline.modrm >= NOT_MEMORY     => Flow::IndirectJump(outline.rm),
        (0, 0xff, 4 | 5)                                => Flow::Stop,
        (0, 0xc2 | 0xc3 | 0xca | 0xcb | 0xcf, _)        => Flow::Stop, // ret, iret
        (1, 0x07 | 0x35, _)                             => Flow::Stop, // sysret, sysexit
        (0, 0xe8, _)                                    => Flow::Call(far()),
        (0, 0xff, 2 | 3)                                => Flow::Away,
        (0, 0xcd | 0xd6 | 0xf1, _)                      => Flow::Away, // int, udb, int1
        (1, 0xb9 | 0xff, _)                             => Flow::Away, // ud1, ud0
        (0, 0xcc, _)                                    => Flow::Breakpoint,
        (0, 0x9d | 0xfb, _)                             => Flow::Unmask, // popf, sti
        (0, 0x90, _) if !outline.is_more_than_a_nop     => Flow::Padding,
        (1, 0x1f, _)                                    => Flow::Padding,
        _                                               => Flow::Next,
    }
}

/// Of a branch of `length` bytes, the last `N` of which are its displacement.
#[inline(always)]
fn target<const N: usize>(code: &Code, address: u64, length: u64) -> u64 {
    let position = (length as usize).wrapping_sub(N);
    let distance = match N {
        1 => i8::from_le_bytes(code.at(position)).into(),
        _ => i32::from_le_bytes(code.at(position)).into(),
    };
    address.wrapping_add(length).wrapping_add_signed(distance)
}

/// Reads a `jcc`.
#[inline(always)]
pub(super) fn branch(code: &Code, address: u64) -> Option<Branch<Condition>> {
    let (opcode, length, target) = match code.at(0) {
        [opcode @ 0x70..=0x7f, _] => (opcode, 2, target::<1>(code, address, 2)),
        [0x0f, opcode @ 0x80..=0x8f] => (opcode, 6, target::<4>(code, address, 6)),
        _ => return None,
    };
    Some(Branch {
        condition: Condition::Flags(FlagTest::of(opcode)),
        target,
        next: address.wrapping_add(length),
    })
}

/// A `jmp` to `place`, a NOP, or the `ud2` that a warning returns from. A `jmp` to anywhere else
/// may be a probe, which runs the instruction that it hides.
pub(super) fn only_leads_to(place: u64, code: &Code, address: u64) -> bool {
    match code.at::<5>(0) {
        [0xeb, ..] => target::<1>(code, address, 2) == place,
        [0xe9, ..] => target::<4>(code, address, 5) == place,
        [0x90, ..] | [0x66, 0x90, ..] | [0x0f, 0x1f | 0x0b, ..] | [0x66, 0x0f, 0x1f, ..] => true,
        [0x66, 0x2e, 0x0f, 0x1f, _] | [0x66, 0x66, 0x2e, 0x0f, 0x1f] => true,
        _ => false,
    }
}

/// A condition, in the form that takes the fewest instructions to test.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub(crate) struct FlagTest {
    read: u16,
    /// This carries the sign flag into the overflow flag, which then shows whether they differ.
    added: u16,
    any_of: u16,
    is_negated: bool,
}

impl FlagTest {
    /// The low four bits of an opcode are a condition, and the lowest of those turns it round.
    pub(super) fn of(opcode: u8) -> Self {
        let (any_of, is_signed) = match (opcode >> 1) & 7 {
            0 => (OVERFLOW, false),
            1 => (CARRY, false),
            2 => (ZERO, false),
            3 => (CARRY | ZERO, false),
            4 => (SIGN, false),
            5 => (PARITY, false),
            6 => (OVERFLOW, true),
            _ => (OVERFLOW | ZERO, true),
        };
        let (sign, added) = if is_signed {
            (SIGN, OVERFLOW - SIGN)
        } else {
            (0, 0)
        };
        Self {
            read: (any_of | sign) as u16,
            added: added as u16,
            any_of: any_of as u16,
            is_negated: opcode & 1 != 0,
        }
    }

    #[inline(always)]
    pub(super) fn holds(&self, flags: u64) -> bool {
        ((flags as u16 & self.read).wrapping_add(self.added) & self.any_of != 0) != self.is_negated
    }
}
