// SPDX-License-Identifier: GPL-2.0

//! A view of the folio that a page was part of a moment ago.

use super::{bindings, page::Page};
use kernel::bindings::{page, pagetype_PGTY_slab};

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
}

impl PartialEq for Folio<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.head.frame() == other.head.frame()
    }
}

impl Folio<'_> {
    /// Readable for as long as `self` lives, but only with volatile or atomic loads.
    #[inline]
    pub(super) fn as_ptr(&self) -> *const page {
        self.head.as_ptr()
    }

    #[inline]
    pub(super) fn is_slab(&self) -> bool {
        // SAFETY: The descriptor is readable by the invariant of `Page`, and has a `u32` there.
        let page_type = unsafe {
            self.as_ptr()
                .byte_add(bindings::ADDRINFO_PAGE_TYPE_OFFSET)
                .cast::<u32>()
                .read_volatile()
        };
        page_type >> PAGE_TYPE_SHIFT == pagetype_PGTY_slab
    }

    /// Whether the folio is large enough to reach `page`.
    #[inline]
    pub(super) fn contains(&self, page: &Page<'_>) -> bool {
        let index = page.frame().wrapping_sub(self.head.frame());
        if index == 0 {
            return true;
        }
        // SAFETY: The helper reads the head and, if that is marked as one, the next descriptor. A
        // compound page starts at an even frame, so the two are in the same section.
        let order = unsafe { bindings::addrinfo_helper_compound_order(self.as_ptr()) };
        index.checked_shr(order) == Some(0)
    }
}
