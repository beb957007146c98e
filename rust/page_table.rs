// SPDX-License-Identifier: GPL-2.0

//! Walks page tables, from any context.
//!
//! A table can be freed under the walk, so each entry is read without faulting, and believed only
//! if the entry that led to its table is still the same afterwards.

use super::{
    arch::{self, TableFormat, MODULE_AREA},
    bindings,
    memory_map::MemoryMap,
    snapshot::Raced,
    table_entry::Entry,
};
use core::iter;
use kernel::page::{PAGE_SHIFT, PAGE_SIZE};

const ENTRY_SIZE: usize = size_of::<usize>();
const ENTRIES: usize = PAGE_SIZE / ENTRY_SIZE;

/// A table, and the lowest bit of an address that selects its entry.
#[derive(Clone, Copy)]
struct Level {
    table: usize,
    shift: u32,
}

impl Level {
    #[inline]
    fn slot(self, address: usize) -> usize {
        let index = address.wrapping_shr(self.shift) % ENTRIES;
        self.table.wrapping_add(index.wrapping_mul(ENTRY_SIZE))
    }

    #[inline]
    fn next(self, physical: usize, map: &MemoryMap) -> Option<Self> {
        Some(Self {
            table: map.linear_address(physical)?,
            shift: self.shift.wrapping_sub(ENTRIES.ilog2()),
        })
    }
}

/// The page tables of the kernel half.
///
/// # Examples
///
/// ```
/// use kernel::addrinfo::{memory_map::MemoryMap, page_table::PageTables};
/// use kernel::page::PAGE_SIZE;
///
/// let map = KBox::pin_init(MemoryMap::new(), GFP_KERNEL)?;
/// let tables = PageTables::new(&map);
/// let page = VVec::<u8>::with_capacity(PAGE_SIZE, GFP_KERNEL)?;
/// let start = page.as_ptr().addr();
///
/// let physical = tables.translate(start, &map).ok().flatten().ok_or(EFAULT)?;
/// assert_eq!(tables.translate(start + 8, &map), Ok(Some(physical + 8)));
/// // A guard page follows.
/// assert_eq!(tables.translate(start + PAGE_SIZE, &map), Ok(None));
/// # Ok::<(), Error>(())
/// ```
pub(crate) struct PageTables {
    top: Level,
    /// The lowest table that spans the module area. It maps this very code, so it is never freed.
    modules: Level,
    format: TableFormat,
}

impl PageTables {
    /// Finds the tables that the walks start from.
    pub(crate) fn new(map: &MemoryMap) -> Self {
        let format = TableFormat::new();
        let top = Level {
            // SAFETY: It is a constant.
            table: unsafe { bindings::perf_addrinfo_image.page_table }.addr(),
            shift: format.top_shift,
        };
        let (first, last) = (MODULE_AREA.start, MODULE_AREA.end.wrapping_sub(1));
        let descend = |level: &Level| match format.decode(read_word(level.slot(first))?, false) {
            Entry::Table(next) if level.slot(first) == level.slot(last) => level.next(next, map),
            _ => None,
        };
        let modules = iter::successors(Some(top), descend).last().unwrap_or(top);
        Self {
            top,
            modules,
            format,
        }
    }

    /// The physical address that a kernel address is mapped to, if it is mapped.
    pub(crate) fn translate(
        &self,
        address: usize,
        map: &MemoryMap,
    ) -> Result<Option<usize>, Raced> {
        let start = if MODULE_AREA.contains(&address) {
            self.modules
        } else {
            self.top
        };
        self.walk(start, address, map)
    }

    /// The same through the tables that this CPU is using, so for a user address too.
    pub(crate) fn translate_here(
        &self,
        address: usize,
        map: &MemoryMap,
    ) -> Result<Option<usize>, Raced> {
        let table = map.linear_address(arch::active_table()).ok_or(Raced)?;
        self.walk(Level { table, ..self.top }, address, map)
    }

    #[inline(always)]
    fn walk(
        &self,
        mut level: Level,
        address: usize,
        map: &MemoryMap,
    ) -> Result<Option<usize>, Raced> {
        let mut slot = level.slot(address);
        let mut entry = read_word(slot).ok_or(Raced)?;

        // The last level has no tables.
        loop {
            match self.format.decode(entry, level.shift <= PAGE_SHIFT as u32) {
                Entry::Absent => return Ok(None),
                Entry::Leaf(start) => {
                    let page_mask = usize::MAX.wrapping_shl(level.shift);
                    return Ok(Some(start & page_mask | address & !page_mask));
                }
                Entry::Table(next) => level = level.next(next, map).ok_or(Raced)?,
            }
            let (parent_slot, parent_entry) = (slot, entry);
            slot = level.slot(address);
            entry = read_word(slot).ok_or(Raced)?;
            if read_word(parent_slot) != Some(parent_entry) {
                return Err(Raced);
            }
        }
    }
}

/// Reads in program order.
#[inline]
fn read_word(address: usize) -> Option<usize> {
    let word = arch::read_word_nofault(address);
    arch::read_barrier();
    word
}
