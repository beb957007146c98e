// SPDX-License-Identifier: GPL-2.0

//! What is counted for any group of samples.

use crate::{cpus::Cpus, sample::Sample};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// For each row. Beyond it the coldest objects are lumped together.
const MAX_OBJECTS: usize = 512;

/// A sum over those samples that can contribute to it.
#[derive(Clone, Copy, Default)]
pub struct Partial {
    pub sum: u64,
    pub samples: u64,
}

impl Partial {
    #[inline]
    fn count(&mut self, value: Option<impl Into<u64>>) {
        self.add(Self {
            samples: value.is_some().into(),
            sum: value.map_or(0, Into::into),
        });
    }

    #[inline]
    fn add(&mut self, other: Self) {
        self.sum = self.sum.saturating_add(other.sum);
        self.samples += other.samples;
    }

    pub fn mean(self) -> Option<f64> {
        (self.samples != 0).then(|| self.sum as f64 / self.samples as f64)
    }
}

#[derive(Clone, Default)]
pub struct Counts {
    pub samples: u64,
    /// An instruction that modifies memory counts as both.
    pub reads: u64,
    pub writes: u64,
    pub cpus: Cpus,
    /// From a CPU on another node than the memory.
    pub remote: Partial,
    pub latency: Partial,
    pub transfers: Partial,
}

impl Counts {
    #[inline(always)]
    pub fn count(&mut self, sample: &Sample) {
        self.samples += 1;
        self.reads += u64::from(sample.is_read);
        self.writes += u64::from(sample.is_write);
        if let Some(cpu) = sample.cpu {
            self.cpus.insert(cpu);
        }
        self.remote.count(
            sample
                .node
                .zip(sample.records.node())
                .map(|(from, to)| from != to),
        );
        self.latency.count(sample.latency);
        self.transfers.count(sample.is_transfer);
    }

    pub fn add(&mut self, other: &Self) {
        self.samples += other.samples;
        self.reads += other.reads;
        self.writes += other.writes;
        self.cpus.add(&other.cpus);
        self.remote.add(other.remote);
        self.latency.add(other.latency);
        self.transfers.add(other.transfers);
    }
}

/// The hottest objects of a row, by their addresses.
#[derive(Default)]
pub struct Objects {
    pub by_address: FxHashMap<u64, Counts>,
    pub others: Counts,
}

impl Objects {
    pub fn at(&mut self, address: u64) -> &mut Counts {
        if self.by_address.len() >= MAX_OBJECTS && !self.by_address.contains_key(&address) {
            let mut all: Vec<_> = self.by_address.drain().collect();
            all.sort_by_key(|(_, counts)| Reverse(counts.samples));
            all.drain(MAX_OBJECTS / 2..)
                .for_each(|(_, counts)| self.others.add(&counts));
            self.by_address.extend(all);
        }
        self.by_address.entry(address).or_default()
    }

    pub fn add(&mut self, other: &Self) {
        self.others.add(&other.others);
        other
            .by_address
            .iter()
            .for_each(|(&address, counts)| self.at(address).add(counts));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hot_object_outlasts_a_flood_of_cold_ones_and_no_sample_is_lost() {
        let mut objects = Objects::default();
        for cold in 1..=10_000 {
            objects.at(0).samples += 1;
            objects.at(cold).samples += 1;
        }
        assert!(objects.by_address.len() <= MAX_OBJECTS);
        assert_eq!(objects.by_address[&0].samples, 10_000);
        let listed: u64 = objects
            .by_address
            .values()
            .map(|counts| counts.samples)
            .sum();
        assert_eq!(listed + objects.others.samples, 20_000);
    }
}
