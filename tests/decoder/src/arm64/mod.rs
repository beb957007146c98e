// SPDX-License-Identifier: GPL-2.0

//! Compares the arm64 decoder with what LLVM's disassembler prints.

#[path = "../../../../src/decode/arm64/mod.rs"]
mod decode;

mod assembly;
mod cpu;
pub(crate) mod image;
mod llvm;
mod reference;
pub(crate) mod samples;
pub(crate) mod text;

#[cfg(test)]
mod encoding_tests;
#[cfg(test)]
mod rule_tests;
#[cfg(test)]
mod sample_tests;

use crate::abstractions::access::Access;
use cpu::Cpu;
use llvm::Listing;

/// By mnemonic.
type Tally = crate::tally::Tally<String>;

impl Tally {
    fn check(&mut self, listing: &Listing, word: u32, cpu: &Cpu, answer: Option<Access>) {
        let assembly = listing.get(word);
        let truth = reference::judge(&assembly, cpu);
        self.record(assembly.mnemonic.into(), &word.to_le_bytes(), truth, answer);
    }
}
