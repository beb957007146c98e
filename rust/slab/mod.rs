// SPDX-License-Identifier: GPL-2.0

//! A view of the slab that a page is part of, for readers that can take no lock.
//!
//! C header: `include/linux/slab_peek.h`.

mod addresses;
mod loads;
mod protocol;

use super::{
    arch, bindings,
    detail::SiteHandle,
    folio::Folio,
    modules::ModuleMap,
    page::Page,
    record::Name,
    sites::Tag,
    snapshot::{CacheLabel, Raced, Slots},
};
use addresses::{counter_index, is_kfence_address};
use core::{ops::Range, ptr};
use kernel::{bindings::kmem_cache, page::PAGE_SIZE};
use protocol::Sighting;

/// A slab that an address was in at some instant during `'a`.
///
/// # Invariants
///
/// `address` was in that slab, and `cache` owned it. A cache is freed an RCU grace period after its
/// last slab, so it is readable for `'a`.
///
/// # Examples
///
/// An address is narrowed to a page and then to a slab, from which only copies are kept.
///
/// ```
/// use kernel::addrinfo::{memory_map::MemoryMap, rcu::ReadSection};
///
/// let map = KBox::pin_init(MemoryMap::new(), GFP_KERNEL)?;
/// let slots_at = |address| {
///     ReadSection::enter(|section| {
///         let page = map.page(address, section)?;
///         // The freeing of another slab can spoil an attempt.
///         let slab = (0..8).find_map(|_| page.slab().ok())??;
///         Some(slab.slots())
///     })
/// };
///
/// let small = KBox::new([0u8; 256], GFP_KERNEL)?;
/// let slots = slots_at(small.as_ptr().addr()).ok_or(ENOENT)?;
/// assert!(slots.slab.contains(&small.as_ptr().addr()));
/// assert_eq!(slots.object_size, 256);
///
/// let large = KVec::<u8>::with_capacity(4 * kernel::page::PAGE_SIZE, GFP_KERNEL)?;
/// assert_eq!(slots_at(large.as_ptr().addr()), None);
/// # Ok::<(), Error>(())
/// ```
pub(crate) struct Slab<'a> {
    address: usize,
    cache: *const kmem_cache,
    sighting: Sighting<Folio<'a>>,
    kfence_object: Option<Range<usize>>,
}

impl<'a> Page<'a> {
    /// Makes one attempt to find the slab that this page is part of.
    #[inline]
    pub(crate) fn slab(&self) -> Result<Option<Slab<'a>>, Raced> {
        if !is_kfence_address(self.address()) {
            return self.slab_at_a_glance();
        }
        let Some(sighting) = protocol::find_slab(self)? else {
            return Ok(None);
        };
        // INVARIANT: KFENCE vouches for the cache, within the section of `'a`.
        Ok(kfence_object(self.address())?.map(|(cache, object)| Slab {
            address: self.address(),
            cache,
            sighting,
            kfence_object: Some(object),
        }))
    }

    /// The same without a call. It gives up on KFENCE's pages, as if it had lost a race.
    #[inline(always)]
    pub(crate) fn slab_at_a_glance(&self) -> Result<Option<Slab<'a>>, Raced> {
        let Some(sighting) = protocol::find_slab(self)? else {
            return Ok(None);
        };
        // A slab that is still being set up has no cache.
        if is_kfence_address(self.address()) || !self.map().is_pointer(sighting.cache_word) {
            return Err(Raced);
        }
        // INVARIANT: The protocol vouches for the cache, within the section of `'a`.
        Ok(Some(Slab {
            address: self.address(),
            cache: ptr::with_exposed_provenance(arch::untagged(sighting.cache_word)),
            sighting,
            kfence_object: None,
        }))
    }
}

/// A KFENCE page is a slab for ever, and its cache word outlives the cache.
#[cold]
fn kfence_object(address: usize) -> Result<Option<(*const kmem_cache, Range<usize>)>, Raced> {
    let mut object = bindings::kfence_peek {
        cache: ptr::null(),
        addr: 0,
        size: 0,
    };
    // SAFETY: The function takes any address, in any context.
    if !unsafe { bindings::addrinfo_helper_kfence_peek(address, &mut object) } {
        return Err(Raced);
    }
    let range = object.addr..object.addr.wrapping_add(object.size);
    Ok((!object.cache.is_null()).then_some((object.cache, range)))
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

    /// The code that allocated the object at the address, unless that is free or has no tag.
    ///
    /// It means nothing for an address that is in no object.
    #[inline(always)]
    pub(crate) fn site(&self, modules: &ModuleMap) -> Option<SiteHandle> {
        let (head, slots) = (self.sighting.head.head(), self.slots());
        let in_slab = self.address.wrapping_sub(slots.slab.start) as u32;
        let slot = in_slab
            .checked_div(slots.slot_size as u32)
            .filter(|_| !slots.is_kfence)?;
        // SAFETY: The head and the cache are readable by the invariants. The rest is arithmetic.
        let place = unsafe {
            bindings::addrinfo_helper_slab_peek_alloc_tag_ref(head.as_ptr(), self.cache, slot)
        };
        // The tags go with the slab, at once. So the place is checked, and then what was in it.
        let place = self.sighting.vouch_for(head, place).ok()?;
        let tag = self
            .sighting
            .vouch_for(head, arch::read_word_nofault(place)?)
            .ok()?;
        modules.site(Tag(tag), head.section())
    }
}

/// `slab_peek_seq()`.
#[inline]
fn sequence(head: &Page<'_>) -> usize {
    let index = counter_index(head.as_ptr());
    // SAFETY: It is a static array of words, with one for each such index.
    unsafe {
        (&raw const bindings::slab_peek_seqs)
            .cast::<usize>()
            .add(index)
            .read_volatile()
    }
}
