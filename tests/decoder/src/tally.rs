// SPDX-License-Identifier: GPL-2.0

//! Counts how the decoder's answers compare with the truth.

use crate::{
    abstractions::access::Access,
    cpu::{decode, Cpu},
    reference::{self, Truth},
};
use iced_x86::{Code, Instruction};
use serde_json::{json, Value};
use std::collections::BTreeMap;

#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) instructions: usize,
    pub(crate) decoded: usize,
    /// The accesses that got no address.
    pub(crate) missed: BTreeMap<Code, usize>,
    pub(crate) wrong: usize,
    /// The first wrong answer for each kind of instruction.
    pub(crate) examples: BTreeMap<Code, String>,
}

impl Tally {
    /// Runs the decoder on the instruction that `code` starts with. Returns iced-x86's reading.
    pub(crate) fn check(&mut self, code: &[u8], mut cpu: Cpu) -> Instruction {
        let instruction = reference::parse(code, cpu.ip);
        // With an offset inside the first word, iced-x86 is right. bit_tests.rs has the others.
        if let Some(register) = reference::bit_offset_register(&instruction) {
            cpu.general[reference::number(register)] %= 16;
        }
        let truth = reference::judge(&instruction, &cpu);
        self.record(code, &instruction, truth, decode(code, &cpu));
        instruction
    }

    pub(crate) fn record(
        &mut self,
        code: &[u8],
        instruction: &Instruction,
        truth: Truth,
        answer: Option<Access>,
    ) {
        self.instructions += 1;
        match answer {
            None if truth == Truth::Nothing => {}
            None => *self.missed.entry(instruction.code()).or_default() += 1,
            Some(access) if truth == Truth::Is(access) => self.decoded += 1,
            Some(access) => {
                self.wrong += 1;
                let code = &code[..code.len().min(15)];
                self.examples
                    .entry(instruction.code())
                    .or_insert_with(|| format!("{code:02x?}: {access:x?}, but {truth:x?}"));
            }
        }
    }

    pub(crate) fn to_json(&self) -> Value {
        fn by_name<T>(map: &BTreeMap<Code, T>) -> BTreeMap<String, &T> {
            map.iter().map(|(k, v)| (format!("{k:?}"), v)).collect()
        }
        json!({
            "instructions": self.instructions,
            "accesses": self.decoded + self.missed.values().sum::<usize>(),
            "decoded": self.decoded,
            "missed": by_name(&self.missed),
            "wrong": self.wrong,
            "examples": by_name(&self.examples),
        })
    }
}
