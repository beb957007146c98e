// SPDX-License-Identifier: GPL-2.0

//! A view of the folio that a page was part of a moment ago.

use super::{
    arch,
    bindings::{
        self, ADDRINFO_FOLIO_ORDER_OFFSET, ADDRINFO_PAGE_LINK_OFFSET, ADDRINFO_PAGE_MAPPING_OFFSET,
        ADDRINFO_PAGE_PRIVATE_OFFSET, ADDRINFO_PAGE_REFCOUNT_OFFSET, ADDRINFO_PAGE_TYPE_OFFSET,
    },
    modules::ModuleMap,
    page::Page,
    sites::Tag,
    snapshot::{FolioState, Usage},
};
use core::ops::Range;
use kernel::bindings::{
    page, pageflags_PG_head, pageflags_PG_reserved, pagetype_PGTY_buddy as BUDDY,
    pagetype_PGTY_hugetlb as HUGETLB, pagetype_PGTY_large_kmalloc as LARGE_KMALLOC,
    pagetype_PGTY_mapcount_underflow as UNMAPPED, pagetype_PGTY_slab as SLAB,
    pagetype_PGTY_table as TABLE, FOLIO_MAPPING_ANON, FOLIO_MAPPING_FLAGS, MAX_PAGE_ORDER,
};

/// The type of a page is the top byte of its `page_type`.
const PAGE_TYPE_BYTE: usize =
    ADDRINFO_PAGE_TYPE_OFFSET + if cfg!(target_endian = "little") { 3 } else { 0 };

/// In the descriptor of the first tail page.
const ORDER_OFFSET: usize = ADDRINFO_FOLIO_ORDER_OFFSET - size_of::<page>();

/// `compound_info_has_mask()`. Otherwise a tail's link is a pointer.
const LINK_IS_MASK: bool =
    cfg!(CONFIG_HUGETLB_PAGE_OPTIMIZE_VMEMMAP) && size_of::<page>().is_power_of_two();

/// What was the head of a folio. Nothing pins it, so each method gives a snapshot, and two of them
/// may describe different owners.
#[derive(Clone, Copy)]
pub(crate) struct Folio<'a> {
    head: Page<'a>,
}

impl<'a> Page<'a> {
    /// The word that in a tail page leads to the head, and in a slab's head to the cache.
    #[inline(always)]
    pub(super) fn link(&self) -> usize {
        self.field::<usize, ADDRINFO_PAGE_LINK_OFFSET>()
    }

    /// `compound_head()`. The link may be stale, so it is measured and not followed.
    #[inline(always)]
    fn pages_after_head(&self, link: usize) -> usize {
        const SIZE: usize = size_of::<page>();
        let own = self.as_ptr().addr();
        match link & 1 {
            0 => 0,
            _ if LINK_IS_MASK => (own & !link) / SIZE,
            _ => own.wrapping_sub(link & !1) / SIZE,
        }
    }

    /// The folio of this page, or `None` if the page's link to its head leads to no page.
    #[inline]
    fn folio(&self) -> Option<Folio<'a>> {
        self.back(self.pages_after_head(self.link()))
            .map(|head| Folio { head })
    }

    /// The same for a folio that lies within one section of memory, as a slab does.
    #[inline(always)]
    pub(super) fn small_folio(&self, link: usize) -> Option<Folio<'a>> {
        let head = if LINK_IS_MASK {
            self.masked_in_section((link & 1).wrapping_sub(1) | link)
        } else {
            self.back_in_section(self.pages_after_head(link))
        };
        head.map(|head| Folio { head })
    }

    /// One reading of this page's folio, or `None` if what was read does not fit together.
    ///
    /// # Examples
    ///
    /// ```
    /// use kernel::addrinfo::{
    ///     memory_map::MemoryMap, modules::ModuleMap, rcu::ReadSection, snapshot::Usage,
    /// };
    /// use kernel::page::PAGE_SIZE;
    ///
    /// let map = KBox::pin_init(MemoryMap::new(), GFP_KERNEL)?;
    /// let modules = KBox::pin_init(ModuleMap::new(), GFP_KERNEL)?;
    /// let buffer = KVec::<u8>::with_capacity(4 * PAGE_SIZE, GFP_KERNEL)?;
    /// let start = buffer.as_ptr().addr();
    ///
    /// let state = ReadSection::enter(|section| {
    ///     map.page(start + 3 * PAGE_SIZE, section)?.folio_state(&modules)
    /// })
    /// .ok_or(ENOENT)?;
    /// assert_eq!(state.usage, Usage::LargeKmalloc);
    /// assert_eq!(state.range, start..start + 4 * PAGE_SIZE);
    /// # Ok::<(), Error>(())
    /// ```
    pub(crate) fn folio_state(&self, modules: &ModuleMap) -> Option<FolioState> {
        // Two readings that agree mean something only if neither overlaps the other.
        arch::read_barrier();
        let folio = self.folio()?;
        Some(FolioState {
            range: folio.range(folio.order_reaching(self)?),
            usage: folio.usage(),
            site: modules.site(folio.tag(), self.section()),
        })
    }

    /// The free block that this page is in. Only a block's first page is marked, so this searches.
    pub(crate) fn free_block(&self) -> Option<Range<usize>> {
        arch::read_barrier();
        (0..MAX_PAGE_ORDER + 1).find_map(|order| {
            let head = self.back(self.frame() & !usize::MAX.wrapping_shl(order))?;
            let is_free = head.page_type() == BUDDY
                && head.field::<usize, ADDRINFO_PAGE_PRIVATE_OFFSET>() == order as usize;
            is_free.then(|| head.block(order))
        })
    }

    #[inline]
    fn page_type(&self) -> u32 {
        self.field::<u8, PAGE_TYPE_BYTE>().into()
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

    /// `compound_order()`, which is garbage if the folio is changing.
    #[inline(always)]
    fn order(&self) -> u32 {
        if self.head.flags() & (1 << pageflags_PG_head) == 0 {
            return 0;
        }
        (self.head.odd_partner().field::<usize, ORDER_OFFSET>() & 0xff) as u32
    }

    /// The folio's order, if that is large enough for it to reach `page`.
    #[inline]
    pub(super) fn order_reaching(&self, page: &Page<'_>) -> Option<u32> {
        let order = self.order();
        let index = page.frame().wrapping_sub(self.head.frame());
        (index.wrapping_shr(order) == 0).then_some(order)
    }

    #[inline]
    pub(super) fn range(&self, order: u32) -> Range<usize> {
        self.head.block(order)
    }

    #[inline]
    fn tag(&self) -> Tag {
        // SAFETY: By the invariant of `Page` the head is online, and this is in a read section.
        Tag(unsafe { bindings::addrinfo_helper_page_peek_alloc_tag(self.head.as_ptr()) })
    }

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
