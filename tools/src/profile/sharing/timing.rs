// SPDX-License-Identifier: GPL-2.0

//! Tells a line that bounces between CPUs from one that they have in turns.
//!
//! The samples of a line are played through a model of the caches, in their order and then in a
//! shuffled one. If CPUs really use it at once, the order makes no difference.

use super::{presence::Timetable, trace::Named};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;

/// The real order must have this part of the misses of a shuffled one. Bursts make it less than 1.
const LEAST_MIXING: f64 = 0.4;
/// And this part of its misses must be between two tasks that ran at once.
const LEAST_CREDIBLE: f64 = 0.25;
/// Fewer misses than this prove nothing, and nor does their lack.
pub const LEAST_MISSES: u64 = 4;
/// A line that fails as a whole may be shared for a while, in stretches of so many samples.
const STRETCH: usize = 64;

#[derive(Clone, Copy, Default)]
pub(super) struct Timing {
    /// How often a CPU came back to the line, and had lost it to another.
    misses: u64,
    /// How often that happens in a shuffled order.
    by_chance: u64,
    /// The misses in which it was lost to another task, which ran at the same time.
    pub bounces: u64,
    /// The bounces in which both tasks are known.
    pub between_known_tasks: u64,
}

impl Timing {
    /// `accesses` are in the order of their times.
    fn of(accesses: &[&Named], timetable: &Timetable) -> Self {
        let mut timing = Self::default();
        play(accesses.iter().copied(), |one, cause| {
            let were_busy = [(one, cause), (cause, one)]
                .map(|(here, there)| timetable.was_busy(there.cpu, here.time));
            let are_known = one.task != 0 && cause.task != 0;
            let is_bounce = match (one.task, cause.task) {
                // They may be one task, so only CPUs that are busy together show that they are two.
                (0, 0) => were_busy == [true; 2],
                // The hardware's word counts where its samples are too sparse to show who was busy.
                (own, other) => {
                    own != other && (were_busy != [false; 2] || one.is_transfer == Some(true))
                }
            };
            timing.misses += 1;
            timing.bounces += u64::from(is_bounce);
            timing.between_known_tasks += u64::from(is_bounce && are_known);
        });
        // A sample and what it implies stay together.
        let mut shuffled = accesses.to_vec();
        shuffled.sort_by_cached_key(|one| scrambled((one.time, one.cpu)));
        play(shuffled.into_iter(), |_, _| timing.by_chance += 1);
        timing
    }

    pub fn add(&mut self, other: Self) {
        self.misses += other.misses;
        self.by_chance += other.by_chance;
        self.bounces += other.bounces;
        self.between_known_tasks += other.between_known_tasks;
    }

    pub fn shows_sharing(self) -> bool {
        self.bounces >= LEAST_MISSES && !self.shows_turns()
    }

    pub fn shows_turns(self) -> bool {
        let falls_short = |part: u64, least: f64, whole: u64| {
            whole >= LEAST_MISSES && (part as f64) < least * whole as f64
        };
        falls_short(self.misses, LEAST_MIXING, self.by_chance)
            || falls_short(self.bounces, LEAST_CREDIBLE, self.misses)
    }
}

/// Leaves out the samples from times at which the CPUs took turns, and measures the rest.
pub(super) fn without_turns(accesses: &mut Vec<&Named>, timetable: &Timetable) -> Timing {
    let whole = Timing::of(accesses, timetable);
    if !whole.shows_turns() {
        return whole;
    }
    let (mut kept, mut of_kept) = (Vec::new(), Timing::default());
    for stretch in accesses.chunks(STRETCH) {
        let timing = Timing::of(stretch, timetable);
        // Among many stretches, some look mixed by chance.
        if timing.shows_sharing() && timing.misses >= 3 * timing.by_chance / 4 {
            kept.extend(stretch);
            of_kept.add(timing);
        }
    }
    *accesses = kept;
    of_kept
}

/// Calls `on_miss` with each access that finds its line gone, and with the one that took it.
///
/// A CPU's first access is no miss, so a line that is handed on has none.
fn play<'a>(
    accesses: impl Iterator<Item = &'a Named>,
    mut on_miss: impl FnMut(&'a Named, &'a Named),
) {
    // For each CPU that has had the line, the step of its last access.
    let mut last_had: FxHashMap<u16, usize> = FxHashMap::default();
    let (mut last_write, mut previous): (Option<(usize, &Named)>, Option<&Named>) = (None, None);
    for (step, one) in accesses.enumerate() {
        if let Some(own) = last_had.insert(one.cpu, step) {
            let writer = last_write.filter(|&(at, _)| at > own);
            // To write, a CPU must also take the line back from those that have read it.
            let reader = previous.filter(|other| one.is_write && other.cpu != one.cpu);
            if let Some(cause) = writer.map(|(_, cause)| cause).or(reader) {
                on_miss(one, cause);
            }
        }
        if one.is_write {
            last_write = Some((step, one));
        }
        previous = Some(one);
    }
}

/// One round of the hash spreads neighbours too evenly to pass for chance.
fn scrambled(sample: (u64, u16)) -> u64 {
    let once = FxBuildHasher.hash_one(sample);
    FxBuildHasher.hash_one(once ^ (once >> 29))
}
