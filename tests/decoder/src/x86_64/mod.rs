// SPDX-License-Identifier: GPL-2.0

//! Compares the x86-64 decoder with iced-x86.

#[path = "../../../../src/decode/x86_64/mod.rs"]
mod decode;

mod after;
mod cpu;
mod exchange;
pub(crate) mod flow;
pub(crate) mod image;
mod reference;
pub(crate) mod samples;
pub(crate) mod steps;

#[cfg(test)]
#[expect(unsafe_code)]
mod bit_tests;
#[cfg(test)]
mod encoding_tests;
#[cfg(test)]
mod patching_tests;
#[cfg(test)]
mod rule_tests;

use crate::stopped::Cpu;
use iced_x86::{Code, Instruction};

type Tally = crate::tally::Tally<Code>;

impl Tally {
    /// Runs the decoder on the instruction that `code` starts with. Returns iced-x86's reading.
    fn check(&mut self, code: &[u8], mut cpu: Cpu) -> Instruction {
        let instruction = reference::parse(code, cpu.ip);
        // With an offset inside the first word, iced-x86 is right. bit_tests.rs has the others.
        if let Some(register) = reference::bit_offset_register(&instruction) {
            cpu.general[reference::number(register)] %= 16;
        }
        let truth = reference::judge(&instruction, &cpu);
        self.record(instruction.code(), code, truth, cpu::decode(code, &cpu));
        let checks = [
            flow::check(code, &instruction, &cpu),
            after::check(code, &instruction, &cpu),
        ];
        for error in checks.into_iter().filter_map(Result::err) {
            self.fail(instruction.code(), code, error.to_string());
        }
        instruction
    }
}
