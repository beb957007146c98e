// SPDX-License-Identifier: GPL-2.0

//! Judges each cache line that more than one CPU used while one of them wrote to it.

use super::{
    namer::Namer as CodeNamer,
    tally::{AccessKey, Accesses, Code, Spot},
    Profile, Tally,
};
use crate::{answer::Answer, kernel::Kernel, types::Placement};
use rustc_hash::FxHashMap;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    rc::Rc,
    sync::Arc,
};

/// The size of a cache line, where nothing says otherwise.
pub const USUAL_LINE_SIZE: u64 = 64;
/// With less than this, an object that was freed and used again is as likely a cause.
const MIN_CONTENDED: u64 = 3;

/// Says how CPUs share a cache line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// They use different bytes of it.
    False,
    /// They use the same bytes.
    True,
}

/// Holds what one event saw of one CPU at one address.
#[derive(Clone)]
pub struct Use {
    /// The address, without its tag.
    pub address: u64,
    /// The CPU that made the accesses.
    pub cpu: u32,
    /// The place of its profile.
    pub event: usize,
    /// Its share of that profile.
    pub share: f64,
    /// What the address is.
    pub answer: Rc<Answer>,
    /// If the samples do not say how wide the access was, those of the field.
    bytes: Range<u64>,
    /// The samples.
    pub accesses: Accesses,
    /// The function that has the most of them.
    pub function: Arc<str>,
}

/// Describes a cache line that is shared.
pub struct Finding {
    /// How it is shared.
    pub verdict: Verdict,
    /// Its address.
    pub line: u64,
    /// The samples of one event that may have had to wait for the line.
    pub contended: u64,
    /// What those are of their profile. It is the rank.
    pub share: f64,
    /// The uses that bear on the verdict, of every event.
    pub uses: Vec<Use>,
}

/// For each profile: false sharing first, since moving a field cures it, and then the worst first.
///
/// All events bear on a verdict, since PEBS has one for loads and another for stores.
pub(crate) fn find(
    tally: &Tally,
    profiles: &[Profile],
    kernel: &Kernel,
    line_size: u64,
) -> Vec<Vec<Finding>> {
    let mut all: Vec<_> = tally.accesses.iter().collect();
    all.sort_unstable_by_key(|(key, accesses)| {
        let place = (key.address, key.cpu, key.event);
        (place, Reverse(accesses.period), key.code, key.width)
    });
    let mut namer = Namer {
        kernel,
        profiles,
        of_events: (tally.events.iter())
            .map(|event| CodeNamer::new(kernel, event, false))
            .collect(),
        spots: FxHashMap::default(),
    };

    let mut findings: Vec<Vec<Finding>> = profiles.iter().map(|_| Vec::new()).collect();
    for line in all.chunk_by(|(a, _), (b, _)| a.address / line_size == b.address / line_size) {
        let first = line[0].0;
        if line.iter().any(|(key, _)| key.cpu != first.cpu)
            && line.iter().any(|(_, accesses)| accesses.writes != 0)
        {
            let start = first.address / line_size * line_size;
            for (event, finding) in judge(start, &namer.uses(line)) {
                findings[event].push(finding);
            }
        }
    }
    for of_event in &mut findings {
        of_event.sort_by(|a, b| a.verdict.cmp(&b.verdict).then(b.share.total_cmp(&a.share)));
    }
    findings
}

type Named = (Rc<Answer>, Option<Placement>);

struct Namer<'a> {
    kernel: &'a Kernel,
    profiles: &'a [Profile],
    of_events: Vec<CodeNamer<'a>>,
    spots: FxHashMap<(usize, Spot, Code), Named>,
}

impl Namer<'_> {
    fn uses(&mut self, line: &[(&AccessKey, &Accesses)]) -> Vec<Use> {
        let mut uses: Vec<Use> = Vec::new();
        for &(key, accesses) in line {
            let mut profiles = self.profiles.iter().enumerate();
            let Some((event, profile)) = profiles.find(|(_, one)| one.subject.index == key.event)
            else {
                continue;
            };
            let share = profile.totals.all.share_for(accesses.period);
            let namer = &mut self.of_events[key.event];
            let (answer, placement) = self
                .spots
                .entry((key.event, key.spot, key.code))
                .or_insert_with(|| {
                    let target = self.kernel.target(key.spot.address, &key.spot.records);
                    let naming = namer.naming(&key.spot, &target, &key.code);
                    let (mut answer, placement) = namer.describe(&target, &naming);
                    // How the type was found does not make one field two.
                    (answer.origin, answer.bulk) = (None, false);
                    (Rc::new(answer), placement)
                });
            let around = placement.as_ref().and_then(|place| {
                let extent = place.extent()?;
                let after = extent.end.saturating_sub(place.offset);
                Some((place.offset - extent.start, after))
            });
            let (before, after) = match key.width {
                0 => around.unwrap_or((0, 1)),
                width => (0, width.into()),
            };
            let bytes = key.address.saturating_sub(before)..key.address.saturating_add(after);
            let mut here = uses.iter_mut().rev().take_while(|seen| {
                (seen.address, seen.cpu, seen.event) == (key.address, key.cpu, event)
            });
            if let Some(seen) = here.find(|seen| seen.answer == *answer) {
                seen.accesses.add(accesses);
                seen.share += share;
                seen.bytes = seen.bytes.start.min(bytes.start)..seen.bytes.end.max(bytes.end);
                continue;
            }
            uses.push(Use {
                address: key.address,
                cpu: key.cpu,
                event,
                share,
                answer: answer.clone(),
                bytes,
                accesses: *accesses,
                function: namer.function_at(key.code.ip),
            });
        }
        uses
    }
}

/// Each finding comes with the event whose samples it counts.
fn judge(line: u64, uses: &[Use]) -> Vec<(usize, Finding)> {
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

    let (truly, mut victims): (Vec<&Use>, Vec<&Use>) = uses
        .iter()
        .partition(|a| uses.iter().any(|b| overlap(a, b) && conflict(a, b)));
    victims.retain(|a| uses.iter().any(|b| conflict(a, b)));
    let is_party = |a: &Use, victim: &Use| std::ptr::eq(a, victim) || conflict(a, victim);
    let mut falsely: Vec<&Use> = uses.iter().collect();
    falsely.retain(|a| victims.iter().any(|victim| is_party(a, victim)));

    let mut findings = Vec::new();
    for (verdict, uses, victims) in [
        (Verdict::False, &falsely, &victims),
        (Verdict::True, &truly, &truly),
    ] {
        let keeper = busiest_cpu(uses);
        let events: BTreeSet<_> = uses.iter().map(|one| one.event).collect();
        for event in events {
            let waited = sum(event, uses.iter().filter(|one| Some(one.cpu) != keeper));
            // One stray read beside a busy counter is no more false sharing than one sample's worth.
            let suffered = sum(event, victims.iter());
            let (contended, share) = (waited.0.min(suffered.0), waited.1.min(suffered.1));
            if contended >= MIN_CONTENDED {
                let finding = Finding {
                    verdict,
                    line,
                    contended,
                    share,
                    uses: uses.iter().copied().cloned().collect(),
                };
                findings.push((event, finding));
            }
        }
    }
    findings
}

/// The one with the largest share of any event, which could have kept the line.
fn busiest_cpu(uses: &[&Use]) -> Option<u32> {
    let mut shares: BTreeMap<(u32, usize), f64> = BTreeMap::new();
    for one in uses {
        *shares.entry((one.cpu, one.event)).or_default() += one.share;
    }
    let ((cpu, _), _) = shares.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    Some(cpu)
}

/// The samples and the share of the uses that `event` saw.
fn sum<'a>(event: usize, uses: impl Iterator<Item = &'a &'a Use>) -> (u64, f64) {
    let seen = uses.filter(|one| one.event == event);
    seen.fold((0, 0.0), |(samples, share), one| {
        (samples + one.accesses.samples, share + one.share)
    })
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};

    /// By a task of that CPU's own, from time 0 to 100.
    fn by(cpu: u32, bytes: Range<u64>, reads: u64, writes: u64) -> Use {
        let accesses = Accesses {
            samples: reads + writes,
            period: reads + writes,
            reads,
            writes,
            first: 0,
            last: 100,
            task: Some(cpu + 1),
        };
        Use {
            address: bytes.start,
            cpu,
            event: 0,
            share: (reads + writes) as f64 / 1000.0,
            answer: Rc::default(),
            bytes,
            accesses,
            function: "".into(),
        }
    }

    fn verdicts(uses: &[Use]) -> Vec<(Verdict, u64)> {
        judge(0, uses)
            .iter()
            .map(|(_, finding)| (finding.verdict, finding.contended))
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
