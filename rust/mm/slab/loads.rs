// SPDX-License-Identifier: GPL-2.0

//! The loads that the protocol orders, from the descriptors of real pages.

use super::protocol::PageLoads;
use crate::abstractions::{
    arch,
    backend::{Active, Backend},
    mm::{folio::Folio, page::Page},
};

impl<'a> PageLoads for Page<'a> {
    type Head = Folio<'a>;

    #[inline]
    fn link(&self) -> usize {
        self.link()
    }

    #[inline]
    fn head(&self, link: usize) -> Option<Folio<'a>> {
        self.small_folio(link)
    }

    #[inline]
    fn order_reaching(&self, head: Folio<'a>) -> Option<u32> {
        head.order_reaching(self)
    }

    #[inline]
    fn is_slab(&self, head: Folio<'a>) -> bool {
        head.is_slab()
    }

    #[inline]
    fn cache_word(&self, head: Folio<'a>) -> usize {
        head.head().link()
    }

    #[inline]
    fn sequence(&self, head: Folio<'a>) -> usize {
        Active::slab_sequence(head.head())
    }

    #[inline]
    fn read_barrier(&self) {
        arch::read_barrier();
    }
}
