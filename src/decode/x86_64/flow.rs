// SPDX-License-Identifier: GPL-2.0

//! Says where an instruction may lead, and where a conditional branch did.

use super::{length::Outline, NOT_MEMORY};
use crate::{abstractions::access::Code, credit::isa::Flow};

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
        (0, 0xff, 4) if outline.modrm >= NOT_MEMORY     => Flow::IndirectJump,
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

/// Where a `jcc` goes with these flags.
#[inline(always)]
pub(super) fn destination(code: &Code, address: u64, flags: u64) -> Option<u64> {
    let (opcode, length, target) = match code.at(0) {
        [opcode @ 0x70..=0x7f, _] => (opcode, 2, target::<1>(code, address, 2)),
        [0x0f, opcode @ 0x80..=0x8f] => (opcode, 6, target::<4>(code, address, 6)),
        _ => return None,
    };
    let next = address.wrapping_add(length);
    Some(if holds(opcode, flags) { target } else { next })
}

/// A `jmp` to `place`, a NOP, or the `ud2` that a warning returns from. A `jmp` to anywhere else
/// may be a probe, which runs the instruction that it hides.
#[inline(always)]
pub(super) fn only_leads_to(place: u64, code: &Code, address: u64) -> bool {
    match code.at::<5>(0) {
        [0xeb, ..] => target::<1>(code, address, 2) == place,
        [0xe9, ..] => target::<4>(code, address, 5) == place,
        [0x90, ..] | [0x66, 0x90, ..] | [0x0f, 0x1f | 0x0b, ..] | [0x66, 0x0f, 0x1f, ..] => true,
        [0x66, 0x2e, 0x0f, 0x1f, _] | [0x66, 0x66, 0x2e, 0x0f, 0x1f] => true,
        _ => false,
    }
}

/// The low four bits of an opcode are a condition, and the lowest of those turns it round.
#[inline(always)]
fn holds(opcode: u8, flags: u64) -> bool {
    const CARRY: u16 = 1 << 0;
    const PARITY: u16 = 1 << 2;
    const ZERO: u16 = 1 << 6;
    const SIGN: u16 = 1 << 7;
    const OVERFLOW: u16 = 1 << 11;
    /// The CPU keeps this bit clear, so it can stand for a sign that differs from the overflow.
    const LESS: u16 = 1 << 3;
    static ANY_OF: [u16; 8] = [
        OVERFLOW,
        CARRY,
        ZERO,
        CARRY | ZERO,
        SIGN,
        PARITY,
        LESS,
        LESS | ZERO,
    ];

    let flags = flags as u16;
    let flags = flags | (((flags >> 4) ^ (flags >> 8)) & LESS);
    let any_of = ANY_OF.get(usize::from((opcode >> 1) & 7));
    any_of.is_some_and(|any_of| flags & any_of != 0) != (opcode & 1 != 0)
}
