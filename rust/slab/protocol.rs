// SPDX-License-Identifier: GPL-2.0

//! The reader's side of the protocol in `include/linux/slab_peek.h`.
//!
//! Nothing can pin a slab: between any two loads it may be freed, reused, and become a slab of
//! another cache. This file orders the loads and sees memory only through a trait, so that the
//! host tests can run it against every interleaving with an allocator.

use super::super::record::Name;

/// The page was changing hands, and no answer could be validated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Raced;

/// A copy of what a lockless reader may know about a slab cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CacheLabel {
    /// For a merged cache, the name of the first of its users.
    pub(crate) name: Name,
    /// Whether another cache has ever been merged into it.
    pub(crate) merged: bool,
}

/// The loads that concern one page. They are unordered but for `read_barrier`.
pub(crate) trait PageLoads {
    /// The first page of a folio.
    type Head: Copy + PartialEq;

    /// The page's head, which may be the page itself.
    fn head(&self) -> Option<Self::Head>;

    /// Whether the head's folio is large enough to reach the page.
    fn is_within(&self, head: Self::Head) -> bool;

    /// Whether the head has the page type of a slab.
    fn is_slab(&self, head: Self::Head) -> bool;

    /// The word that, in a slab that has been set up, points to the cache.
    fn cache_word(&self, head: Self::Head) -> usize;

    /// A counter that changes after the head stops being a slab, and before it is reused.
    fn sequence(&self, head: Self::Head) -> usize;

    /// Orders the loads before it against those after it.
    fn read_barrier(&self);
}

/// The cache word of the slab that the page was part of at some instant during the call.
///
/// It is the cache, or a small integer if the slab was still being set up.
#[inline]
pub(crate) fn read_cache_word(page: &impl PageLoads) -> Result<Option<usize>, Raced> {
    // Most pages are not slabs, and need not touch the counter, which other CPUs write.
    let Some(head) = page.head().filter(|&head| page.is_slab(head)) else {
        return Ok(None);
    };

    let sequence = page.sequence(head);
    page.read_barrier();
    // The slab may have been freed before the counter was read.
    if !page.is_slab(head) {
        return Err(Raced);
    }
    page.read_barrier();
    let word = page.cache_word(head);
    // The head may be that of an earlier and larger folio, and now a slab without this page.
    let belongs = page.head() == Some(head) && page.is_within(head);
    page.read_barrier();

    if belongs && page.sequence(head) == sequence {
        Ok(Some(word))
    } else {
        Err(Raced)
    }
}
