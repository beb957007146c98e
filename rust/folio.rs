// SPDX-License-Identifier: GPL-2.0

//! A view of the folio that a page was part of a moment ago.

use super::{
    bindings::{
        self, ADDRINFO_PAGE_FLAGS_OFFSET, ADDRINFO_PAGE_MAPPING_OFFSET,
        ADDRINFO_PAGE_PRIVATE_OFFSET, ADDRINFO_PAGE_REFCOUNT_OFFSET, ADDRINFO_PAGE_TYPE_OFFSET,
    },
    modules::ModuleMap,
    page::Page,
    sites::Tag,
    snapshot::{FolioState, Usage},
};
use core::ops::Range;
use kernel::bindings::{
    page, pageflags_PG_reserved, pagetype_PGTY_buddy as BUDDY, pagetype_PGTY_hugetlb as HUGETLB,
    pagetype_PGTY_large_kmalloc as LARGE_KMALLOC, pagetype_PGTY_mapcount_underflow as UNMAPPED,
    pagetype_PGTY_slab as SLAB, pagetype_PGTY_table as TABLE, FOLIO_MAPPING_ANON,
    FOLIO_MAPPING_FLAGS, MAX_PAGE_ORDER,
};

/// The type of a page is the top byte of its `page_type`.
const PAGE_TYPE_SHIFT: u32 = 24;

/// What was the head of a folio. Nothing pins it, so each method gives a snapshot, and two of them
/// may describe different owners.
#[derive(Clone, Copy)]
pub(crate) struct Folio<'a> {
    head: Page<'a>,
}

impl<'a> Page<'a> {
    /// The folio of this page, or `None` if the page's link to its head leads to no page.
    #[inline]
    pub(super) fn folio(&self) -> Option<Folio<'a>> {
        // SAFETY: The descriptor is readable by the invariant of `Page`, and the helper reads only
        // that, once.
        let head = unsafe { bindings::addrinfo_helper_compound_head(self.as_ptr()) };
        // The link may be stale, so it is measured and not followed.
        let distance = self.as_ptr().addr().checked_sub(head.addr())?;
        let head = self.back(distance.checked_div(size_of::<page>())?)?;
        Some(Folio { head })
    }

    /// One reading of this page's folio, or `None` if what was read does not fit together.
    pub(crate) fn folio_state(&self, modules: &ModuleMap) -> Option<FolioState> {
        let folio = self.folio()?;
        Some(FolioState {
            range: folio.range(folio.order_reaching(self)?),
            usage: folio.usage(),
            site: modules.site(Tag::of_folio(&folio), self.section()),
        })
    }

    /// The free block that this page is in. Only a block's first page is marked, so this searches.
    pub(crate) fn free_block(&self) -> Option<Range<usize>> {
        (0..MAX_PAGE_ORDER + 1).find_map(|order| {
            let head = self.back(self.frame() & !usize::MAX.wrapping_shl(order))?;
            let is_free = head.page_type() == BUDDY
                && head.field::<usize, ADDRINFO_PAGE_PRIVATE_OFFSET>() == order as usize;
            is_free.then(|| head.block(order))
        })
    }

    #[inline]
    fn page_type(&self) -> u32 {
        self.field::<u32, ADDRINFO_PAGE_TYPE_OFFSET>() >> PAGE_TYPE_SHIFT
    }
}

impl PartialEq for Folio<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.head.frame() == other.head.frame()
    }
}

impl<'a> Folio<'a> {
    #[inline]
    pub(super) fn head(&self) -> &Page<'a> {
        &self.head
    }

    #[inline]
    pub(super) fn is_slab(&self) -> bool {
        self.head.page_type() == SLAB
    }

    /// The folio's order, if that is large enough for it to reach `page`.
    #[inline]
    pub(super) fn order_reaching(&self, page: &Page<'_>) -> Option<u32> {
        // SAFETY: The helper reads the head and, if that is marked as one, the next descriptor. A
        // compound page starts at an even frame, so the two are in the same section.
        let order = unsafe { bindings::addrinfo_helper_compound_order(self.head.as_ptr()) };
        let index = page.frame().wrapping_sub(self.head.frame());
        (index.checked_shr(order) == Some(0)).then_some(order)
    }

    #[inline]
    pub(super) fn range(&self, order: u32) -> Range<usize> {
        self.head.block(order)
    }

    fn usage(&self) -> Usage {
        let flags = self.head.field::<usize, ADDRINFO_PAGE_FLAGS_OFFSET>();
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

    /// Tail pages overlay `mapping` with counts and poison, so it is only ever a value.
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
