// SPDX-License-Identifier: GPL-2.0

//! A view of the folio that a page was part of a moment ago.

use super::{
    page::Page,
    sites::Tag,
    snapshot::{FolioState, Usage},
};
use crate::abstractions::{
    arch,
    backend::{Active, Backend},
    bindings::{
        ADDRINFO_FOLIO_ORDER_OFFSET, ADDRINFO_PAGE_LINK_OFFSET, ADDRINFO_PAGE_MAPPING_OFFSET,
        ADDRINFO_PAGE_PRIVATE_OFFSET, ADDRINFO_PAGE_REFCOUNT_OFFSET, ADDRINFO_PAGE_TYPE_OFFSET,
    },
};
use core::ops::Range;
use kernel::{
    bindings::{
        page, pageflags_PG_head, pageflags_PG_reserved, pagetype_PGTY_buddy as BUDDY,
        pagetype_PGTY_hugetlb as HUGETLB, pagetype_PGTY_large_kmalloc as LARGE_KMALLOC,
        pagetype_PGTY_mapcount_underflow as UNMAPPED, pagetype_PGTY_slab as SLAB,
        pagetype_PGTY_table as TABLE, FOLIO_MAPPING_ANON, FOLIO_MAPPING_FLAGS, MAX_PAGE_ORDER,
    },
    page::PAGE_SIZE,
};

/// Where the type of a page is: in the top byte of its `page_type`.
const PAGE_TYPE_BYTE: usize =
    ADDRINFO_PAGE_TYPE_OFFSET + if cfg!(target_endian = "little") { 3 } else { 0 };

/// Where a folio's order is, in the descriptor of its first tail page.
const ORDER_OFFSET: usize = ADDRINFO_FOLIO_ORDER_OFFSET - size_of::<page>();

/// Whether a tail's link is a mask, as `compound_info_has_mask()` says, and not a pointer.
const LINK_IS_MASK: bool =
    cfg!(CONFIG_HUGETLB_PAGE_OPTIMIZE_VMEMMAP) && size_of::<page>().is_power_of_two();

/// What was the head of a folio. Nothing pins it, so each method gives a snapshot, and two of them
/// may describe different owners.
#[derive(Clone, Copy)]
pub(crate) struct Folio<'a> {
    head: Page<'a>,
}

impl<'a> Page<'a> {
    /// Reads the word that in a tail page leads to the head, and in a slab's head to the cache.
    #[inline]
    pub(super) fn link(&self) -> usize {
        self.field::<usize, ADDRINFO_PAGE_LINK_OFFSET>()
    }

    /// Counts the pages back to the head, as `compound_head()` would find it.
    ///
    /// The link may be stale, so it is measured and not followed.
    #[inline]
    fn pages_after_head(&self, link: usize) -> usize {
        const SIZE: usize = size_of::<page>();
        let own = self.as_ptr().addr();
        match link & 1 {
            0 => 0,
            _ if LINK_IS_MASK => (own & !link) / SIZE,
            _ => own.wrapping_sub(link & !1) / SIZE,
        }
    }

    /// Finds the folio of this page, or `None` if the link to its head leads to no page.
    #[inline]
    fn folio(&self, link: usize) -> Option<Folio<'a>> {
        self.small_folio(link).or_else(|| self.huge_folio(link))
    }

    /// Finds the folio that `link` leads to, if that starts in an earlier section of memory.
    #[inline]
    fn huge_folio(&self, link: usize) -> Option<Folio<'a>> {
        let distance = self.pages_after_head(link).checked_mul(PAGE_SIZE)?;
        let head = self
            .map()
            .page(self.address().checked_sub(distance)?, self.section())?;
        Some(Folio { head })
    }

    /// Finds the folio that `link` leads to, if that lies within one section of memory, as a slab
    /// does.
    #[inline]
    pub(super) fn small_folio(&self, link: usize) -> Option<Folio<'a>> {
        let head = if LINK_IS_MASK {
            self.masked_in_section((link & 1).wrapping_sub(1) | link)
        } else {
            self.back_in_section(self.pages_after_head(link))
        };
        head.map(|head| Folio { head })
    }

    /// Reads this page's folio once, or returns `None` if what was read does not fit together.
    #[inline(always)]
    pub(crate) fn folio_state(&self) -> Option<FolioState> {
        // Two readings that agree mean something only if neither overlaps the other.
        arch::read_barrier();
        let folio = self.folio(self.link())?;
        Some(FolioState {
            range: folio.range(folio.order_reaching(self)?),
            usage: folio.usage(),
        })
    }

    /// Reads the allocation tag of this page's folio, after all earlier loads.
    #[inline]
    pub(crate) fn folio_tag(&self) -> Option<Tag> {
        arch::read_barrier();
        let link = self.link();
        let tag = Active::folio_tag(&self.folio(link)?.head);
        // The folio may have been split, and its head have gone to another owner.
        arch::read_barrier();
        tag.filter(|_| self.link() == link)
    }

    /// Searches for the free block that this page is in. Only a block's first page is marked.
    pub(crate) fn free_block(&self) -> Option<Range<usize>> {
        (0..MAX_PAGE_ORDER + 1).find_map(|order| {
            let head = self.aligned_down(order);
            (head.free_order()? == order as usize).then(|| head.block(order))
        })
    }

    /// Says whether this page starts exactly this free block, after all earlier loads.
    #[inline]
    pub(crate) fn heads_free_block(&self, block: &Range<usize>) -> bool {
        arch::read_barrier();
        self.free_order()
            .is_some_and(|order| self.block(order as u32) == *block)
    }

    #[inline]
    fn free_order(&self) -> Option<usize> {
        (self.page_type() == BUDDY).then(|| self.field::<usize, ADDRINFO_PAGE_PRIVATE_OFFSET>())
    }

    #[inline]
    fn page_type(&self) -> u32 {
        self.field::<u8, PAGE_TYPE_BYTE>().into()
    }
}

impl<'a> Folio<'a> {
    #[inline]
    pub(crate) fn head(&self) -> &Page<'a> {
        &self.head
    }

    #[inline]
    pub(crate) fn is_slab(&self) -> bool {
        self.head.page_type() == SLAB
    }

    /// Reads the order as `compound_order()` does. It is garbage if the folio is changing.
    #[inline]
    fn order(&self) -> u32 {
        if self.head.flags() & (1 << pageflags_PG_head) == 0 {
            return 0;
        }
        (self.head.odd_partner().field::<usize, ORDER_OFFSET>() & 0xff) as u32
    }

    /// Reads the folio's order, if that is large enough for it to reach `page`.
    #[inline]
    pub(super) fn order_reaching(&self, page: &Page<'_>) -> Option<u32> {
        let order = self.order();
        let index = page.frame().wrapping_sub(self.head.frame());
        (index.wrapping_mul(PAGE_SIZE) < PAGE_SIZE.wrapping_shl(order)).then_some(order)
    }

    #[inline]
    pub(crate) fn range(&self, order: u32) -> Range<usize> {
        self.head.block(order)
    }

    #[inline]
    fn usage(&self) -> Usage {
        let flags = self.head.flags();
        match self.head.page_type() {
            TABLE => Usage::PageTable,
            LARGE_KMALLOC => Usage::LargeKmalloc,
            HUGETLB => Usage::Hugetlb,
            _ if flags & (1 << pageflags_PG_reserved) != 0 => Usage::Reserved,
            BUDDY => Usage::Unreferenced,
            // Any other type. What is left is a count of mappings.
            BUDDY..UNMAPPED => Usage::Unknown,
            _ if self.head.field::<u32, ADDRINFO_PAGE_REFCOUNT_OFFSET>() == 0 => {
                Usage::Unreferenced
            }
            _ => self.usage_by_mapping(),
        }
    }

    /// Judges by `mapping`. Tail pages overlay that with counts and poison, so it is never
    /// followed.
    #[inline]
    fn usage_by_mapping(&self) -> Usage {
        let mapping = self.head.field::<usize, ADDRINFO_PAGE_MAPPING_OFFSET>();
        if !self.head.map().is_pointer(mapping) {
            Usage::Unknown
        } else if mapping & FOLIO_MAPPING_ANON as usize != 0 {
            Usage::Anon
        } else if mapping & FOLIO_MAPPING_FLAGS as usize == 0 {
            Usage::PageCache
        } else {
            Usage::Unknown
        }
    }
}
