// SPDX-License-Identifier: GPL-2.0

//! A sorted table of the memory regions of modules, which can be searched in NMI.

use super::super::record::Name;
use core::ops::Range;
use kernel::{
    prelude::*,
    sync::atomic::{AtomicFlag, Relaxed},
};

/// One region of a module's memory. It holds copies, so it does not need the module to exist.
#[derive(Clone)]
pub(super) struct Region {
    pub(super) range: Range<usize>,
    pub(super) name: Name,
    /// The address of the `struct module`, only ever compared.
    pub(super) owner: usize,
    pub(super) is_init: bool,
}

struct Entry {
    region: Region,
    retired: AtomicFlag,
}

/// Regions in order of their addresses.
///
/// Adding takes a new table. Removing is done in place, because it must not fail: a region that is
/// missing costs a name, but one that is stale gives a wrong one.
pub(super) struct Table(KVVec<Entry>);

impl Table {
    pub(super) fn with_room_for(regions: usize) -> Result<Self> {
        Ok(Self(KVVec::with_capacity(regions, GFP_KERNEL)?))
    }

    /// Fails if there is no room left. It does not allocate.
    pub(super) fn insert(&mut self, region: Region) -> Result {
        let index = self.count_starting_by(region.range.start);
        let retired = AtomicFlag::new(false);
        self.0
            .insert_within_capacity(index, Entry { region, retired })
            .map_err(|_| ENOSPC)
    }

    pub(super) fn retire(&self, condition: impl Fn(&Region) -> bool) {
        for entry in self.0.iter().filter(|entry| condition(&entry.region)) {
            entry.retired.store(true, Relaxed);
        }
    }

    pub(super) fn regions(&self) -> impl Iterator<Item = &Region> {
        self.0.iter().filter_map(Entry::live_region)
    }

    #[inline]
    pub(super) fn find(&self, address: usize) -> Option<&Region> {
        let index = self.count_starting_by(address).checked_sub(1)?;
        let region = self.0.get(index)?.live_region()?;
        region.range.contains(&address).then_some(region)
    }

    /// `partition_point()` would link an overflow panic into the sample path.
    #[inline]
    fn count_starting_by(&self, address: usize) -> usize {
        let (mut low, mut high) = (0, self.0.len());
        while low < high {
            let middle = usize::midpoint(low, high);
            match self.0.get(middle) {
                Some(entry) if entry.region.range.start <= address => low = middle.wrapping_add(1),
                _ => high = middle,
            }
        }
        low
    }
}

impl Entry {
    #[inline]
    fn live_region(&self) -> Option<&Region> {
        (!self.retired.load(Relaxed)).then_some(&self.region)
    }
}
