// SPDX-License-Identifier: GPL-2.0

//! The check of a recording tells right from wrong, and takes no doubtful sample for right.

use super::{
    samples::{compare, Comparison},
    text::{Text, NOP},
};
use anyhow::Result;

const LOAD: u64 = 0xffff_8000_8000_0000;
const PATCHED: u64 = LOAD + 4;
const REPLACEMENT: u64 = LOAD + 8;
const TABLE: u64 = LOAD + 0x100;
const MODULE: u64 = 0xffff_8000_7800_0000;

/// Has `ldr x0, [x30]`, then a NOP whose alternative is `ldr x0, [x1, #24]`.
fn kernel() -> Text {
    let words = [
        (LOAD, 0xf940_03c0),
        (PATCHED, NOP),
        (REPLACEMENT, 0xf940_0c20),
    ];
    let distance = |from: u64, to: u64| (to.wrapping_sub(from) as u32).to_le_bytes();
    let entry = [
        distance(TABLE, PATCHED),
        distance(TABLE + 4, REPLACEMENT),
        [0, 0, 4, 4],
    ];
    Text::new(words.into(), TABLE, entry.as_flattened()).unwrap()
}

/// Each sample is just after its address. Register xN holds N times 0x1000.
fn check(samples: &[(u64, &str)]) -> Result<Comparison> {
    let registers: Vec<_> = (0..30).map(|n| format!("x{n}:{:#x}", n << 12)).collect();
    let registers = registers.join(" ") + " lr:0x1e000 sp:0x1f000";
    let line = |&(last, answer)| format!("[001] {answer} ABI:2 {registers} pc:{:#x}", last + 4);
    let script: Vec<_> = samples.iter().map(line).collect();
    compare(script.join("\n").as_bytes(), &kernel())
}

#[test]
fn a_sample_is_right_missed_or_wrong() {
    let Comparison { tally, .. } = check(&[
        (LOAD, "1e000 user [decoded,read,credited] insn=-4 width=8"),
        (LOAD, "0 invalid"),
        (LOAD, "1e008 user [decoded,read,credited] insn=-4 width=8"),
        (LOAD, "1e000 user [decoded,write,credited] insn=-4 width=8"),
    ])
    .unwrap();
    assert_eq!((tally.decoded, tally.missed["ldr"], tally.wrong), (1, 1, 2));
}

#[test]
fn a_sample_whose_instruction_is_in_doubt_can_be_wrong_but_not_right() {
    let result = check(&[
        (PATCHED, "0 invalid"),
        (PATCHED, "1018 user [decoded,read,credited] insn=-4 width=8"),
        (PATCHED, "1010 user [decoded,read,credited] insn=-4 width=8"),
        (MODULE, "1018 user [decoded,read,credited] insn=-4 width=8"),
    ])
    .unwrap();
    assert_eq!((result.patched, result.outside), (2, 1));
    assert_eq!((result.tally.decoded, result.tally.wrong), (0, 1));
}

#[test]
fn a_kernel_that_was_moved_is_an_error() {
    let error = check(&[(LOAD + (1 << 40), "0 invalid")]).err().unwrap();
    assert!(error.to_string().contains("nokaslr"));
}
