// SPDX-License-Identifier: GPL-2.0

//! Whatever the word, the decoder gives the access that LLVM's text has, and no other.

use super::{after, cpu::Cpu, flow, llvm::Listing, reference};
use fastrand::Rng;

/// What the manual promises. To LLVM the rest is then invalid, and so must have no address.
const COVERED_EXTENSIONS: &str = "+v8.8a,+mte,+mops";

/// Returns how many of the words have an address.
fn expect_agreement(words: &[u32], rng: &mut Rng) -> usize {
    let listing = Listing::new(words, COVERED_EXTENSIONS).unwrap();
    let mut decoded = 0;
    for &word in words {
        let (assembly, cpu) = (listing.get(word), Cpu::random(rng));
        let wanted = reference::judge(&assembly, &cpu).best_answer();
        assert_eq!(cpu.decode(word), wanted, "{word:08x}: {assembly:?}");
        for check in [after::check, flow::check] {
            if let Err(error) = check(word, &assembly, &cpu) {
                panic!("{word:08x}: {assembly:?}: {error}");
            }
        }
        decoded += usize::from(wanted.is_some());
    }
    decoded
}

/// Every value of the bits of `mask`.
fn combinations(mask: u32) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(mask), move |bits| Some(bits.checked_sub(1)? & mask))
}

/// Bit 27 is set in a load or a store, and bit 25 is clear.
fn as_load_or_store(word: u32) -> u32 {
    (word | (1 << 27)) & !(1 << 25)
}

#[test]
fn every_opcode_of_the_loads_and_stores_agrees() {
    let mut rng = Rng::with_seed(2);
    let mut words = Vec::new();
    for opcode in combinations(0xf5e0_fc00).map(as_load_or_store) {
        // Many encodings need this register's field to be all zeros or all ones.
        for rs in [0, 31, rng.u32(1..31)] {
            words.push(opcode | (rs << 16) | rng.u32(..1 << 10));
        }
    }
    assert!(expect_agreement(&words, &mut rng) > words.len() / 3);
}

#[test]
fn register_31_and_registers_with_two_roles_agree() {
    let mut rng = Rng::with_seed(3);
    let mut words = Vec::new();
    for opcode in combinations(0xf5e0_8000).map(as_load_or_store) {
        for _ in 0..64 {
            let registers = [0, 5, 10, 16].map(|field| [0, 1, 2, 31][rng.usize(..4)] << field);
            words.push(opcode | registers.iter().sum::<u32>());
        }
    }
    assert!(expect_agreement(&words, &mut rng) > words.len() / 3);
}

#[test]
fn of_the_system_instructions_only_those_for_a_virtual_address_have_one() {
    const SYS: u32 = 0xd508_0000;
    const DC_ZVA: u32 = 0xd50b_7420;

    let mut rng = Rng::with_seed(4);
    let operations = combinations(0x0007_ffe0).map(|operation| SYS | operation | rng.u32(..32));
    let operations: Vec<_> = operations.collect();
    assert_eq!(expect_agreement(&operations, &mut rng), 20);

    let neighbours = combinations(0xfff8_0000).map(|bits| DC_ZVA ^ bits);
    let registers = (0..32).map(|register| DC_ZVA | register);
    let words: Vec<_> = neighbours.chain(registers).collect();
    assert!(expect_agreement(&words, &mut rng) > 32);
}

#[test]
fn random_words_agree() {
    let mut rng = Rng::with_seed(5);
    let pair = |_| [rng.u32(..), as_load_or_store(rng.u32(..))];
    let words: Vec<_> = (0..50_000).flat_map(pair).collect();
    assert!(expect_agreement(&words, &mut rng) > words.len() / 5);
}
