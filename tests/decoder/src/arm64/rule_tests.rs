// SPDX-License-Identifier: GPL-2.0

//! The rules that the manual states, on addresses that were worked out without either decoder.

use super::{
    cpu::Cpu,
    decode::Native,
    llvm::{Listing, ALL_EXTENSIONS},
    Tally,
};
use crate::{
    abstractions::code::access::{
        Code,
        Direction::{self, Read, ReadWrite, Write},
    },
    evaluate::next_access,
};

const PC: u64 = 0xffff_8000_8001_0000;
const OBJECT: u64 = 0xffff_0000_0000_1000;
const OTHER: u64 = 0xffff_0000_0000_2000;
const STACK: u64 = 0xffff_8000_8300_3f00;
const USER: u64 = 0xaaaa_0000_4000;

/// `ldr x0, [x1, #24]`
const LDR: u32 = 0xf940_0c20;

fn cpu(x1: u64, x2: u64, x3: i64) -> Cpu {
    let mut x = [0; 31];
    x[1..4].copy_from_slice(&[x1, x2, x3 as u64]);
    Cpu {
        pc: PC,
        x,
        sp: STACK,
        pstate: 0,
    }
}

fn access(word: u32, x1: u64, x2: u64, x3: i64) -> Option<(u64, Direction)> {
    let access = cpu(x1, x2, x3).decode(word)?;
    Some((access.address, access.direction))
}

fn plain(word: u32) -> Option<(u64, Direction)> {
    access(word, OBJECT, OTHER, -2)
}

#[test]
fn an_offset_is_scaled_or_signed() {
    // str q0, [x1, #32]; ldurb w0, [x1, #-1]; ldr x0, . - 8
    assert_eq!(plain(LDR), Some((OBJECT + 24, Read)));
    assert_eq!(plain(0x3d80_0820), Some((OBJECT + 32, Write)));
    assert_eq!(plain(0x385f_f020), Some((OBJECT - 1, Read)));
    assert_eq!(plain(0x58ff_ffc0), Some((PC - 8, Read)));
}

#[test]
fn a_pre_index_counts_and_a_post_index_does_not() {
    // stp x29, x30, [sp, #-32]!; ldp x29, x30, [sp], #32
    assert_eq!(plain(0xa9be_7bfd), Some((STACK - 32, Write)));
    assert_eq!(plain(0xa8c2_7bfd), Some((STACK, Read)));
}

#[test]
fn an_index_is_extended_before_it_is_shifted() {
    // ldr x0, [x1, w3, sxtw #3]; ldr x0, [x1, w3, uxtw #3]
    assert_eq!(plain(0xf863_d820), Some((OBJECT - 16, Read)));
    assert_eq!(plain(0xf863_5820), Some((OBJECT + 0x7_ffff_fff0, Read)));
}

#[test]
fn register_31_is_the_stack_pointer_only_as_a_base() {
    // str xzr, [sp, xzr]; dc zva, xzr
    assert_eq!(plain(0xf83f_6bff), Some((STACK, Write)));
    assert_eq!(plain(0xd50b_743f), Some((0, Write)));
}

#[test]
fn the_tag_stays_in_the_address() {
    let answer = access(LDR, 0xf3ff_0000_0000_1000, 0, 0);
    assert_eq!(answer, Some((0xf3ff_0000_0000_1018, Read)));
}

#[test]
fn an_atomic_reads_and_writes_and_an_exclusive_does_one_of_them() {
    // casal x0, x4, [x1]; stadd x0, [x1]; ldxr x0, [x1]; stlxr w4, x0, [x1]
    assert_eq!(plain(0xc8e0_fc24), Some((OBJECT, ReadWrite)));
    assert_eq!(plain(0xf820_003f), Some((OBJECT, ReadWrite)));
    assert_eq!(plain(0xc85f_7c20), Some((OBJECT, Read)));
    assert_eq!(plain(0xc804_fc20), Some((OBJECT, Write)));
}

#[test]
fn an_address_is_rounded_down_only_where_the_size_is_fixed() {
    let unaligned = |word| access(word, OBJECT + 5, 0, 0);
    // dc zva, x1; dc civac, x1; ldg x0, [x1, #16]
    assert_eq!(unaligned(0xd50b_7421), Some((OBJECT + 5, Write)));
    assert_eq!(unaligned(0xd50b_7e21), Some((OBJECT + 5, Read)));
    assert_eq!(unaligned(0xd960_1020), Some((OBJECT + 16, Read)));
}

#[test]
fn a_copy_is_told_by_its_source_unless_only_its_destination_is_the_kernels() {
    let cpyp = |from, to| access(0x1d02_0461, to, from, 64);
    assert_eq!(cpyp(OBJECT, OTHER), Some((OBJECT, Read)));
    assert_eq!(cpyp(OBJECT, USER), Some((OBJECT, Read)));
    assert_eq!(cpyp(USER, OTHER), Some((OTHER, Write)));
    assert_eq!(cpyp(USER | (0xff << 56), OTHER), Some((OTHER, Write)));
}

#[test]
fn a_copy_or_a_fill_under_way_gives_the_start_of_what_remains() {
    // Each is on [x1]!, with the count in x3, and the copies are from [x2]!.
    let (cpyfm, cpym, sete) = (0x1942_0461, 0x1d42_0461, 0x19df_8461);
    let with_count = |word, count| access(word, OTHER, OBJECT, count);
    assert_eq!(with_count(cpyfm, 64), Some((OBJECT, Read)));
    assert_eq!(with_count(cpyfm, -64), Some((OBJECT - 64, Read)));
    assert_eq!(with_count(cpym, -64), Some((OBJECT - 64, Read)));
    assert_eq!(with_count(cpym, 64), None);
    assert_eq!(with_count(sete, 7), Some((OTHER, Write)));
    assert_eq!(with_count(sete, -7), Some((OTHER - 7, Write)));
    assert_eq!(with_count(sete, 0), None);
}

#[test]
fn an_instruction_needs_its_four_bytes_and_no_more() {
    for length in 0..=Code::SIZE {
        let answer = next_access::<Native>(&Code::new(LDR.into(), length), &cpu(OBJECT, 0, 0));
        assert_eq!(answer.is_some(), length >= 4, "{length} bytes");
    }
}

#[test]
fn these_have_no_address_and_those_that_access_memory_count_as_missed() {
    let no_access = [
        ("adrp", 0x9000_0000),
        ("bl", 0x9400_0000),
        ("brk", 0xd420_0080),
        ("dc", 0xd508_7e41),
        ("prfm", 0xf980_0031),
    ];
    let missed = [
        ("gcspushm", 0xd50b_7700),
        ("ld1b", 0xa400_a020),
        ("ld64b", 0xf83f_d022),
        ("ldiapp", 0xd942_1820),
        ("ldr", 0x8580_4020),
        ("ldraa", 0xf820_0420),
        ("swpp", 0x1922_8020),
    ];
    let all = || no_access.into_iter().chain(missed);
    let words: Vec<_> = all().map(|(_, word)| word).collect();
    let listing = Listing::new(&words, ALL_EXTENSIONS).unwrap();
    let (mut tally, cpu) = (Tally::default(), cpu(OBJECT, OTHER, 0));
    for (mnemonic, word) in all() {
        assert_eq!(listing.get(word).mnemonic, mnemonic);
        assert_eq!(cpu.decode(word), None, "{mnemonic}");
        tally.check(&listing, word, &cpu, None);
    }
    let counted: Vec<_> = tally.missed.into_keys().collect();
    assert_eq!(counted, missed.map(|(mnemonic, _)| mnemonic));
}
