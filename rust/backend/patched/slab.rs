// SPDX-License-Identifier: GPL-2.0

//! A view of a slab, through the label that the patches give to each cache.
//!
//! C header: `include/linux/slab_peek.h`.

use crate::abstractions::{
    abi::record::Name,
    arch, backend, bindings,
    mm::{
        folio::Folio,
        page::Page,
        slab::{
            counter_index, is_kfence_address,
            protocol::{self, Sighting},
            COUNTER_BITS,
        },
        snapshot::{CacheLabel, KfenceObject, Raced, Slots},
    },
};
use core::ptr;
use kernel::{bindings::kmem_cache, page::PAGE_SIZE, prelude::*};

#[cfg(CONFIG_MEM_ALLOC_PROFILING)]
use crate::abstractions::mm::sites::Tag;

static_assert!(COUNTER_BITS == bindings::ADDRINFO_SLAB_PEEK_SEQ_BITS);

/// A slab that a page was part of at some instant during `'a`.
///
/// # Invariants
///
/// `cache` owned that slab. A cache is freed an RCU grace period after its last slab, so it is
/// readable for `'a`. `stride` is that of its label.
pub(crate) struct LabelledSlab<'a> {
    #[cfg_attr(not(CONFIG_MEM_ALLOC_PROFILING), expect(dead_code))]
    address: usize,
    stride: u32,
    cache: *const kmem_cache,
    sighting: Sighting<Folio<'a>>,
}

impl<'a> LabelledSlab<'a> {
    /// Makes one attempt to find the slab that `page` is part of.
    #[inline(always)]
    pub(super) fn of(page: &Page<'a>) -> Result<Option<Self>, Raced> {
        let Some(sighting) = protocol::find_slab(page)? else {
            return Ok(None);
        };
        // A slab that is still being set up has no cache, and a KFENCE page keeps one that is gone.
        if is_kfence_address(page.address()) || !page.map().is_pointer(sighting.cache_word) {
            return Err(Raced);
        }
        let cache = ptr::with_exposed_provenance(arch::untagged(sighting.cache_word));
        // SAFETY: The protocol vouches for the cache, within the section of `'a`.
        let stride = unsafe { (*label_of(cache)).stride };
        // INVARIANT: The protocol vouches for the cache, and the stride has just been read.
        Ok(Some(Self {
            address: page.address(),
            stride,
            cache,
            sighting,
        }))
    }
}

impl backend::Slab for LabelledSlab<'_> {
    #[inline]
    fn cache_label(&self) -> CacheLabel {
        // SAFETY: The cache is readable, by the invariant.
        unsafe { copy_label(self.cache) }
    }

    #[inline]
    fn slots(&self) -> Slots {
        let label = label_of(self.cache);
        // SAFETY: The cache is readable, by the invariant. Of these fields only `object_size`
        // changes after it is created, and by a single store.
        unsafe {
            Slots {
                slab_size: PAGE_SIZE.wrapping_shl(self.sighting.order),
                slot_size: self.stride as usize,
                object_offset: (*label).first_offset as usize,
                object_size: (&raw const (*label).object_size).read_volatile() as usize,
            }
        }
    }

    #[cfg(CONFIG_MEM_ALLOC_PROFILING)]
    #[inline]
    fn object_tag(&self) -> Option<Tag> {
        let size = PAGE_SIZE.wrapping_shl(self.sighting.order);
        let slot = ((self.address & size.wrapping_sub(1)) as u32).checked_div(self.stride)?;
        let head = self.sighting.head.head();
        // SAFETY: The head is readable by the invariant of `Page`, and the cache by that of `Self`.
        // The function only computes with `slot`.
        let place = unsafe { bindings::slab_peek_alloc_tag_ref(head.as_ptr(), self.cache, slot) };
        // The tags go with the slab, at once. So the place is checked, and then what was in it.
        let place = self.sighting.vouch_for(head, place.addr()).ok()?;
        head.map().is_pointer(place).then_some(())?;
        // SAFETY: The slab has lasted, so the place is in its vector of tags, or for the slab's
        // unused tail just after that. It is in the kernel half, where the vector is from
        // `kmalloc()`.
        let word = unsafe { arch::read_word_or(place, 0) };
        self.sighting.vouch_for(head, Tag(word)).ok()
    }
}

#[inline]
fn label_of(cache: *const kmem_cache) -> *const bindings::kmem_cache_label {
    // SAFETY: It is a constant.
    let offset = unsafe { bindings::kmem_cache_label_offset };
    cache.wrapping_byte_add(offset).cast()
}

/// Copies the name of a cache.
///
/// # Safety
///
/// `cache` is readable during the call.
#[inline]
unsafe fn copy_label(cache: *const kmem_cache) -> CacheLabel {
    let label = label_of(cache);
    // SAFETY: The label is within the cache, which the caller vouches for. Of these fields only
    // `merged` changes after the cache is created, and by a single store.
    unsafe {
        CacheLabel {
            name: Name::from_padded((*label).name, (*label).truncated),
            merged: (&raw const (*label).merged).read_volatile(),
        }
    }
}

/// Asks KFENCE about a page of its pool. The guard pages there are not slabs, and have no object.
pub(super) fn kfence_object(page: &Page<'_>) -> Result<Option<KfenceObject>, Raced> {
    if protocol::find_slab(page)?.is_none() {
        return Ok(None);
    }
    let mut object = bindings::kfence_peek {
        cache: ptr::null(),
        addr: 0,
        size: 0,
    };
    // SAFETY: The function takes any address, in any context.
    if !unsafe { bindings::addrinfo_helper_kfence_peek(page.address(), &mut object) } {
        return Err(Raced);
    }
    if object.cache.is_null() {
        return Ok(None);
    }
    // SAFETY: KFENCE clears this pointer a grace period before the cache is freed, and `page` is
    // within a read-side section.
    let cache = unsafe { copy_label(object.cache) };
    Ok(Some((
        cache,
        object.addr..object.addr.wrapping_add(object.size),
    )))
}

/// Reads the counter that `slab_peek_seq()` gives.
#[inline]
pub(super) fn sequence(head: &Page<'_>) -> usize {
    // SAFETY: The array is a static of `1 << COUNTER_BITS` words, and the index has that many bits.
    unsafe {
        (&raw const bindings::slab_peek_seqs)
            .cast::<usize>()
            .add(counter_index(head.as_ptr()))
            .read_volatile()
    }
}
