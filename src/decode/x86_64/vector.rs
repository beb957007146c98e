// SPDX-License-Identifier: GPL-2.0

//! The tables of MMX, SSE and VEX instructions that access memory.
//!
//! A row stands for an SSE instruction and its VEX twin, unless it says otherwise. Gathers and
//! masked moves are left out: what they touch depends on registers that a sample lacks. Of EVEX
//! there are only the plain moves. Only moves and integer arithmetic have a width.

use super::{
    form::{
        effect::{ANY, RCX, REGISTER},
        Form,
        Scale::{Vector, Wide},
        LOAD, STORE,
    },
    prefixes::{
        Prefixes,
        Selector::{self, Np, Pf2, Pf3, P66},
    },
};

/// A load whose VEX form names another register in VEX.vvvv.
const COMBINE: Form = LOAD.allowing(Prefixes::VEX_VVVV);

/// Such a load into a general-purpose register.
const BMI: Form = COMBINE.vex().xmm().scaled(4, Wide).with(REGISTER);

impl Form {
    const fn whole(self) -> Self {
        self.scaled(16, Vector)
    }

    const fn legacy(self) -> Self {
        self.refusing(Prefixes::VEX_128 | Prefixes::VEX_256)
    }

    const fn vex(self) -> Self {
        self.refusing(Prefixes::NO_VEX)
    }

    const fn xmm(self) -> Self {
        self.refusing(Prefixes::VEX_256)
    }

    const fn ymm(self) -> Self {
        self.vex().refusing(Prefixes::VEX_128)
    }

    const fn w0(self) -> Self {
        self.refusing(Prefixes::VEX_W1)
    }

    const fn w1(self) -> Self {
        self.refusing(Prefixes::VEX_W0)
    }
}

/// Maps 1 to 3 are those of `0f`, `0f 38` and `0f 3a`.
pub(super) fn escaped(map: u8, selector: Selector, opcode: u8, digit: u8) -> Option<Form> {
    match map {
        1 => map_0f(selector, opcode, digit),
        2 => map_0f38(selector, opcode, digit),
        3 => Some(map_0f3a(selector, opcode)?.immediate(1)),
        _ => None,
    }
}

#[rustfmt::skip]
fn map_0f(selector: Selector, opcode: u8, digit: u8) -> Option<Form> {
    Some(match (opcode, selector) {
        (0x10 | 0x28, Np | P66)             => LOAD.whole(),    // movups, movaps, ...
        (0x11 | 0x29 | 0x2b, Np | P66)      => STORE.whole(),   // the same, and movntps
        (0x10, Pf3)                         => LOAD.bytes(4),   // movss
        (0x11, Pf3)                         => STORE.bytes(4),
        (0x10, Pf2)                         => LOAD.bytes(8),   // movsd
        (0x11, Pf2)                         => STORE.bytes(8),
        (0x12 | 0x16, Np | P66)             => COMBINE.xmm().bytes(8), // movlps, movhps, ...
        (0x13 | 0x17, Np | P66)             => STORE.xmm().bytes(8),
        (0x12, Pf3 | Pf2) | (0x16, Pf3)     => LOAD,            // movsldup, movddup, movshdup
        (0x6f, P66 | Pf3) | (0xf0, Pf2)     => LOAD.whole(),    // movdqa, movdqu, lddqu
        (0x7f, P66 | Pf3) | (0xe7, P66)     => STORE.whole(),   // movdqa, movdqu, movntdq
        (0x6e, P66)                         => LOAD.xmm().scaled(4, Wide), // movd, movq
        (0x7e, P66)                         => STORE.xmm().scaled(4, Wide),
        (0x7e, Pf3)                         => LOAD.xmm().bytes(8),
        (0xd6, P66)                         => STORE.xmm().bytes(8),
        (0xae, Np) if digit == 2            => LOAD.xmm(),      // ldmxcsr
        (0xae, Np) if digit == 3            => STORE.xmm(),     // stmxcsr

        // Floating point: arithmetic, logic, comparisons and conversions
        (0x14 | 0x15 | 0x54..=0x57, Np | P66)               => COMBINE,
        (0x58 | 0x59 | 0x5c..=0x5f, _)                      => COMBINE,
        (0x2a | 0x51 | 0x5a, Pf3 | Pf2) | (0x52 | 0x53, Pf3) => COMBINE,
        (0x7c | 0x7d | 0xd0, P66 | Pf2)                     => COMBINE,
        (0x2e | 0x2f | 0x51 | 0x5a, Np | P66)               => LOAD,
        (0x2c | 0x2d, Pf3 | Pf2)                            => LOAD.with(REGISTER),
        (0x52 | 0x53, Np)                                   => LOAD,
        (0x5b, Np | P66 | Pf3) | (0xe6, P66 | Pf3 | Pf2)    => LOAD,
        (0xc2, _) | (0xc6, Np | P66)                        => COMBINE.immediate(1),

        // Packed integers: shifts; punpck, pcmp, padd, pxor and their like; pshufd; pinsrw
        (0xd1..=0xd3 | 0xe1 | 0xe2 | 0xf1..=0xf3, P66)      => COMBINE.bytes(16),
        (0x60..=0x6d | 0x74..=0x76 | 0xd4 | 0xd5 | 0xd8..=0xe0, P66) => COMBINE.whole(),
        (0xe3..=0xe5 | 0xe8..=0xef | 0xf4..=0xf6 | 0xf8..=0xfe, P66) => COMBINE.whole(),
        (0x70, P66 | Pf3 | Pf2)                             => LOAD.immediate(1),
        (0xc4, P66)                                         => COMBINE.xmm().immediate(1),

        // MMX
        (0x60..=0x6b | 0x74..=0x76 | 0xd1..=0xd5 | 0xd8..=0xe5, Np) => LOAD.legacy(),
        (0xe8..=0xef | 0xf1..=0xf6 | 0xf8..=0xfe, Np)       => LOAD.legacy(),
        (0x6e | 0x6f, Np) | (0x2a | 0x2c | 0x2d, Np | P66)  => LOAD.legacy(),
        (0x7e | 0x7f | 0xe7, Np)                            => STORE.legacy(),
        (0x70 | 0xc4, Np)                                   => LOAD.legacy().immediate(1),

        _ => return None,
    })
}

#[rustfmt::skip]
fn map_0f38(selector: Selector, opcode: u8, digit: u8) -> Option<Form> {
    Some(match (opcode, selector) {
        (0x00..=0x0b | 0x1c..=0x1e, Np)     => LOAD.legacy(),       // MMX
        (0x00..=0x0b, P66)                  => COMBINE,             // pshufb, phadd, ...
        (0x28 | 0x29 | 0x2b | 0x37..=0x40, P66) => COMBINE,         // pmuldq, pmin, ...
        (0x17 | 0x1c..=0x1e | 0x2a, P66)    => LOAD,                // ptest, pabs, movntdqa
        (0x20..=0x25 | 0x30..=0x35, P66)    => LOAD,                // pmovsx, pmovzx
        (0x10 | 0x14 | 0x15, P66)           => LOAD.legacy(),       // blendv
        (0x41 | 0xdb, P66)                  => LOAD.xmm(),          // phminposuw, aesimc
        (0xdc..=0xdf, P66)                  => COMBINE,             // aesenc, aesdec
        (0xc8..=0xcd, Np)                   => LOAD.legacy(),       // sha1, sha256
        (0xcf, P66)                         => COMBINE.w0(),        // gf2p8mulb

        (0x18 | 0x58 | 0x59 | 0x78 | 0x79, P66) => LOAD.vex().w0(), // vbroadcast
        (0x19 | 0x1a | 0x5a, P66)           => LOAD.ymm().w0(),
        (0x0e | 0x0f | 0x13, P66)           => LOAD.vex().w0(),     // vtest, vcvtph2ps
        (0x0c | 0x0d | 0x46, P66)           => COMBINE.vex().w0(),  // vpermil, vpsravd
        (0x16 | 0x36, P66)                  => COMBINE.ymm().w0(),  // vpermps, vpermd
        (0x45 | 0x47, P66)                  => COMBINE.vex(),       // vpsrlv, vpsllv
        (0x96..=0x9f | 0xa6..=0xaf | 0xb6..=0xbf, P66) => COMBINE.vex(), // FMA

        // BMI: andn, mulx; bzhi, pext, pdep; bextr and the shifts; blsr, blsmsk, blsi
        (0xf2, Np)                          => BMI,
        (0xf6, Pf2)                         => BMI.with(ANY),
        (0xf5, Np | Pf3 | Pf2) | (0xf7, _)  => BMI,
        (0xf3, Np) if matches!(digit, 1..=3) => BMI.with(ANY),

        _ => return None,
    })
}

/// All of these have one immediate byte.
#[rustfmt::skip]
fn map_0f3a(selector: Selector, opcode: u8) -> Option<Form> {
    Some(match (opcode, selector) {
        (0x0f | 0xcc, Np)                   => LOAD.legacy(),       // MMX palignr, sha1rnds4
        (0x08 | 0x09, P66)                  => LOAD,                // roundps, roundpd
        (0x0a..=0x0f | 0x40 | 0x42 | 0x44, P66) => COMBINE,         // palignr, pclmulqdq, ...
        (0x14..=0x17, P66)                  => STORE.xmm(),         // pextr
        (0x20..=0x22 | 0x41, P66)           => COMBINE.xmm(),       // pinsr, dppd
        (0x61 | 0x63, P66)                  => LOAD.xmm().with(RCX), // pcmpistri
        (0x60 | 0x62 | 0xdf, P66)           => LOAD.xmm(),          // pcmpistrm, aeskeygenassist
        (0xce | 0xcf, P66)                  => COMBINE.w1(),        // gf2p8affine

        (0x00 | 0x01, P66)                  => LOAD.ymm().w1(),     // vpermq, vpermpd
        (0x04 | 0x05, P66)                  => LOAD.vex().w0(),     // vpermil
        (0x02 | 0x4a..=0x4c, P66)           => COMBINE.vex().w0(),  // vpblendd, vblendv
        (0x06 | 0x18 | 0x38 | 0x46, P66)    => COMBINE.ymm().w0(),  // vperm2, vinsert
        (0x19 | 0x39, P66)                  => STORE.ymm().w0(),    // vextract
        (0x1d, P66)                         => STORE.vex().w0(),    // vcvtps2ph
        (0xf0, Pf2)                         => BMI.refusing(Prefixes::VEX_VVVV), // rorx

        _ => return None,
    })
}

/// The moves of a whole vector of `length` bytes, in EVEX's map 1.
#[rustfmt::skip]
pub(super) fn evex_move(selector: Selector, opcode: u8, length: u8) -> Option<Form> {
    let form = match opcode {
        0x10 | 0x28 | 0x6f                  => LOAD.bytes(length),
        0x11 | 0x29 | 0x2b | 0x7f | 0xe7    => STORE.bytes(length),
        _ => return None,
    };
    match (opcode, selector) {
        (..=0x2b, Np) | (0xe7, P66)         => Some(form.w0()),
        (..=0x2b, P66)                      => Some(form.w1()),
        (0x6f | 0x7f, P66 | Pf3 | Pf2)      => Some(form),
        _ => None,
    }
}
