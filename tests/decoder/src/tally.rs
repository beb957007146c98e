// SPDX-License-Identifier: GPL-2.0

//! Counts how a decoder's answers compare with the truth.

use crate::abstractions::code::access::Access;
use serde_json::{json, Value};
use std::{collections::BTreeMap, fmt::Debug};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Truth {
    /// It touches no memory, or is invalid.
    Nothing,
    /// It depends on something that no sample has, so any address is wrong.
    Unknowable,
    Is(Access),
}

impl Truth {
    /// A width of 0 is not known, and so is not wrong.
    pub(crate) fn allows(self, answer: Access) -> bool {
        let Self::Is(truth) = self else {
            return false;
        };
        answer == truth || answer == Access { width: 0, ..truth }
    }

    /// The answer of a decoder that misses nothing that can be known.
    pub(crate) fn best_answer(self) -> Option<Access> {
        match self {
            Self::Is(access) => Some(access),
            Self::Nothing | Self::Unknowable => None,
        }
    }
}

/// `Kind` is what the disassembler calls an instruction.
#[derive(Default)]
pub(crate) struct Tally<Kind> {
    pub(crate) instructions: usize,
    pub(crate) decoded: usize,
    pub(crate) without_width: usize,
    /// The accesses that got no address.
    pub(crate) missed: BTreeMap<Kind, usize>,
    pub(crate) wrong: usize,
    /// The first wrong answer for each kind of instruction.
    pub(crate) examples: BTreeMap<Kind, String>,
}

impl<Kind: Debug + Ord> Tally<Kind> {
    pub(crate) fn record(&mut self, kind: Kind, code: &[u8], truth: Truth, answer: Option<Access>) {
        self.instructions += 1;
        match answer {
            None if truth == Truth::Nothing => {}
            None => *self.missed.entry(kind).or_default() += 1,
            Some(access) if truth.allows(access) => {
                self.decoded += 1;
                self.without_width += usize::from(access.width == 0);
            }
            Some(access) => self.fail(kind, code, format!("{access:x?}, but {truth:x?}")),
        }
    }

    pub(crate) fn fail(&mut self, kind: Kind, code: &[u8], why: String) {
        self.wrong += 1;
        let code = &code[..code.len().min(15)];
        let example = self.examples.entry(kind);
        example.or_insert_with(|| format!("{code:02x?}: {why}"));
    }

    pub(crate) fn to_json(&self) -> Value {
        fn by_name<T>(map: &BTreeMap<impl Debug, T>) -> BTreeMap<String, &T> {
            let name = |kind| format!("{kind:?}").replace('"', "");
            map.iter().map(|(k, v)| (name(k), v)).collect()
        }
        json!({
            "instructions": self.instructions,
            "accesses": self.decoded + self.missed.values().sum::<usize>(),
            "decoded": self.decoded,
            "without_width": self.without_width,
            "missed": by_name(&self.missed),
            "wrong": self.wrong,
            "examples": by_name(&self.examples),
        })
    }
}
