// SPDX-License-Identifier: GPL-2.0

//! Asks the running kernel's page tables, from any context.

use super::{
    arch::{self, TableFormat, MODULE_AREA},
    image,
    memory_map::MemoryMap,
    page_walk::{Format, Level, Mapping, TableMemory},
    snapshot::Raced,
};
use core::iter;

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
        let format = arch::table_format();
        let top = Level::top(image::bounds().page_table.addr(), &format);
        let ends = (MODULE_AREA.start, MODULE_AREA.end.wrapping_sub(1));
        let levels = iter::successors(Some(top), |level| level.narrowed(ends, &format, map));
        Self {
            top,
            modules: levels.last().unwrap_or(top),
            format,
        }
    }

    /// The physical address that a kernel address is mapped to, if it is mapped.
    pub(crate) fn translate(
        &self,
        address: usize,
        map: &MemoryMap,
    ) -> Result<Option<usize>, Raced> {
        Ok(self.walk(address, map)?.map(|mapping| mapping.physical))
    }

    /// The same through the tables that this CPU is using, so for a user address too.
    pub(crate) fn translate_here(
        &self,
        address: usize,
        map: &MemoryMap,
    ) -> Result<Option<usize>, Raced> {
        let address = arch::untagged(address);
        let Some(physical) = arch::active_table(address) else {
            return self.translate(address, map);
        };
        let top = Level::top(map.linear_address(physical).ok_or(Raced)?, &self.format);
        let mapping = top.walk(address, &self.format, map)?;
        Ok(mapping.map(|mapping| mapping.physical))
    }

    /// Whether an address in the module area is mapped to memory that was allocated for code.
    #[inline]
    pub(crate) fn is_for_code(&self, address: usize, map: &MemoryMap) -> bool {
        matches!(self.walk(address, map), Ok(Some(found)) if self.format.is_for_code(found.leaf))
    }

    #[inline(always)]
    fn walk(&self, address: usize, map: &MemoryMap) -> Result<Option<Mapping>, Raced> {
        let start = if MODULE_AREA.contains(&address) {
            self.modules
        } else {
            self.top
        };
        // A second walk must follow what was read since the first.
        arch::read_barrier();
        start.walk(address, &self.format, map)
    }
}

impl TableMemory for MemoryMap {
    #[inline]
    fn address_of(&self, physical: usize) -> Option<usize> {
        self.linear_address(physical)
    }

    #[inline]
    fn read(&self, address: usize) -> Option<usize> {
        let word = arch::read_word_nofault(address);
        arch::read_barrier();
        word
    }
}
