// SPDX-License-Identifier: GPL-2.0

//! A view of the slab that a page is part of, for readers that can take no lock.
//!
//! C header: `include/linux/slab_peek.h`.

mod protocol;

pub(crate) use protocol::{CacheLabel, Raced};

use super::{bindings, folio::Folio, page::Page, rcu::ReadSection, record::Name};
use core::{marker::PhantomData, ptr};
use kernel::{
    bindings::kmem_cache,
    sync::barrier::{smp_mb, Read},
};

/// A slab that a page was part of at some instant during `'a`.
///
/// # Invariants
///
/// `cache` owned that slab. A cache is freed an RCU grace period after its last slab, so its label
/// is readable for `'a`.
pub(crate) struct Slab<'a> {
    cache: *const kmem_cache,
    _section: PhantomData<&'a ReadSection>,
}

impl<'a> Page<'a> {
    /// Makes one attempt to find the slab that this page is part of.
    #[inline]
    pub(crate) fn slab(&self) -> Result<Option<Slab<'a>>, Raced> {
        let Some(word) = protocol::read_cache_word(self)? else {
            return Ok(None);
        };

        // SAFETY: The helper only compares.
        let cache = if unsafe { bindings::addrinfo_helper_is_kfence_address(self.address()) } {
            // A KFENCE page is a slab for ever, and its word outlives the cache.
            // SAFETY: The function takes any address, in any context.
            let cache = unsafe { bindings::addrinfo_helper_kfence_peek_cache(self.address()) };
            if cache.is_null() {
                return Ok(None);
            }
            cache.cast_const()
        } else if self.map().spans(word) {
            ptr::with_exposed_provenance(word)
        } else {
            // Every cache is itself a slab object, so this slab has none yet.
            return Err(Raced);
        };

        // INVARIANT: The protocol or KFENCE vouches for `cache`, within the section of `'a`.
        Ok(Some(Slab {
            cache,
            _section: PhantomData,
        }))
    }
}

impl Slab<'_> {
    /// The name of the slab's cache.
    #[inline]
    pub(crate) fn cache_label(&self) -> CacheLabel {
        // SAFETY: The label is readable by the invariant, and the offset is a constant. Only
        // `merged` changes after the cache is created, and by a single store.
        unsafe {
            let label: *const bindings::kmem_cache_label = self
                .cache
                .byte_add(bindings::kmem_cache_label_offset)
                .cast();
            CacheLabel {
                name: Name::from_padded((*label).name, (*label).truncated),
                merged: (&raw const (*label).merged).read_volatile(),
            }
        }
    }
}

impl<'a> protocol::PageLoads for Page<'a> {
    type Head = Folio<'a>;

    #[inline]
    fn head(&self) -> Option<Folio<'a>> {
        self.folio()
    }

    #[inline]
    fn is_within(&self, head: Folio<'a>) -> bool {
        head.contains(self)
    }

    #[inline]
    fn is_slab(&self, head: Folio<'a>) -> bool {
        head.is_slab()
    }

    #[inline]
    fn cache_word(&self, head: Folio<'a>) -> usize {
        // SAFETY: The descriptor is readable by the invariant of `Page`, and has a word there.
        unsafe {
            head.as_ptr()
                .byte_add(bindings::ADDRINFO_SLAB_CACHE_OFFSET)
                .cast::<usize>()
                .read_volatile()
        }
    }

    #[inline]
    fn sequence(&self, head: Folio<'a>) -> usize {
        // SAFETY: The helper only hashes its argument, and points into a static array of words.
        unsafe {
            bindings::addrinfo_helper_slab_peek_seq(head.as_ptr())
                .cast::<usize>()
                .read_volatile()
        }
    }

    #[inline]
    fn read_barrier(&self) {
        smp_mb(Read);
    }
}
