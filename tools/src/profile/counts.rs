// SPDX-License-Identifier: GPL-2.0

//! What is counted for any group of samples.

use crate::{abi::sample::Sample, cpus::Cpus};
use rustc_hash::FxHashMap;
use std::{cmp::Reverse, iter::Sum};

/// For each row. Beyond it the coldest objects are lumped together.
const MAX_OBJECTS: usize = 512;

/// Adds up a figure that only some samples have.
#[derive(Clone, Copy, Default)]
pub struct Partial {
    /// The sum of the figure, with each sample as one.
    pub sum: u64,
    weighted: f64,
    period: f64,
}

impl Partial {
    #[inline]
    fn count(&mut self, value: Option<impl Into<u32>>, period: u64) {
        if let Some(value) = value.map(Into::into) {
            self.add(Self {
                sum: value.into(),
                weighted: f64::from(value) * period as f64,
                period: period as f64,
            });
        }
    }

    #[inline]
    fn add(&mut self, other: Self) {
        self.sum = self.sum.saturating_add(other.sum);
        self.weighted += other.weighted;
        self.period += other.period;
    }

    /// Returns the mean, weighed by the periods, if any sample had the figure.
    pub fn mean(self) -> Option<f64> {
        (self.period != 0.0).then(|| self.weighted / self.period)
    }
}

/// Adds up samples, all of one event since the periods of two have different units.
#[derive(Clone, Default)]
pub struct Counts {
    /// The number of samples.
    pub samples: u64,
    /// Those that read. An instruction that modifies memory both reads and writes.
    pub reads: u64,
    /// Those that write.
    pub writes: u64,
    /// The sum of the samples' periods, which every share and every order goes by.
    pub period: u64,
    /// The part of that sum that reads.
    pub read_period: u64,
    /// The part that writes.
    pub write_period: u64,
    /// The CPUs that made the accesses.
    pub cpus: Cpus,
    /// Whether an access came from another NUMA node than the memory's.
    pub remote: Partial,
    /// The cycles that an access took.
    pub latency: Partial,
    /// Whether the line came from another core's cache.
    pub transfers: Partial,
    /// Whether the PMU has shown that it sees transfers. Until then, a lack of them says nothing.
    pub has_snoop_result: bool,
    /// If the samples are waits for locks, the longest in nanoseconds.
    pub longest_wait: Option<u64>,
}

impl Counts {
    #[inline(always)]
    pub(crate) fn count(&mut self, sample: &Sample) {
        let (reads, writes) = (u64::from(sample.is_read), u64::from(sample.is_write));
        let period = sample.period;
        self.samples += 1;
        self.reads += reads;
        self.writes += writes;
        self.add_periods(period, reads * period, writes * period);
        if let Some(cpu) = sample.cpu {
            self.cpus.insert(cpu);
        }
        let nodes = sample.node.zip(sample.records.node());
        self.remote
            .count(nodes.map(|(from, to)| from != to), period);
        self.latency.count(sample.latency, period);
        self.transfers.count(sample.source.is_transfer(), period);
        self.has_snoop_result |= sample.source.has_snoop_result();
    }

    /// Adds other samples of the same event.
    pub fn add(&mut self, other: &Self) {
        self.samples = self.samples.saturating_add(other.samples);
        self.longest_wait = self.longest_wait.max(other.longest_wait);
        self.reads += other.reads;
        self.writes += other.writes;
        self.add_periods(other.period, other.read_period, other.write_period);
        self.cpus.add(&other.cpus);
        self.remote.add(other.remote);
        self.latency.add(other.latency);
        self.transfers.add(other.transfers);
        self.has_snoop_result |= other.has_snoop_result;
    }

    /// A damaged recording can have any period.
    #[inline]
    fn add_periods(&mut self, all: u64, read: u64, written: u64) {
        self.period = self.period.saturating_add(all);
        self.read_period = self.read_period.saturating_add(read);
        self.write_period = self.write_period.saturating_add(written);
    }

    /// Returns the mean of the periods.
    pub fn mean_period(&self) -> u64 {
        self.period / self.samples.max(1)
    }

    /// Returns the share, from 0 to 1, that these samples have of `whole`.
    pub fn share_of(&self, whole: &Self) -> f64 {
        whole.share_for(self.period)
    }

    /// Returns the share that so much period has of these samples.
    pub fn share_for(&self, period: u64) -> f64 {
        period as f64 / self.period.max(1) as f64
    }
}

impl<'a> Sum<&'a Counts> for Counts {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut all = Self::default();
        parts.for_each(|part| all.add(part));
        all
    }
}

/// Keeps the hottest objects of a row apart.
#[derive(Default)]
pub struct Objects {
    /// The samples of each. In a symbol, the address is that of the access.
    pub by_address: FxHashMap<u64, Counts>,
    /// The samples of the colder ones.
    pub others: Counts,
}

impl Objects {
    pub(crate) fn at(&mut self, address: u64) -> &mut Counts {
        if self.by_address.len() >= MAX_OBJECTS && !self.by_address.contains_key(&address) {
            let mut all: Vec<_> = self.by_address.drain().collect();
            all.sort_by_key(|(_, counts)| Reverse(counts.period));
            all.drain(MAX_OBJECTS / 2..)
                .for_each(|(_, counts)| self.others.add(&counts));
            self.by_address.extend(all);
        }
        self.by_address.entry(address).or_default()
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.others.add(&other.others);
        for (&address, counts) in &other.by_address {
            self.at(address).add(counts);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hot_object_outlasts_a_flood_of_cold_ones_and_no_sample_is_lost() {
        let mut objects = Objects::default();
        let of = |period| Sample {
            period,
            ..Sample::default()
        };
        objects.at(0).count(&of(100));
        for cold in 1..=10_000 {
            objects.at(cold).count(&of(1));
            objects.at(cold).count(&of(1));
        }
        assert!(objects.by_address.len() <= MAX_OBJECTS);
        assert_eq!(objects.by_address[&0].period, 100);
        let mut all = objects.others;
        objects.by_address.values().for_each(|one| all.add(one));
        assert_eq!((all.samples, all.period), (20_001, 20_100));
    }
}
