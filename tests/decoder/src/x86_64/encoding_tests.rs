// SPDX-License-Identifier: GPL-2.0

//! Whatever the bytes, the decoder either agrees with iced-x86 or gives no address.

use super::{cpu::decode, reference, Tally};
use crate::stopped::Cpu;
use fastrand::Rng;
use iced_x86::{Code, CpuidFeature, EncodingKind, Mnemonic};

const PREFIXES: [u8; 11] = [
    0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3,
];

/// Fills the rest of 16 bytes at random.
fn padded(start: &[u8], rng: &mut Rng) -> Vec<u8> {
    let rest = std::iter::repeat_with(|| rng.u8(..));
    start.iter().copied().chain(rest).take(16).collect()
}

fn expect_no_wrong_answer(tally: &Tally) {
    assert_eq!(tally.wrong, 0, "{:#?}", tally.examples);
    assert!(tally.decoded > tally.instructions / 100);
}

/// Every way to reach an opcode map: with each selector, lock, REX.W, VEX and plain EVEX.
fn openings() -> Vec<Vec<u8>> {
    let mut all = Vec::new();
    for prefix in [&[][..], &[0x66], &[0xf2], &[0xf3], &[0xf0], &[0x66, 0xf2]] {
        for rex in [&[][..], &[0x48]] {
            for escape in [&[][..], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]] {
                all.push([prefix, rex, escape].concat());
            }
        }
    }
    for l_pp in 0..8 {
        for vvvv in [0b0111_1000, 0b0101_0000] {
            all.push(vec![0xc5, 0x80 | vvvv | l_pp]);
            for (map, w) in (0..=4).flat_map(|map| [(map, 0), (map, 0x80)]) {
                all.push(vec![0xc4, 0xe0 | map, w | vvvv | l_pp]);
            }
        }
    }
    for (length, pp) in (0..4).flat_map(|length| (0..4).map(move |pp| (length, pp))) {
        for w in [0, 0x80] {
            all.push(vec![0x62, 0xf1, w | 0x7c | pp, (length << 5) | 0x08]);
        }
    }
    all
}

fn opcodes_and_digits() -> impl Iterator<Item = (u8, u8)> {
    (0..=255).flat_map(|opcode| (0..8).map(move |digit| (opcode, digit)))
}

#[test]
fn no_opcode_gets_a_wrong_address() {
    let (mut tally, mut rng) = (Tally::default(), Rng::with_seed(2));
    for opening in openings() {
        for (opcode, digit) in opcodes_and_digits() {
            // A register; a SIB byte; and relative to the next instruction, to test the length.
            for modrm in [0xc1, 0x44, 0x05] {
                let start = [&opening[..], &[opcode, modrm | (digit << 3)]].concat();
                tally.check(&padded(&start, &mut rng), Cpu::random(&mut rng));
            }
        }
    }
    expect_no_wrong_answer(&tally);
}

#[test]
fn the_tables_have_all_of_sse_and_avx_but_gathers_and_masked_moves() {
    use CpuidFeature::*;
    use Mnemonic::*;
    let covered = [
        ADX, AES, AVX, AVX2, BMI1, BMI2, F16C, FMA, FPU, GFNI, MMX, MOVBE, PCLMULQDQ, SHA, SSE,
        SSE2, SSE3, SSE4_1, SSE4_2, SSSE3, VAES, VPCLMULQDQ, XSAVE, XSAVEC, XSAVES,
    ];
    let masked = [
        Maskmovq,
        Maskmovdqu,
        Vmaskmovdqu,
        Vmaskmovps,
        Vmaskmovpd,
        Vpmaskmovd,
        Vpmaskmovq,
    ];
    let is_promised = |code: Code| {
        matches!(code.encoding(), EncodingKind::Legacy | EncodingKind::VEX)
            && code.cpuid_features().iter().all(|f| covered.contains(f))
            && !masked.contains(&code.mnemonic())
            && !format!("{code:?}").to_lowercase().contains("gather")
    };

    let mut tally = Tally::default();
    for opening in openings() {
        for (opcode, digit) in opcodes_and_digits() {
            // The operand is (%rax).
            let code = [&opening[..], &[opcode, digit << 3], &[0; 8]].concat();
            tally.check(&code, Cpu::default());
        }
    }
    let missed: Vec<_> = tally.missed.keys().filter(|&&c| is_promised(c)).collect();
    assert_eq!(missed, [] as [&Code; 0]);
}

#[test]
fn every_modrm_and_sib_is_decoded() {
    let (mut tally, mut rng) = (Tally::default(), Rng::with_seed(3));
    for prefixes in [&[][..], &[0x67], &[0x65], &[0x65, 0x67], &[0x65, 0x3e]] {
        // The middle field is 0, so that 8f is pop.
        for modrm in (0..0xc0).filter(|modrm| modrm & 0x38 == 0) {
            for (rex, sib) in (0x40..0x48).flat_map(|rex| (0..=255).map(move |sib| (rex, sib))) {
                for opcode in [0x8b, 0x8f, 0xc7] {
                    let start = [prefixes, &[rex, opcode, modrm, sib]].concat();
                    tally.check(&padded(&start, &mut rng), Cpu::random(&mut rng));
                }
            }
        }
    }
    expect_no_wrong_answer(&tally);
    assert_eq!(tally.decoded, tally.instructions);
}

/// Bytes that are all random would seldom have several prefixes, or an escape.
fn random_instruction(rng: &mut Rng) -> Vec<u8> {
    let most = if rng.u8(..) < 16 { 15 } else { 3 };
    let mut start: Vec<_> = (0..rng.usize(..=most))
        .map(|_| match rng.usize(..=PREFIXES.len()) {
            0 => rng.u8(0x40..0x50),
            n => PREFIXES[n - 1],
        })
        .collect();
    match rng.u8(..8) {
        0 => start.push(0x0f),
        1 => start.extend([0x0f, 0x38 | (rng.u8(..) & 2)]),
        2 => start.push(0xc5),
        3 => start.extend([0xc4, rng.u8(..) & 0xe3]),
        4 => start.extend([
            0x62,
            rng.u8(..) & 0xf1,
            rng.u8(..) | 0x7c,
            rng.u8(..) & 0x69,
        ]),
        _ => {}
    }
    padded(&start, rng)
}

#[test]
fn random_bytes_never_get_a_wrong_address() {
    let (mut tally, mut rng) = (Tally::default(), Rng::with_seed(4));
    for _ in 0..2_000_000 {
        tally.check(&padded(&[], &mut rng), Cpu::random(&mut rng));
        tally.check(&random_instruction(&mut rng), Cpu::random(&mut rng));
    }
    expect_no_wrong_answer(&tally);
}

#[test]
fn an_instruction_needs_all_of_its_bytes_and_no_more() {
    let mut rng = Rng::with_seed(5);
    let mut decoded = 0;
    for _ in 0..200_000 {
        let (code, cpu) = (random_instruction(&mut rng), Cpu::random(&mut rng));
        let whole = decode(&code, &cpu);
        let length = reference::parse(&code, cpu.ip).len();
        for cut in 0..=code.len() {
            let wanted = whole.filter(|_| cut >= length);
            assert_eq!(decode(&code[..cut], &cpu), wanted, "{code:02x?} at {cut}");
        }
        decoded += usize::from(whole.is_some());
    }
    assert!(decoded > 10_000);
}
