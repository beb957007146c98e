// SPDX-License-Identifier: GPL-2.0

//! Checks recorded samples against their registers and the `vmlinux` of a boot with `nokaslr`.
//!
//! The file does not say which alternatives the kernel applied. Where that matters, a sample can be
//! shown to be wrong, but never to be right. An access before a join counts as missed.

use super::{
    after,
    assembly::Assembly,
    cpu::Cpu,
    llvm::{Listing, ALL_EXTENSIONS},
    reference::judge,
    text::Text,
    Tally,
};
use crate::{abstractions::code::access::Credit, script::Line, tally::Truth};
use anyhow::{ensure, Context, Result};
use serde_json::{json, Value};
use std::io::BufRead;

#[derive(Default)]
pub(crate) struct Comparison {
    pub(crate) tally: Tally,
    /// Samples that fit one of several instructions that differ in their access.
    pub(crate) patched: usize,
    /// Samples in modules and in generated code.
    pub(crate) outside: usize,
}

impl Comparison {
    pub(crate) fn to_json(&self) -> Value {
        let mut json = self.tally.to_json();
        json["not_compared"] = json!({ "patched": self.patched, "outside": self.outside });
        json
    }
}

pub(crate) fn compare(script: impl BufRead, text: &Text) -> Result<Comparison> {
    let mut samples = Vec::new();
    for line in script.lines() {
        let line = line?;
        let advice = || format!("record with --sample-cpu and --intr-regs: cannot read {line}");
        samples.push(parse(&line).with_context(advice)?);
    }
    samples.retain(|(cpu, credit)| {
        cpu.pc >> 63 == 1 && !matches!(credit, Credit::Idle | Credit::HeldBack)
    });
    let words = samples
        .iter()
        .flat_map(|(cpu, credit)| text.candidates(suspect(cpu, *credit)));
    let listing = Listing::new(&words.collect::<Vec<_>>(), ALL_EXTENSIONS)?;

    let mut result = Comparison::default();
    for (cpu, credit) in samples {
        let answer = match credit {
            Credit::Access(access, _) | Credit::Lost(access, _) => Some(access),
            _ => None,
        };
        let words = text.candidates(suspect(&cpu, credit));
        let truths: Vec<_> = words
            .iter()
            .map(|&word| truth(&listing.get(word), &cpu, credit))
            .collect();
        let differ = truths.iter().any(|&truth| truth != truths[0]);
        let fits_one = truths.iter().any(|truth| truth.best_answer() == answer);
        match words.first() {
            None => result.outside += 1,
            Some(_) if differ && fits_one => result.patched += 1,
            Some(&word) => {
                let mnemonic = listing.get(word).mnemonic.into();
                result
                    .tally
                    .record(mnemonic, &word.to_le_bytes(), truths[0], answer);
            }
        }
    }
    ensure!(
        result.tally.instructions > 0,
        "no sample is in the text of vmlinux: record a kernel that was booted with nokaslr"
    );
    Ok(result)
}

/// The credited instruction, or else the one that falls through to the sample.
fn suspect(cpu: &Cpu, credit: Credit) -> u64 {
    match credit {
        Credit::Access(_, address) | Credit::Lost(_, address) => address,
        _ => cpu.pc - 4,
    }
}

fn truth(assembly: &Assembly, cpu: &Cpu, credit: Credit) -> Truth {
    match (cpu.pc.wrapping_sub(suspect(cpu, credit)), credit) {
        (0, _) if assembly.starts_with_any(&["cpy", "set"]) => judge(assembly, cpu),
        (4, Credit::Access(answer, _) | Credit::Lost(answer, _)) => {
            after::judge(assembly, cpu, answer.address)
        }
        (4, _) => after::judge(assembly, cpu, 0),
        _ => Truth::Nothing,
    }
}

fn parse(line: &str) -> Option<(Cpu, Credit)> {
    let line = Line::parse(line)?;
    let mut cpu = Cpu {
        pc: line.register("pc")?,
        sp: line.register("sp")?,
        ..Cpu::default()
    };
    let names = (0..30).map(|n| format!("x{n}")).chain(["lr".into()]);
    for (slot, name) in cpu.x.iter_mut().zip(names) {
        *slot = line.register(&name)?;
    }
    let credit = line.credit(cpu.pc);
    Some((cpu, credit))
}
