// SPDX-License-Identifier: GPL-2.0

//! A view of the slab that a page is part of, for readers that can take no lock.
//!
//! C header: `include/linux/slab_peek.h`.

mod protocol;

use super::{
    bindings,
    detail::SiteHandle,
    folio::Folio,
    modules::ModuleMap,
    nofault,
    page::Page,
    record::Name,
    sites::Tag,
    snapshot::{CacheLabel, Raced, Slots},
};
use core::{ops::Range, ptr};
use kernel::{
    bindings::kmem_cache,
    page::PAGE_SIZE,
    sync::barrier::{smp_mb, Read},
};
use protocol::Sighting;

/// A slab that a page was part of at some instant during `'a`.
///
/// # Invariants
///
/// `cache` owned that slab. A cache is freed an RCU grace period after its last slab, so it is
/// readable for `'a`.
pub(crate) struct Slab<'a> {
    cache: *const kmem_cache,
    sighting: Sighting<Folio<'a>>,
    kfence_object: Option<Range<usize>>,
}

impl<'a> Page<'a> {
    /// Makes one attempt to find the slab that this page is part of.
    #[inline]
    pub(crate) fn slab(&self) -> Result<Option<Slab<'a>>, Raced> {
        let Some(sighting) = protocol::find_slab(self)? else {
            return Ok(None);
        };

        // SAFETY: The helper only compares.
        if unsafe { bindings::addrinfo_helper_is_kfence_address(self.address()) } {
            return self.kfence_slab(sighting);
        }
        // Every cache is itself a slab object, so this slab has none yet.
        if !self.map().spans(sighting.cache_word) {
            return Err(Raced);
        }
        // INVARIANT: The protocol vouches for the cache, within the section of `'a`.
        Ok(Some(Slab {
            cache: ptr::with_exposed_provenance(sighting.cache_word),
            sighting,
            kfence_object: None,
        }))
    }

    /// A KFENCE page is a slab for ever, and its cache word outlives the cache.
    #[cold]
    fn kfence_slab(&self, sighting: Sighting<Folio<'a>>) -> Result<Option<Slab<'a>>, Raced> {
        let mut object = bindings::kfence_peek {
            cache: ptr::null(),
            addr: 0,
            size: 0,
        };
        // SAFETY: The function takes any address, in any context.
        if !unsafe { bindings::addrinfo_helper_kfence_peek(self.address(), &mut object) } {
            return Err(Raced);
        }
        // INVARIANT: KFENCE vouches for the cache, within the section of `'a`.
        Ok((!object.cache.is_null()).then_some(Slab {
            cache: object.cache,
            sighting,
            kfence_object: Some(object.addr..object.addr.wrapping_add(object.size)),
        }))
    }
}

impl Slab<'_> {
    #[inline]
    fn label(&self) -> *const bindings::kmem_cache_label {
        // SAFETY: The offset is a constant, and within the cache, which exists by the invariant.
        unsafe {
            self.cache
                .byte_add(bindings::kmem_cache_label_offset)
                .cast()
        }
    }

    /// The name of the slab's cache.
    #[inline]
    pub(crate) fn cache_label(&self) -> CacheLabel {
        let label = self.label();
        // SAFETY: The label is readable by the invariant. Of these fields only `merged` changes
        // after the cache is created, and by a single store.
        unsafe {
            CacheLabel {
                name: Name::from_padded((*label).name, (*label).truncated),
                merged: (&raw const (*label).merged).read_volatile(),
            }
        }
    }

    /// Where the slab's objects are.
    #[inline]
    pub(crate) fn slots(&self) -> Slots {
        let slab = self.sighting.head.range(self.sighting.order);
        if let Some(object) = &self.kfence_object {
            return Slots {
                slot_size: PAGE_SIZE,
                object_offset: object.start.wrapping_sub(slab.start),
                object_size: object.len(),
                is_kfence: true,
                slab,
            };
        }
        let label = self.label();
        // SAFETY: The label is readable by the invariant. Of these fields only `object_size`
        // changes after the cache is created, and by a single store.
        unsafe {
            Slots {
                slot_size: (*label).stride as usize,
                object_offset: (*label).first_offset as usize,
                object_size: (&raw const (*label).object_size).read_volatile() as usize,
                is_kfence: false,
                slab,
            }
        }
    }

    /// The code that allocated the object in a slot, unless that is free or has no tag.
    #[inline]
    pub(crate) fn site(&self, slot: usize, modules: &ModuleMap) -> Option<SiteHandle> {
        let head = self.sighting.head.head();
        // SAFETY: The head and the cache are readable by the invariants. The rest is arithmetic.
        let place = unsafe {
            bindings::addrinfo_helper_slab_peek_alloc_tag_ref(
                head.as_ptr(),
                self.cache,
                slot as u32,
            )
        };
        // The tags go with the slab, at once. So the place is checked, and then what was in it.
        let place = self.sighting.vouch_for(head, place).ok()?;
        if !head.map().spans(place) {
            return None;
        }
        let tag = self
            .sighting
            .vouch_for(head, nofault::read_word(place)?)
            .ok()?;
        modules.site(Tag(tag), head.section())
    }
}

impl<'a> protocol::PageLoads for Page<'a> {
    type Head = Folio<'a>;

    #[inline]
    fn head(&self) -> Option<Folio<'a>> {
        self.folio()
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
        head.head()
            .field::<usize, { bindings::ADDRINFO_SLAB_CACHE_OFFSET }>()
    }

    #[inline]
    fn sequence(&self, head: Folio<'a>) -> usize {
        // SAFETY: The helper only hashes its argument, and points into a static array of words.
        unsafe {
            bindings::addrinfo_helper_slab_peek_seq(head.head().as_ptr())
                .cast::<usize>()
                .read_volatile()
        }
    }

    #[inline]
    fn read_barrier(&self) {
        smp_mb(Read);
    }
}
