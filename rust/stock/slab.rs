// SPDX-License-Identifier: GPL-2.0

//! A copy of what is known of the slab that a page is part of.
//!
//! Here a cache and its name are freed as soon as their last slab is. So they are read without
//! faulting, and believed only if the slab is still there afterwards.

#[path = "../slab/addresses.rs"]
pub(super) mod addresses;
#[path = "../slab/loads.rs"]
mod loads;
#[path = "../slab/protocol.rs"]
mod protocol;

use super::{
    arch, bindings,
    detail::SiteHandle,
    folio::Folio,
    image,
    modules::ModuleMap,
    page::Page,
    record::Name,
    snapshot::{CacheLabel, Raced, Slots},
    stock::{
        layouts,
        page_frees::{self, Since},
        read_name,
    },
};
use addresses::is_kfence_address;
use core::marker::PhantomData;
use protocol::Sighting;

// The protocol takes the cache from the word that in a tail page leads to the head.
const _: () = assert!(layouts::SLAB_CACHE == bindings::ADDRINFO_PAGE_LINK_OFFSET);

/// A slab that an address was in at some instant during `'a`.
pub(crate) struct Slab<'a> {
    name: Name,
    slots: Slots,
    pub(super) flags: u32,
    pub(super) users: i32,
    section: PhantomData<&'a ()>,
}

impl<'a> Page<'a> {
    /// Makes one attempt to find the slab that this page is part of.
    ///
    /// It finds none in KFENCE's pages, whose cache word outlives the cache.
    pub(crate) fn slab(&self) -> Result<Option<Slab<'a>>, Raced> {
        let since = Since::now();
        let sighting = protocol::find_slab(self)?;
        let Some(sighting) = sighting.filter(|_| !is_kfence_address(self.address())) else {
            return Ok(None);
        };
        self.copy_slab(&sighting, since).map(Some).ok_or(Raced)
    }

    /// The same: there is no quicker way.
    #[inline]
    pub(crate) fn slab_at_a_glance(&self) -> Result<Option<Slab<'a>>, Raced> {
        self.slab()
    }

    fn copy_slab(&self, sighting: &Sighting<Folio<'a>>, since: Since) -> Option<Slab<'a>> {
        // A slab that is still being set up has no cache.
        let cache = sighting.cache_word;
        (since.has_no_gap() && self.is_in_memory(cache)).then_some(())?;
        let word = |offset| arch::read_word_nofault(cache.wrapping_add(offset));
        let number = |offset| word(offset).map(|word| word as u32);

        let flags = number(layouts::CACHE_FLAGS)?;
        let users = number(layouts::CACHE_USERS)? as i32;
        let slots = Slots {
            slab: sighting.head.range(sighting.order),
            slot_size: number(layouts::CACHE_STRIDE)? as usize,
            object_offset: match flags & bindings::ADDRINFO_SLAB_RED_ZONE {
                0 => 0,
                _ => number(layouts::CACHE_LEFT_PAD)? as usize,
            },
            object_size: number(layouts::CACHE_OBJECT_SIZE)? as usize,
            is_kfence: false,
        };

        // Garbage must not be followed, since some memory is not safe to read. With a wrong layout,
        // which the check at load has yet to find, even a pointer that has been validated is that.
        let name = word(layouts::CACHE_NAME).filter(|_| self.has_lasted(sighting, since))?;
        let image = image::bounds();
        let is_constant = (image.rodata.addr()..image.rodata_end.addr()).contains(&name);
        let name = read_name(Some(name).filter(|&name| is_constant || self.is_in_memory(name))?)?;

        self.has_lasted(sighting, since).then_some(Slab {
            name,
            slots,
            flags,
            users,
            section: PhantomData,
        })
    }

    fn is_in_memory(&self, address: usize) -> bool {
        let (map, section) = (self.map(), self.section());
        map.page_at_a_glance(address, section).is_some() || map.page(address, section).is_some()
    }

    /// The counter changes a while after the type, and nothing holds the cache for that while.
    fn has_lasted(&self, sighting: &Sighting<Folio<'a>>, since: Since) -> bool {
        arch::read_barrier();
        sighting.vouch_for(self, sighting.head.is_slab()) == Ok(true) && since.has_no_gap()
    }
}

impl Slab<'_> {
    /// The name of the slab's cache. That counts as merged only while it has several users.
    pub(crate) fn cache_label(&self) -> CacheLabel {
        CacheLabel {
            name: self.name,
            merged: self.users > 1,
        }
    }

    /// Where the slab's objects are.
    pub(crate) fn slots(&self) -> Slots {
        self.slots.clone()
    }

    /// The kernel exports no way to an object's allocation tag.
    pub(crate) fn site(&self, _: &ModuleMap) -> Option<SiteHandle> {
        None
    }
}

#[inline]
fn sequence(head: &Page<'_>) -> usize {
    page_frees::count(head.as_ptr())
}
