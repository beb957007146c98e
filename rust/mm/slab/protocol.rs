// SPDX-License-Identifier: GPL-2.0

//! The reader's side of the protocol in `include/linux/slab_peek.h`.
//!
//! Nothing can pin a slab: between any two loads it may be freed, reused, and become a slab of
//! another cache. This file orders the loads and sees memory only through a trait, so that a
//! model checker can run it against every interleaving with an allocator. It needs only `core`.

use crate::abstractions::mm::snapshot::Raced;

/// The loads that concern one page. They are unordered but for `read_barrier`.
pub(crate) trait PageLoads {
    /// The first page of a folio.
    type Head: Copy;

    /// Reads the word that, in a tail page, leads to the head.
    fn link(&self) -> usize;

    /// Finds the head that a link leads to, which may be the page itself. This loads nothing.
    fn head(&self, link: usize) -> Option<Self::Head>;

    /// Reads the order of the head's folio, if that is large enough to reach the page.
    fn order_reaching(&self, head: Self::Head) -> Option<u32>;

    /// Says whether the head has the page type of a slab.
    fn is_slab(&self, head: Self::Head) -> bool;

    /// Reads the word that, in a slab that has been set up, points to the cache.
    fn cache_word(&self, head: Self::Head) -> usize;

    /// Reads a counter that changes after the head stops being a slab, and before it is reused.
    fn sequence(&self, head: Self::Head) -> usize;

    /// Orders the loads before it against those after it.
    fn read_barrier(&self);
}

/// A slab that the page was part of at some instant.
#[derive(Clone, Copy)]
pub(crate) struct Sighting<Head> {
    pub(crate) head: Head,
    pub(crate) order: u32,
    /// The cache, or a small integer if the slab was still being set up.
    pub(crate) cache_word: usize,
    sequence: usize,
}

/// Finds the slab that the page was part of at some instant during the call.
#[inline(always)]
pub(crate) fn find_slab<P: PageLoads>(page: &P) -> Result<Option<Sighting<P::Head>>, Raced> {
    let link = page.link();
    // Most pages are not slabs, and need not touch the counter, which other CPUs write.
    let Some(head) = page.head(link).filter(|&head| page.is_slab(head)) else {
        return Ok(None);
    };

    let sequence = page.sequence(head);
    page.read_barrier();
    // The slab may have been freed before the counter was read.
    if !page.is_slab(head) {
        return Err(Raced);
    }
    page.read_barrier();
    let cache_word = page.cache_word(head);
    // The head may be that of an earlier and larger folio, and now a slab without this page.
    if page.link() != link {
        return Err(Raced);
    }
    let sighting = Sighting {
        head,
        order: page.order_reaching(head).ok_or(Raced)?,
        cache_word,
        sequence,
    };
    sighting.vouch_for(page, Some(sighting))
}

impl<Head: Copy> Sighting<Head> {
    /// Passes on what was loaded from the slab since it was found, if it has not been freed.
    #[inline]
    pub(crate) fn vouch_for<T>(
        &self,
        page: &impl PageLoads<Head = Head>,
        loaded: T,
    ) -> Result<T, Raced> {
        page.read_barrier();
        if page.sequence(self.head) == self.sequence {
            Ok(loaded)
        } else {
            Err(Raced)
        }
    }
}
