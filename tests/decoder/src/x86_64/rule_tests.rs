// SPDX-License-Identifier: GPL-2.0

//! The rules that the manual states, on addresses that were worked out without either decoder.

use super::cpu::decode;
use crate::{
    abstractions::code::access::Direction::{self, Read, ReadWrite, Write},
    stopped::Cpu,
};

const IP: u64 = 0xffff_ffff_8100_0000;
const GS: u64 = 0xffff_8880_fb00_0000;
const OBJECT: u64 = 0xffff_8880_0000_1000;
const OTHER: u64 = 0xffff_8880_0000_2000;
const STACK: u64 = 0xffff_c900_0000_3f00;
const USER: u64 = 0x7fff_0000_4000;

fn access(code: &[u8], rcx: u64, rsi: u64, rdi: u64) -> Option<(u64, Direction)> {
    let mut cpu = Cpu {
        ip: IP,
        gs_base: GS,
        ..Cpu::default()
    };
    cpu.general[..8].copy_from_slice(&[OBJECT, rcx, 0, 0, STACK, 0, rsi, rdi]);
    decode(code, &cpu).map(|access| (access.address, access.direction))
}

fn plain(code: &[u8]) -> Option<(u64, Direction)> {
    access(code, 1, 0, 0)
}

#[test]
fn a_per_cpu_variable_is_this_cpus_copy() {
    // incl %gs:0x1000000(%rip), which names the symbol at 0xffffffff82000007
    let code = [0x65, 0xff, 0x05, 0x00, 0x00, 0x00, 0x01];
    assert_eq!(plain(&code), Some((0xffff_8880_7d00_0007, ReadWrite)));
}

#[test]
fn an_operand_in_memory_goes_before_the_stack() {
    // push (%rax); call *8(%rax); pop (%rax); call *%rax
    assert_eq!(plain(&[0xff, 0x30]), Some((OBJECT, Read)));
    assert_eq!(plain(&[0xff, 0x50, 0x08]), Some((OBJECT + 8, Read)));
    assert_eq!(plain(&[0x8f, 0x00]), Some((OBJECT, Write)));
    assert_eq!(plain(&[0xff, 0xd0]), Some((STACK - 8, Write)));
}

#[test]
fn a_copy_is_told_by_its_source_unless_only_its_destination_is_the_kernels() {
    let rep_movsb = |source, destination| access(&[0xf3, 0xa4], 1, source, destination);
    assert_eq!(rep_movsb(OBJECT, OTHER), Some((OBJECT, Read)));
    assert_eq!(rep_movsb(OBJECT, USER), Some((OBJECT, Read)));
    assert_eq!(rep_movsb(USER, OTHER), Some((OTHER, Write)));
    assert_eq!(rep_movsb(USER, USER + 8), Some((USER, Read)));
}

#[test]
fn a_repetition_with_a_count_of_zero_touches_nothing() {
    for opcode in [0xa4, 0xa6, 0xaa, 0xac, 0xae] {
        let run = |code: &[u8], count| access(code, count, OBJECT, OBJECT);
        assert!(run(&[opcode], 0).is_some());
        assert_eq!(run(&[0xf3, opcode], 0), None);
        assert_eq!(run(&[0xf2, opcode], 0), None);
        assert!(run(&[0xf3, opcode], 1 << 32).is_some());
        assert_eq!(run(&[0x67, 0xf3, opcode], 1 << 32), None);
    }
}

#[test]
fn these_have_no_address() {
    let instructions: [(&str, &[u8]); 9] = [
        ("lea", &[0x48, 0x8d, 0x40, 0x08]),
        ("nopl", &[0x0f, 0x1f, 0x44, 0x00, 0x00]),
        ("prefetchw", &[0x0f, 0x0d, 0x08]),
        ("invlpg", &[0x0f, 0x01, 0x38]),
        ("int3 over a call", &[0xcc, 0x00, 0x00, 0x00, 0x00]),
        ("mov from %fs", &[0x64, 0x8b, 0x00]),
        ("vpgatherdd", &[0xc4, 0xe2, 0x69, 0x90, 0x04, 0x08]),
        ("vpmaskmovd", &[0xc4, 0xe2, 0x71, 0x8c, 0x00]),
        (
            "vmovdqu64 with a mask",
            &[0x62, 0xf1, 0xfe, 0x49, 0x6f, 0x00],
        ),
    ];
    for (name, code) in instructions {
        assert_eq!(plain(code), None, "{name}");
    }
}
