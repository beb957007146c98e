// SPDX-License-Identifier: GPL-2.0

//! Asks the running kernel's page tables, from any context.

use super::{
    memory_map::MemoryMap,
    page_walk::{Format, Leaf, Level, TableMemory},
    snapshot::Raced,
};
use crate::abstractions::{
    arch::{self, TableFormat, MODULE_AREA},
    backend::{Active, Backend},
};
use core::{iter, ops::Range};
use kernel::{page::PAGE_SIZE, prelude::*};

/// How much of the vmalloc area has a shortcut: with pages of 4 KiB, what three levels can map.
const NEAR_SPAN: usize = 1 << 39;

/// A page that was a page table a moment ago. It may have been freed since.
///
/// # Invariants
///
/// The address is that of the kernel's top-level table, or comes from
/// [`MemoryMap::readable_address`].
#[derive(Clone, Copy)]
pub(crate) struct Table(usize);

/// What an address was mapped to a moment ago.
pub(crate) type Mapping = Leaf<Table>;

/// The page tables of the kernel half.
pub(crate) struct PageTables {
    top: Level<Table>,
    /// Two ranges, each with the lowest table that spans it. Those tables are never freed: one maps
    /// `_anchor`, and the other is in the kernel image or maps this very code.
    shortcuts: [(Range<usize>, Level<Table>); 2],
    _anchor: VVec<u8>,
    format: TableFormat,
}

impl PageTables {
    /// Finds the tables that the walks start from.
    pub(crate) fn new(map: &MemoryMap) -> Result<Self> {
        let format = arch::table_format();
        // INVARIANT: A back end gives the true address, by the contract of `Backend`.
        let top = Level::top(Table(Active::image().page_table), &format);
        let spanning = |range: Range<usize>| {
            let ends = (range.start, range.end.wrapping_sub(1));
            let levels = iter::successors(Some(top), |level| level.narrowed(ends, &format, map));
            (range, levels.last().unwrap_or(top))
        };

        let anchor = VVec::with_capacity(PAGE_SIZE, GFP_KERNEL)?;
        let start = arch::untagged(<*const u8>::addr(anchor.as_ptr())) & NEAR_SPAN.wrapping_neg();
        let near = start..start.saturating_add(NEAR_SPAN);
        Ok(Self {
            top,
            shortcuts: [near, MODULE_AREA].map(spanning),
            _anchor: anchor,
            format,
        })
    }

    /// Finds what a kernel address is mapped to, if it is mapped.
    #[inline]
    pub(crate) fn mapping(
        &self,
        address: usize,
        map: &MemoryMap,
    ) -> Result<Option<Mapping>, Raced> {
        let mut shortcuts = self.shortcuts.iter();
        let shortcut = shortcuts.find(|(range, _)| range.contains(&address));
        let start = shortcut.map_or(&self.top, |(_, level)| level);
        start.walk(address, &self.format, map)
    }

    /// Finds the physical address through the tables that this CPU is using, so for a user address
    /// too.
    pub(crate) fn translate_here(&self, address: usize, map: &MemoryMap) -> Option<usize> {
        let address = arch::untagged(address);
        let top = match arch::active_table(address) {
            Some(physical) => Level::top(map.table_at(physical)?, &self.format),
            None => self.top,
        };
        Some(top.walk(address, &self.format, map).ok()??.physical)
    }

    /// Says whether a mapping is still the same.
    #[inline]
    pub(crate) fn has_lasted(&self, mapping: &Mapping, map: &MemoryMap) -> bool {
        mapping.has_lasted(map)
    }

    /// Says whether a mapping in the module area is of memory that was allocated for code.
    #[inline]
    pub(crate) fn is_for_code(&self, mapping: &Mapping) -> bool {
        self.format.is_for_code(mapping.entry)
    }
}

impl TableMemory for MemoryMap {
    type Table = Table;

    #[inline]
    fn table_at(&self, physical: usize) -> Option<Table> {
        // INVARIANT: The address comes from that function.
        self.readable_address(physical).map(Table)
    }

    #[inline]
    fn entry(&self, table: Table, index: usize) -> usize {
        let offset = index.wrapping_mul(size_of::<usize>()) % PAGE_SIZE;
        arch::read_barrier();
        // SAFETY: By the invariant of `Table` this is in the top-level table or in the part of the
        // linear map that has only memory.
        unsafe { arch::read_word_or(table.0.wrapping_add(offset), 0) }
    }
}
