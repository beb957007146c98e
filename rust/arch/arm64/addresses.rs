// SPDX-License-Identifier: GPL-2.0

//! The arithmetic of arm64's addresses and page tables, for any page size and address width.
//!
//! It needs only `core`, so that any host can test it for every configuration.

use crate::abstractions::mm::page_walk::{bits_per_level, Format};

const TAG: usize = 0xff << 56;
/// The bit that says which half an address is in, whatever its tag.
const KERNEL_HALF: usize = 1 << 55;
/// The two low bits of a valid entry in a page table.
const BLOCK: usize = 0b01;
const TABLE_OR_PAGE: usize = 0b11;

#[inline]
pub(crate) fn is_in_kernel_half(address: usize) -> bool {
    address & KERNEL_HALF != 0
}

/// The address that the CPU looks up. It always ignores the top byte of a user address.
#[inline]
pub(crate) fn without_tag(address: usize, ignores_kernel_tags: bool) -> usize {
    if !is_in_kernel_half(address) {
        address & !TAG
    } else if ignores_kernel_tags {
        address | TAG
    } else {
        address
    }
}

/// Where the entries and the `TTBR`s keep the top bits of a physical address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PhysicalBits {
    /// There are no more than 48.
    Narrow,
    /// FEAT_LPA, with pages of 64 KiB: bits 51 to 48 are in bits 15 to 12 of an entry.
    Lpa,
    /// FEAT_LPA2, with smaller pages: bits 51 and 50 are in bits 9 and 8.
    Lpa2,
}

impl PhysicalBits {
    /// The physical address of the table that a `TTBR` names.
    #[inline]
    pub(crate) fn table_in(self, ttbr: usize) -> usize {
        match self {
            Self::Narrow => ttbr & bits(47, 1),
            Self::Lpa | Self::Lpa2 => (ttbr & bits(47, 6)) | ((ttbr & bits(5, 2)) << 46),
        }
    }
}

/// How to read the page tables.
pub(crate) struct Descriptors<const PAGE_SHIFT: u32> {
    /// How many bits of an address the tables are laid out for.
    pub(crate) virtual_bits: u32,
    pub(crate) physical_bits: PhysicalBits,
}

impl<const PAGE_SHIFT: u32> Format for Descriptors<PAGE_SHIFT> {
    const PAGE_SHIFT: u32 = PAGE_SHIFT;

    #[inline]
    fn top_shift(&self) -> u32 {
        let highest = self.virtual_bits.wrapping_sub(1);
        let in_top_level = highest
            .wrapping_sub(PAGE_SHIFT)
            .checked_rem(bits_per_level(PAGE_SHIFT));
        highest.wrapping_sub(in_top_level.unwrap_or(0))
    }

    #[inline]
    fn indices(&self, address: usize) -> usize {
        address & !usize::MAX.wrapping_shl(self.virtual_bits)
    }

    #[inline]
    fn is_table(&self, entry: usize) -> bool {
        entry & bits(1, 0) == TABLE_OR_PAGE
    }

    #[inline]
    fn is_leaf(&self, entry: usize, is_last_level: bool) -> bool {
        entry & bits(1, 0) == if is_last_level { TABLE_OR_PAGE } else { BLOCK }
    }

    #[inline]
    fn physical(&self, entry: usize) -> usize {
        let low = entry & bits(47, PAGE_SHIFT);
        match self.physical_bits {
            PhysicalBits::Narrow => low,
            PhysicalBits::Lpa => low | ((entry & bits(15, 12)) << 36),
            PhysicalBits::Lpa2 => low | (entry & bits(49, 48)) | ((entry & bits(9, 8)) << 42),
        }
    }

    /// Judges by the permissions, since code shares the vmalloc area with everything else.
    #[inline]
    fn is_for_code(&self, leaf: usize) -> bool {
        const PRIVILEGED_EXECUTE_NEVER: usize = 1 << 53;
        leaf & PRIVILEGED_EXECUTE_NEVER == 0
    }
}

#[inline]
const fn bits(highest: u32, lowest: u32) -> usize {
    (!(!1usize).wrapping_shl(highest)) & usize::MAX.wrapping_shl(lowest)
}
