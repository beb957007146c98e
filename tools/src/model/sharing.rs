// SPDX-License-Identifier: GPL-2.0

//! Judges each cache line that more than one CPU used while one of them wrote to it.

use super::{
    profile::{describe, FunctionNames},
    tally::{AccessKey, Accesses, Spot},
    Tally,
};
use crate::{answer::Answer, kernel::Kernel, types::Placement};
use rustc_hash::FxHashMap;
use std::{cmp::Reverse, ops::Range, rc::Rc};

/// With less than this, an object that was freed and used again is as likely a cause.
const MIN_CONTENDED: u64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    False,
    True,
}

impl Verdict {
    pub fn word(self) -> &'static str {
        match self {
            Self::False => "false",
            Self::True => "true",
        }
    }
}

/// What one CPU did at one address.
#[derive(Clone)]
pub struct Use {
    pub address: u64,
    pub cpu: u32,
    pub answer: Rc<Answer>,
    /// A sample does not say how wide the access was. The field does, if it is known.
    bytes: Range<u64>,
    pub accesses: Accesses,
    /// The one with the most samples.
    pub function: Rc<str>,
}

pub struct Finding {
    pub verdict: Verdict,
    pub line: u64,
    /// The samples that may have had to wait for the line. It is the rank.
    pub contended: u64,
    pub uses: Vec<Use>,
}

/// False sharing first, since moving a field cures it, and then the worst first.
pub fn find(tally: &Tally, kernel: &Kernel, line_size: u64) -> Vec<Finding> {
    let mut all: Vec<_> = tally.accesses.iter().collect();
    all.sort_unstable_by_key(|(key, accesses)| {
        (key.address, key.cpu, Reverse(accesses.samples), key.ip)
    });
    let mut namer = Namer {
        kernel,
        functions: FunctionNames::new(kernel),
        spots: FxHashMap::default(),
    };

    let mut findings = Vec::new();
    for line in all.chunk_by(|(a, _), (b, _)| a.address / line_size == b.address / line_size) {
        let first = line[0].0;
        if line.iter().any(|(key, _)| key.cpu != first.cpu)
            && line.iter().any(|(_, accesses)| accesses.writes != 0)
        {
            findings.extend(judge(
                first.address / line_size * line_size,
                &namer.uses(line),
            ));
        }
    }
    findings.sort_by_key(|finding| (finding.verdict, Reverse(finding.contended)));
    findings
}

struct Namer<'a> {
    kernel: &'a Kernel,
    functions: FunctionNames<'a>,
    spots: FxHashMap<Spot, (Rc<Answer>, Option<Placement>)>,
}

impl Namer<'_> {
    fn uses(&mut self, line: &[(&AccessKey, &Accesses)]) -> Vec<Use> {
        let mut uses: Vec<Use> = Vec::new();
        for &(key, accesses) in line {
            let (answer, placement) = self.spots.entry(key.spot).or_insert_with(|| {
                let (answer, placement) = describe(&key.spot, self.kernel);
                (Rc::new(answer), placement)
            });
            let mut here = uses
                .iter_mut()
                .rev()
                .take_while(|seen| (seen.address, seen.cpu) == (key.address, key.cpu));
            if let Some(seen) = here.find(|seen| seen.answer == *answer) {
                seen.accesses.add(accesses);
                continue;
            }
            let around = placement.as_ref().and_then(|place| {
                let extent = place.extent()?;
                Some((
                    place.offset - extent.start,
                    extent.end.saturating_sub(place.offset),
                ))
            });
            let (before, after) = around.unwrap_or((0, 1));
            uses.push(Use {
                address: key.address,
                cpu: key.cpu,
                answer: answer.clone(),
                bytes: key.address.saturating_sub(before)..key.address.saturating_add(after),
                accesses: *accesses,
                function: self.functions.at(key.ip),
            });
        }
        uses
    }
}

fn judge(line: u64, uses: &[Use]) -> Vec<Finding> {
    let mut of_cpu: FxHashMap<u32, Accesses> = FxHashMap::default();
    for one in uses {
        of_cpu
            .entry(one.cpu)
            .and_modify(|all| all.add(&one.accesses))
            .or_insert(one.accesses);
    }
    // An object that was handed on, or that followed its task, was never in two caches at once.
    let conflict = |a: &Use, b: &Use| {
        let (x, y) = (&of_cpu[&a.cpu], &of_cpu[&b.cpu]);
        let is_one_task = x.task.is_some() && x.task == y.task;
        a.cpu != b.cpu
            && a.accesses.writes + b.accesses.writes != 0
            && x.first <= y.last
            && y.first <= x.last
            && !is_one_task
    };
    let overlap = |a: &Use, b: &Use| a.bytes.start < b.bytes.end && b.bytes.start < a.bytes.end;

    let (truly, rest): (Vec<&Use>, Vec<&Use>) = uses
        .iter()
        .partition(|a| uses.iter().any(|b| overlap(a, b) && conflict(a, b)));
    let victims: Vec<&Use> = rest
        .into_iter()
        .filter(|a| uses.iter().any(|b| conflict(a, b)))
        .collect();
    let falsely: Vec<&Use> = uses
        .iter()
        .filter(|a| {
            victims
                .iter()
                .any(|b| std::ptr::eq(*a, *b) || conflict(a, b))
        })
        .collect();

    // One stray read beside a busy counter is no more false sharing than one sample's worth.
    let suffered = victims.iter().map(|victim| victim.accesses.samples).sum();
    [
        (Verdict::False, contended(&falsely).min(suffered), falsely),
        (Verdict::True, contended(&truly), truly),
    ]
    .into_iter()
    .filter(|&(_, contended, _)| contended >= MIN_CONTENDED)
    .map(|(verdict, contended, uses)| Finding {
        verdict,
        line,
        contended,
        uses: uses.into_iter().cloned().collect(),
    })
    .collect()
}

/// The samples of all but the busiest CPU, which could have kept the line.
fn contended(uses: &[&Use]) -> u64 {
    let mut of_cpu: FxHashMap<u32, u64> = FxHashMap::default();
    uses.iter()
        .for_each(|one| *of_cpu.entry(one.cpu).or_default() += one.accesses.samples);
    of_cpu.values().sum::<u64>() - of_cpu.values().max().unwrap_or(&0)
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};

    /// By a task of that CPU's own, from time 0 to 100.
    fn by(cpu: u32, bytes: Range<u64>, reads: u64, writes: u64) -> Use {
        let accesses = Accesses {
            samples: reads + writes,
            reads,
            writes,
            first: 0,
            last: 100,
            task: Some(cpu + 1),
        };
        Use {
            address: bytes.start,
            cpu,
            answer: Rc::default(),
            bytes,
            accesses,
            function: "".into(),
        }
    }

    fn verdicts(uses: &[Use]) -> Vec<(Verdict, u64)> {
        judge(0, uses)
            .iter()
            .map(|finding| (finding.verdict, finding.contended))
            .collect()
    }

    #[test]
    fn other_bytes_are_false_sharing_and_the_same_bytes_true() {
        assert_eq!(
            verdicts(&[by(0, 0..8, 0, 90), by(1, 8..16, 40, 0)]),
            [(False, 40)]
        );
        assert_eq!(
            verdicts(&[by(0, 0..8, 0, 90), by(1, 4..8, 40, 0)]),
            [(True, 40)]
        );
    }

    #[test]
    fn a_reader_beside_a_shared_counter_counts_for_its_own_samples() {
        let with_reads = |reads| {
            [
                by(0, 0..8, 0, 90),
                by(1, 0..8, 0, 80),
                by(1, 8..16, reads, 0),
            ]
        };
        assert_eq!(verdicts(&with_reads(1)), [(True, 80)]);
        assert_eq!(verdicts(&with_reads(30)), [(False, 30), (True, 80)]);
    }

    #[test]
    fn readers_alone_and_one_cpu_alone_share_nothing() {
        assert_eq!(verdicts(&[by(0, 0..8, 90, 0), by(1, 8..16, 40, 0)]), []);
        assert_eq!(verdicts(&[by(0, 0..8, 0, 90), by(0, 8..16, 40, 0)]), []);
    }

    #[test]
    fn an_object_that_moves_is_not_shared() {
        let (mut later, mut same_task) = (by(1, 8..16, 0, 40), by(1, 8..16, 0, 40));
        (later.accesses.first, later.accesses.last) = (101, 200);
        same_task.accesses.task = Some(1);
        assert_eq!(verdicts(&[by(0, 0..8, 0, 90), later]), []);
        assert_eq!(verdicts(&[by(0, 0..8, 0, 90), same_task]), []);
    }
}
