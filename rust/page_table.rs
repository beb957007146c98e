// SPDX-License-Identifier: GPL-2.0

//! Walks the kernel's page tables, from any context.
//!
//! A table can be freed under the walk, so each entry is read without faulting, and believed only
//! if the entry that led to its table is still the same afterwards.

use super::{arch::TableFormat, bindings, nofault, page::MemoryMap, snapshot::Raced};
use kernel::{
    page::{PAGE_SHIFT, PAGE_SIZE},
    sync::barrier::{smp_mb, Read},
};

const ENTRY_SIZE: usize = size_of::<usize>();
const ENTRIES: usize = PAGE_SIZE / ENTRY_SIZE;

/// What an entry leads to, by physical address.
pub(super) enum Entry {
    Absent,
    Table(usize),
    /// In a huge page's entry, the bits below its size are not part of the address.
    Leaf(usize),
}

/// The page tables of the kernel half.
pub(crate) struct PageTables {
    top: usize,
    format: TableFormat,
}

impl PageTables {
    pub(crate) fn new() -> Self {
        Self {
            // SAFETY: It is a constant.
            top: unsafe { bindings::perf_addrinfo_image.page_table }.addr(),
            format: TableFormat::new(),
        }
    }

    /// The physical address that `address` is mapped to, if it is mapped.
    pub(crate) fn translate(
        &self,
        address: usize,
        map: &MemoryMap,
    ) -> Result<Option<usize>, Raced> {
        let mut table = self.top;
        let mut shift = self.format.top_shift;
        let mut parent = None;

        while shift >= PAGE_SHIFT as u32 {
            let index = address.wrapping_shr(shift) % ENTRIES;
            let slot = table.wrapping_add(index.wrapping_mul(ENTRY_SIZE));
            let entry = read_word(slot).ok_or(Raced)?;
            if parent.is_some_and(|(slot, entry)| read_word(slot) != Some(entry)) {
                return Err(Raced);
            }

            match self.format.decode(entry, shift == PAGE_SHIFT as u32) {
                Entry::Absent => return Ok(None),
                Entry::Leaf(start) => {
                    let page_mask = usize::MAX.wrapping_shl(shift);
                    return Ok(Some(start & page_mask | address & !page_mask));
                }
                Entry::Table(next) => table = map.linear_address(next).ok_or(Raced)?,
            }
            parent = Some((slot, entry));
            shift = shift.saturating_sub(ENTRIES.ilog2());
        }
        Err(Raced)
    }
}

/// Reads in program order.
#[inline]
fn read_word(address: usize) -> Option<usize> {
    let word = nofault::read_word(address);
    smp_mb(Read);
    word
}
