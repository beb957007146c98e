// SPDX-License-Identifier: GPL-2.0

//! Follows page tables of any format and page size. It needs only `core`, so any host can test it.
//!
//! A table can be freed under the walk, so each entry is believed only if the entry that led to its
//! table is still the same afterwards.

use super::snapshot::Raced;

const ENTRY_SIZE: usize = size_of::<usize>();

/// What an entry leads to, by physical address.
pub(super) enum Entry {
    Absent,
    Table(usize),
    /// In a huge page's entry, the bits below its size are not part of the address.
    Leaf(usize),
}

/// How an architecture lays its page tables out. A table takes up at most a page.
pub(super) trait Format {
    const PAGE_SHIFT: u32;

    /// The lowest bit of an address that selects the entry of the top-level table.
    fn top_shift(&self) -> u32;

    /// Clears the bits of an address that would select an entry beyond a small top-level table.
    fn indices(&self, address: usize) -> usize;

    fn decode(&self, entry: usize, is_last_level: bool) -> Entry;

    /// Whether a leaf in the module area is evidence of memory that was allocated for code.
    fn is_for_code(&self, leaf: usize) -> bool;
}

/// The memory that the tables are in.
pub(super) trait TableMemory {
    /// Where a table at this physical address can be read.
    fn address_of(&self, physical: usize) -> Option<usize>;

    /// Reads in program order, and without faulting.
    fn read(&self, address: usize) -> Option<usize>;
}

/// Where a walk ended.
pub(super) struct Mapping {
    pub(super) physical: usize,
    pub(super) leaf: usize,
}

/// A table, and the lowest bit of an address that selects its entry.
#[derive(Clone, Copy)]
pub(super) struct Level {
    table: usize,
    shift: u32,
}

impl Level {
    #[inline]
    pub(super) fn top(table: usize, format: &impl Format) -> Self {
        Self {
            table,
            shift: format.top_shift(),
        }
    }

    /// The next table down, if one table there spans both addresses.
    pub(super) fn narrowed<F: Format>(
        self,
        (first, last): (usize, usize),
        format: &F,
        memory: &impl TableMemory,
    ) -> Option<Self> {
        let slot = self.slot(first, format);
        match format.decode(memory.read(slot)?, false) {
            Entry::Table(next) if slot == self.slot(last, format) => self.next::<F>(next, memory),
            _ => None,
        }
    }

    /// What `address` is mapped to. This table must span it.
    #[inline(always)]
    pub(super) fn walk<F: Format>(
        mut self,
        address: usize,
        format: &F,
        memory: &impl TableMemory,
    ) -> Result<Option<Mapping>, Raced> {
        let mut slot = self.slot(address, format);
        let mut entry = memory.read(slot).ok_or(Raced)?;

        // The last level has no tables.
        loop {
            match format.decode(entry, self.shift <= F::PAGE_SHIFT) {
                Entry::Absent => return Ok(None),
                Entry::Leaf(start) => {
                    let page_mask = usize::MAX.wrapping_shl(self.shift);
                    return Ok(Some(Mapping {
                        physical: start & page_mask | address & !page_mask,
                        leaf: entry,
                    }));
                }
                Entry::Table(next) => self = self.next::<F>(next, memory).ok_or(Raced)?,
            }
            let (parent_slot, parent_entry) = (slot, entry);
            slot = self.slot(address, format);
            entry = memory.read(slot).ok_or(Raced)?;
            if memory.read(parent_slot) != Some(parent_entry) {
                return Err(Raced);
            }
        }
    }

    #[inline]
    fn slot<F: Format>(self, address: usize, format: &F) -> usize {
        let mask = !usize::MAX.wrapping_shl(bits_per_level(F::PAGE_SHIFT));
        let index = format.indices(address).wrapping_shr(self.shift) & mask;
        self.table.wrapping_add(index.wrapping_mul(ENTRY_SIZE))
    }

    #[inline]
    fn next<F: Format>(self, physical: usize, memory: &impl TableMemory) -> Option<Self> {
        Some(Self {
            table: memory.address_of(physical)?,
            shift: self.shift.wrapping_sub(bits_per_level(F::PAGE_SHIFT)),
        })
    }
}

/// How many bits of an address select the entry of a table that fills a page.
#[inline]
pub(super) const fn bits_per_level(page_shift: u32) -> u32 {
    page_shift.wrapping_sub(ENTRY_SIZE.ilog2())
}
