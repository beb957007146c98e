// SPDX-License-Identifier: GPL-2.0

//! Follows page tables of any format and page size. It needs only `core`, so any host can test it.
//!
//! A table can be freed under the walk, so each entry is believed only if the entry that led to its
//! table is still the same afterwards.

use super::snapshot::Raced;

const ENTRY_SIZE: usize = size_of::<usize>();

/// How an architecture lays its page tables out. A table takes up at most a page.
pub(crate) trait Format {
    const PAGE_SHIFT: u32;

    /// Returns the lowest bit of an address that selects the entry of the top-level table.
    fn top_shift(&self) -> u32;

    /// Clears the bits of an address that would select an entry beyond a small top-level table.
    fn indices(&self, address: usize) -> usize;

    /// Says whether an entry above the last level leads to a table.
    fn is_table(&self, entry: usize) -> bool;

    /// Says whether an entry that leads to no table maps memory.
    fn is_leaf(&self, entry: usize, is_last_level: bool) -> bool;

    /// Returns the physical address in an entry. That of a huge page may have flags in its low
    /// bits.
    fn physical(&self, entry: usize) -> usize;

    /// Says whether a leaf in the module area is evidence of memory that was allocated for code.
    fn is_for_code(&self, leaf: usize) -> bool;
}

/// The memory that the tables are in.
pub(in crate::abstractions) trait TableMemory {
    /// Proof that a table is safe to read, even once it has been freed.
    type Table: Copy;

    /// Finds the table at a physical address.
    fn table_at(&self, physical: usize) -> Option<Self::Table>;

    /// Reads an entry, after all earlier loads. One that cannot be read is 0, and so absent.
    fn entry(&self, table: Self::Table, index: usize) -> usize;
}

/// The entry at which a walk ended.
pub(crate) struct Leaf<T> {
    /// The physical address that the walk's address was mapped to.
    pub(crate) physical: usize,
    /// The entry as it was read.
    pub(crate) entry: usize,
    table: T,
    index: usize,
}

impl<T: Copy> Leaf<T> {
    /// Says whether the entry is still the same.
    #[inline]
    pub(in crate::abstractions) fn has_lasted(&self, memory: &impl TableMemory<Table = T>) -> bool {
        memory.entry(self.table, self.index) == self.entry
    }
}

/// A table, and the lowest bit of an address that selects its entry.
#[derive(Clone, Copy)]
pub(in crate::abstractions) struct Level<T> {
    table: T,
    shift: u32,
}

impl<T: Copy> Level<T> {
    #[inline]
    pub(in crate::abstractions) fn top(table: T, format: &impl Format) -> Self {
        Self {
            table,
            shift: format.top_shift(),
        }
    }

    /// Returns the next table down, if one table there spans both addresses.
    pub(in crate::abstractions) fn narrowed<F: Format>(
        self,
        (first, last): (usize, usize),
        format: &F,
        memory: &impl TableMemory<Table = T>,
    ) -> Option<Self> {
        let index = self.index(first, format);
        let entry = memory.entry(self.table, index);
        (index == self.index(last, format) && self.leads_down(entry, format))
            .then(|| self.next(entry, format, memory))?
    }

    /// Finds what `address` is mapped to. This table must span it.
    #[inline]
    pub(in crate::abstractions) fn walk<F: Format>(
        mut self,
        address: usize,
        format: &F,
        memory: &impl TableMemory<Table = T>,
    ) -> Result<Option<Leaf<T>>, Raced> {
        let mut index = self.index(address, format);
        let mut entry = memory.entry(self.table, index);

        while self.leads_down(entry, format) {
            let (parent, parent_index, parent_entry) = (self.table, index, entry);
            self = self.next(entry, format, memory).ok_or(Raced)?;
            index = self.index(address, format);
            entry = memory.entry(self.table, index);
            if memory.entry(parent, parent_index) != parent_entry {
                return Err(Raced);
            }
        }
        if !format.is_leaf(entry, self.shift <= F::PAGE_SHIFT) {
            return Ok(None);
        }
        let page_mask = usize::MAX.wrapping_shl(self.shift);
        Ok(Some(Leaf {
            physical: format.physical(entry) & page_mask | address & !page_mask,
            entry,
            table: self.table,
            index,
        }))
    }

    #[inline]
    fn leads_down<F: Format>(self, entry: usize, format: &F) -> bool {
        self.shift > F::PAGE_SHIFT && format.is_table(entry)
    }

    #[inline]
    fn index<F: Format>(self, address: usize, format: &F) -> usize {
        let mask = !usize::MAX.wrapping_shl(bits_per_level(F::PAGE_SHIFT));
        format.indices(address).wrapping_shr(self.shift) & mask
    }

    #[inline]
    fn next<F: Format>(
        self,
        entry: usize,
        format: &F,
        memory: &impl TableMemory<Table = T>,
    ) -> Option<Self> {
        Some(Self {
            table: memory.table_at(format.physical(entry))?,
            shift: self.shift.wrapping_sub(bits_per_level(F::PAGE_SHIFT)),
        })
    }
}

/// Says how many bits of an address select the entry of a table that fills a page.
#[inline]
pub(crate) const fn bits_per_level(page_shift: u32) -> u32 {
    page_shift.wrapping_sub(ENTRY_SIZE.ilog2())
}
