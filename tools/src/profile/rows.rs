// SPDX-License-Identifier: GPL-2.0

//! The samples by what they touched, with names: the rows that every view is made from.

use super::{
    tally::{Spot, IN_A_GUEST, IN_USER_SPACE},
    Counts, Objects, Rule, Tally,
};
use crate::{
    abi::{event_name::means, Flags, Kind, Type},
    answer::{Answer, Category},
    kernel::Kernel,
    types::Placement,
};
use rustc_hash::FxHashMap;
use std::{cmp::Reverse, rc::Rc};

/// The function that was running, and then its callers if those are kept.
///
/// As in perf, code that has no symbol goes by `[user]`, `[guest]` or `[unknown]`.
pub type Stack = Vec<Rc<str>>;

/// Holds the samples that have one answer.
#[derive(Default)]
pub struct Row {
    /// The type of the objects and the place in it, if that is known.
    pub placement: Option<Placement>,
    /// All its samples.
    pub counts: Counts,
    /// The same samples, by the code that made the accesses.
    pub stacks: FxHashMap<Stack, Counts>,
    /// The same by object, which takes [`Detail::objects`](super::Detail::objects).
    pub objects: Objects,
}

/// Adds up all the samples of a profile.
#[derive(Default)]
pub struct Totals {
    /// What the shares are of: everything but idle time.
    pub all: Counts,
    /// The samples of CPUs that had nothing to do.
    pub idle: Counts,
    /// How many have no address, and no known reason for that.
    pub no_address: u64,
    /// How many have a coarser answer, because their memory was changing hands.
    pub raced: u64,
    /// How many samples were dropped, of all the events together.
    pub lost: u64,
    /// How often the kernel paused sampling, of all the events together.
    pub throttled: u64,
}

impl Totals {
    /// Counts the samples, idle or not.
    pub fn samples(&self) -> u64 {
        self.all.samples + self.idle.samples
    }
}

/// Says which event a profile is of, and how that was sampled.
#[derive(Clone, Default)]
pub struct Subject {
    /// What its samples have as their `event`.
    pub(crate) index: usize,
    /// The name of the event, as perf spells it.
    pub event: String,
    /// The name of the set of events, if it is the only one in that set.
    pub set_name: Option<String>,
    /// Whether the addresses come from decoding instructions.
    pub is_decoded: bool,
    /// The tracepoint that the samples came through, unless that is all that is known of them.
    pub through: Option<&'static str>,
    /// Whether each sample has to count as one.
    pub lacks_periods: bool,
}

impl Subject {
    /// Says whether the periods are nanoseconds.
    pub fn is_clock(&self) -> bool {
        means("cpu-clock", &self.event) || means("task-clock", &self.event)
    }
}

/// Holds the samples of one event, with a row for each answer.
#[derive(Default)]
pub struct Profile {
    /// The event.
    pub subject: Subject,
    /// Whether other events were sampled with it.
    pub is_one_of_several: bool,
    /// Which instruction was decoded, if any was.
    pub rule: Option<Rule>,
    /// The sums over all rows.
    pub totals: Totals,
    /// The share of the time that the sampled CPUs were idle, by the kernel's own account.
    pub idle_time: Option<f64>,
    /// If there are any, only the samples in these functions, or in what they call, are taken.
    pub functions: Vec<String>,
    pub(super) rows: FxHashMap<Answer, Row>,
}

impl Profile {
    /// Makes an empty profile for each of the events that are sampled together.
    pub fn of_each(subjects: &[Subject]) -> Vec<Self> {
        let empty = |subject: &Subject| Self {
            subject: subject.clone(),
            is_one_of_several: subjects.len() > 1,
            ..Self::default()
        };
        subjects.iter().map(empty).collect()
    }

    /// Names the samples that `tally` has of its event, and adds them.
    pub fn add(&mut self, tally: &Tally, kernel: &Kernel) {
        self.totals.lost += tally.lost;
        self.totals.throttled += tally.throttled;
        let Some(event) = tally.events.get(self.subject.index) else {
            return;
        };
        self.rule = self.rule.or(event.rule);

        let mut names = FunctionNames::new(kernel);
        let mut chains: Vec<Stack> = vec![Vec::new(); event.chains.len() + 1];
        for (callers, &index) in &event.chains {
            chains[index] = callers.named(|address| names.at(address));
        }
        let is_wanted = |name: &Rc<str>| self.functions.iter().any(|one| is_called(name, one));

        for (spot, seen) in &event.spots {
            let mut stacks = Vec::new();
            for (&(ip, chain), counts) in &seen.by_code {
                let stack = [&[names.at(ip)], &chains[chain][..]].concat();
                if self.functions.is_empty() || stack.iter().any(is_wanted) {
                    stacks.push((stack, counts));
                }
            }
            if stacks.is_empty() {
                continue;
            }
            let (answer, placement) = describe(spot, kernel);
            let samples: u64 = stacks.iter().map(|(_, counts)| counts.samples).sum();
            self.totals.no_address += samples * u64::from(answer.category() == Category::NoAddress);
            self.totals.raced += samples * u64::from(answer.flags.contains(Flags::RACED));

            let total = match answer.category() == Category::Idle {
                true => &mut self.totals.idle,
                false => &mut self.totals.all,
            };
            let row = self.rows.entry(answer).or_default();
            row.placement = placement;
            row.objects.add(&seen.objects);
            for (stack, counts) in stacks {
                total.add(counts);
                row.counts.add(counts);
                row.stacks.entry(stack).or_default().add(counts);
            }
        }
    }

    /// Lists the rows, the hottest first. Idle time is not among them.
    pub fn rows(&self) -> Vec<(&Answer, &Row)> {
        self.rows_of(|category| category != Category::Idle)
    }

    /// Lists the rows of the categories that are wanted, the hottest first.
    pub fn rows_of(&self, is_wanted: impl Fn(Category) -> bool) -> Vec<(&Answer, &Row)> {
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.retain(|(answer, _)| is_wanted(answer.category()));
        // A type that is not known has a name to go by too.
        rows.sort_unstable_by_key(|&(answer, row)| {
            (
                Reverse(row.counts.period),
                Type::name_of(answer.address_type),
                answer,
            )
        });
        rows
    }
}

/// The answer for every address of a spot.
pub(super) fn describe(spot: &Spot, kernel: &Kernel) -> (Answer, Option<Placement>) {
    let (mut answer, placement) = kernel.explain(spot.address, &spot.records);
    if placement.is_none() && kernel.is_doubtful(&answer) {
        answer.symbol = None;
    }
    // An offset in a section or in some block of pages would tell nobody anything.
    let is_object = matches!(
        answer.kind,
        Some(Kind::Object | Kind::Kfence | Kind::Vmemmap)
    );
    if !is_object && answer.symbol.is_none() && placement.is_none() {
        (answer.offset, answer.size) = (None, None);
    }
    (answer, placement)
}

/// With or without the module, and the suffix of a compiler's copy, as in `fput.part.0`.
fn is_called(name: &str, wanted: &str) -> bool {
    let rest = name.strip_prefix(wanted.trim().trim_end_matches("()"));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', ' ']))
}

pub(super) struct FunctionNames<'a> {
    kernel: &'a Kernel,
    by_address: FxHashMap<u64, Rc<str>>,
}

impl<'a> FunctionNames<'a> {
    pub fn new(kernel: &'a Kernel) -> Self {
        Self {
            kernel,
            by_address: FxHashMap::default(),
        }
    }

    pub fn at(&mut self, ip: u64) -> Rc<str> {
        let name = || match ip {
            IN_USER_SPACE => "[user]".into(),
            IN_A_GUEST => "[guest]".into(),
            _ => self
                .kernel
                .function_at(ip)
                .map_or("[unknown]".into(), Rc::from),
        };
        self.by_address.entry(ip).or_insert_with(name).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_that_are_equally_hot_go_by_names_and_not_by_numbers() {
        let expected = [
            (Some(Type::Slab), None, Flags::empty()),
            (Some(Type::Slab), Some(Kind::Kfence), Flags::empty()),
            (Some(Type::Slab), Some(Kind::Object), Flags::MERGED),
            (Some(Type::Slab), Some(Kind::Object), Flags::RACED),
            (Some(Type::Text), None, Flags::empty()),
            (None, None, Flags::empty()),
            (Some(Type::User), None, Flags::empty()),
        ];
        let mut profile = Profile::default();
        for (address_type, kind, flags) in expected {
            let answer = Answer {
                address_type,
                kind,
                flags,
                ..Answer::default()
            };
            profile.rows.insert(answer, Row::default());
        }
        let rows = profile.rows().into_iter();
        let order = rows.map(|(answer, _)| (answer.address_type, answer.kind, answer.flags));
        assert_eq!(order.collect::<Vec<_>>(), expected);
    }
}
