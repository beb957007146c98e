// SPDX-License-Identifier: GPL-2.0

//! Finds the opcode and the end of any instruction, whether or not it accesses memory.
//!
//! The tables follow the opcode maps in appendix A of volume 2 of Intel's manual.

use super::{instruction::MAX_LENGTH, NOT_MEMORY};
use crate::abstractions::code::access::Code;

/// As much of an instruction as tells where it leads.
pub(super) struct Outline {
    /// 0 for the opcodes of one byte, 1 for those after `0f`, and so on. VEX and EVEX add 8.
    pub(super) map: u8,
    pub(super) opcode: u8,
    /// The byte after the opcode.
    pub(super) modrm: u8,
    /// The register that its lowest field names, if that names one.
    pub(super) rm: u8,
    /// Whether a prefix gives the opcode `90` a meaning.
    pub(super) is_more_than_a_nop: bool,
    pub(super) length: u64,
}

/// What follows an opcode: whether a ModRM byte does, and then what else.
#[derive(Clone, Copy)]
struct Tail(bool, Immediate);

#[derive(Clone, Copy)]
enum Immediate {
    Bytes(u8),
    /// Two bytes or four.
    Sized,
    /// Two, four or eight.
    Full,
    /// Four or eight.
    Address,
}

use Immediate::{Address, Bytes, Full, Sized};

const BARE: Tail = Tail(false, Bytes(0));
const MODRM: Tail = Tail(true, Bytes(0));
const MODRM_AND_BYTE: Tail = Tail(true, Bytes(1));

#[inline(always)]
pub(super) fn outline(code: &Code) -> Option<Outline> {
    let at = |position: u8| u8::from_le_bytes(code.at(position.into()));
    let (mut position, mut rex) = (0u8, 0);
    let (mut is_short, mut has_short_address, mut repeats) = (false, false, false);
    let first = loop {
        let byte = at(position);
        position = position.wrapping_add(1);
        match byte {
            _ if usize::from(position) > MAX_LENGTH => return None,
            0x40..=0x4f => {}
            0x66 => is_short = true,
            0x67 => has_short_address = true,
            0xf2 | 0xf3 => repeats = true,
            0x26 | 0x2e | 0x36 | 0x3e | 0x64 | 0x65 | 0xf0 => {}
            _ => break byte,
        }
        // REX counts only as the last prefix.
        rex = if byte & 0xf0 == 0x40 { byte } else { 0 };
    };

    let (map, skipped) = match (first, at(position)) {
        (0x0f, 0x38) => (2, 2),
        (0x0f, 0x3a) => (3, 2),
        (0x0f, _) => (1, 1),
        (0xc5, _) => (9, 2),
        (0xc4, second) if second & 0x18 == 0 => (8 | (second & 7), 3),
        (0x62, second) if second & 0x08 == 0 => (8 | (second & 7), 4),
        _ => (0, 0),
    };
    position = position.wrapping_add(skipped);
    let (opcode, modrm) = (at(position.wrapping_sub(1)), at(position));
    let digit = (modrm >> 3) & 7;

    let Tail(has_modrm, immediate) = match (map, opcode) {
        (0, _) => one_byte(opcode, digit)?,
        // extrq and insertq
        (1, 0x78) if is_short || repeats => Tail(true, Bytes(2)),
        (1, _) => two_bytes(opcode)?,
        (9, 0x77) => BARE,
        (3 | 11, _) | (9, 0x70..=0x73 | 0xc2 | 0xc4..=0xc6) => MODRM_AND_BYTE,
        (2 | 9 | 10 | 13 | 14, _) => MODRM,
        _ => return None,
    };
    let operand = match has_modrm {
        true => operand_length(modrm, at(position.wrapping_add(1))),
        false => 0,
    };
    let is_wide = rex & 8 != 0;
    let immediate = match immediate {
        Bytes(bytes) => bytes,
        Full if is_wide => 8,
        Sized | Full if is_short && !is_wide => 2,
        Address if !has_short_address => 8,
        Sized | Full | Address => 4,
    };

    let length = position.wrapping_add(operand).wrapping_add(immediate);
    (usize::from(length) <= code.length().min(MAX_LENGTH)).then_some(Outline {
        map,
        opcode,
        modrm,
        rm: (modrm & 7) | ((rex & 1) << 3),
        is_more_than_a_nop: repeats || rex & 1 != 0,
        length: length.into(),
    })
}

/// Of the ModRM byte, the SIB byte and the displacement.
#[inline(always)]
fn operand_length(modrm: u8, sib: u8) -> u8 {
    let has_sib = modrm & 7 == 4;
    let base = if has_sib { sib & 7 } else { modrm & 7 };
    let with_displacement: u8 = match (modrm, base) {
        (NOT_MEMORY.., _) => return 1,
        (0x80.., _) | (..0x40, 5) => 5,
        (0x40.., _) => 2,
        _ => 1,
    };
    with_displacement.wrapping_add(has_sib.into())
}

#[inline(always)]
#[rustfmt::skip]
fn one_byte(opcode: u8, digit: u8) -> Option<Tail> {
    Some(match opcode {
        0x00..=0x3f => match opcode & 7 {
            0..=3 => MODRM,
            4 => Tail(false, Bytes(1)),
            5 => Tail(false, Sized),
            _ => return None,
        },
        // With another digit this is AMD's XOP.
        0x8f if digit != 0                                          => return None,
        0x63 | 0x84..=0x8f | 0xd0..=0xd3 | 0xd8..=0xdf | 0xfe | 0xff => MODRM,
        0xf6 | 0xf7 if digit >= 2                                   => MODRM,
        0x6b | 0x80 | 0x83 | 0xc0 | 0xc1 | 0xc6 | 0xf6              => MODRM_AND_BYTE,
        0x69 | 0x81 | 0xc7 | 0xf7                                   => Tail(true, Sized),
        0x6a | 0x70..=0x7f | 0xa8 | 0xb0..=0xb7 | 0xcd              => Tail(false, Bytes(1)),
        0xe0..=0xe7 | 0xeb                                          => Tail(false, Bytes(1)),
        0xc2 | 0xca                                                 => Tail(false, Bytes(2)),
        0xc8                                                        => Tail(false, Bytes(3)),
        0xe8 | 0xe9                                                 => Tail(false, Bytes(4)),
        0x68 | 0xa9                                                 => Tail(false, Sized),
        0xb8..=0xbf                                                 => Tail(false, Full),
        0xa0..=0xa3                                                 => Tail(false, Address),
        0x60..=0x62 | 0x82 | 0x9a | 0xc4 | 0xce | 0xd4 | 0xd5 | 0xea => return None,
        _                                                           => BARE,
    })
}

#[inline(always)]
#[rustfmt::skip]
fn two_bytes(opcode: u8) -> Option<Tail> {
    Some(match opcode {
        0x05..=0x09 | 0x0b | 0x0e | 0x30..=0x35 | 0x37 | 0x77       => BARE,
        0xa0..=0xa2 | 0xa8..=0xaa | 0xc8..=0xcf                     => BARE,
        // A move to or from a control register ignores the mode in its ModRM byte.
        0x20..=0x23                                                 => Tail(false, Bytes(1)),
        0x80..=0x8f                                                 => Tail(false, Bytes(4)),
        0x0f | 0x70..=0x73 | 0xa4 | 0xac | 0xba | 0xc2 | 0xc4..=0xc6 => MODRM_AND_BYTE,
        0x04 | 0x0a | 0x0c | 0x24..=0x27 | 0x36 | 0x39..=0x3f       => return None,
        0x7a | 0x7b                                                 => return None,
        _                                                           => MODRM,
    })
}
