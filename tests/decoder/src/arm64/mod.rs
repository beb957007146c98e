// SPDX-License-Identifier: GPL-2.0

//! Compares the arm64 decoder with what LLVM's disassembler prints.

#[path = "../../../../src/decode/arm64/mod.rs"]
mod decode;

mod after;
mod assembly;
mod cpu;
pub(crate) mod flow;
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

use crate::abstractions::code::access::Access;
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

    /// Checks all that the decoder says of a word.
    fn check_all(&mut self, listing: &Listing, word: u32, cpu: &Cpu) {
        self.check(listing, word, cpu, cpu.decode(word));
        let assembly = listing.get(word);
        let checks = [
            flow::check(word, &assembly, cpu),
            after::check(word, &assembly, cpu),
        ];
        for error in checks.into_iter().filter_map(Result::err) {
            self.fail(
                assembly.mnemonic.into(),
                &word.to_le_bytes(),
                error.to_string(),
            );
        }
    }
}
