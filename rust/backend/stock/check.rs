// SPDX-License-Identifier: GPL-2.0

//! Tries the layouts from BTF on a cache of the module's own, before any answer relies on them.
//!
//! `red_left_pad` is tried only if all caches have red zones. Asking for them would switch on the
//! allocator's debugging branches for the rest of the boot.

use super::{page_frees, slab::CopiedSlab};
use crate::abstractions::{
    abi::record::Name, backend::Slab, bindings, mm::memory_map::MemoryMap, refuse,
    sync::rcu::ReadSection,
};
use core::ptr::NonNull;
use kernel::{
    bindings::{kmem_cache, kmem_cache_destroy, kmem_cache_free, page},
    prelude::*,
};

const NAME: &CStr = c"perf_addrinfo_check";
/// The size of its objects, which with this alignment differs from all the allocator's other sizes.
const SIZE: u32 = 203;
const ALIGNMENT: u32 = 64;
const OBJECTS: usize = 8;
/// How often a slab is read, since the freeing of another page can spoil an attempt.
const ATTEMPTS: usize = 100;

/// Checks that slabs read as they should, or says why not in the log. Pages must be being counted.
pub(super) fn check_slabs() -> Result {
    let map = KBox::pin_init(MemoryMap::new(), GFP_KERNEL)?;
    let cache = OwnCache::new()?;
    let mut head = None;
    for object in cache.objects.iter().flatten() {
        let found = ReadSection::enter(|section| check_object(&map, object.addr().get(), section));
        head = Some(found.map_err(|what| {
            refuse(fmt!(
                "{what} is not where BTF put it: build the module again for this kernel"
            ))
        })?);
    }

    let head = head.ok_or(ENOMEM)?;
    let before = page_frees::count(head);
    drop(cache);
    if page_frees::count(head) == before {
        return Err(refuse("mm_page_free does not fire when a slab is freed"));
    }
    Ok(())
}

/// Gives the first page of the object's slab, or what was wrong.
fn check_object(
    map: &MemoryMap,
    object: usize,
    section: ReadSection<'_>,
) -> Result<*const page, &'static str> {
    const UNREADABLE: &str = "the cache of a slab, or its name,";
    let page = map.page(object, section).ok_or(UNREADABLE)?;
    let slab = (0..ATTEMPTS).find_map(|_| CopiedSlab::of(&page).ok());
    let slab = slab.flatten().ok_or(UNREADABLE)?;
    if let Some(field) = wrong_field(&slab, object) {
        return Err(field);
    }
    let head = map.page(object & slab.slots().slab_size.wrapping_neg(), section);
    Ok(head.ok_or(UNREADABLE)?.as_ptr())
}

fn wrong_field(slab: &CopiedSlab, object: usize) -> Option<&'static str> {
    let (label, slots) = (slab.cache_label(), slab.slots());
    let in_slot = (object & slots.slab_size.wrapping_sub(1)).checked_rem(slots.slot_size);
    let fits = slots.object_offset.saturating_add(SIZE as usize) <= slots.slot_size
        && slots.slot_size <= slots.slab_size;
    let is_unmergeable = slab.flags & bindings::ADDRINFO_SLAB_NO_MERGE != 0;
    [
        (label.name == Name::new(NAME.to_bytes()), "kmem_cache.name"),
        (slots.object_size == SIZE as usize, "kmem_cache.object_size"),
        (slab.users == 1, "kmem_cache.refcount"),
        (is_unmergeable, "kmem_cache.flags"),
        (
            fits && in_slot == Some(slots.object_offset),
            "kmem_cache.size or red_left_pad",
        ),
    ]
    .into_iter()
    .find_map(|(is_right, field)| (!is_right).then_some(field))
}

/// A cache that exists only for the check.
///
/// # Invariants
///
/// `cache` is ours, and `objects` are all that has been allocated from it.
struct OwnCache {
    cache: NonNull<kmem_cache>,
    objects: [Option<NonNull<c_void>>; OBJECTS],
}

impl OwnCache {
    fn new() -> Result<Self> {
        // SAFETY: The name is a string, which the kernel copies.
        let cache =
            unsafe { bindings::addrinfo_helper_cache_create(NAME.as_char_ptr(), SIZE, ALIGNMENT) };
        let cache = NonNull::new(cache).ok_or(ENOMEM)?;
        // SAFETY: The cache has just been made.
        let allocate = |_| unsafe { bindings::addrinfo_helper_cache_alloc(cache.as_ptr()) };
        // INVARIANT: It cannot be merged, so nobody else has it.
        Ok(Self {
            cache,
            objects: core::array::from_fn(allocate).map(NonNull::new),
        })
    }
}

impl Drop for OwnCache {
    fn drop(&mut self) {
        // SAFETY: By the invariant the cache is ours, and these are all of its objects.
        unsafe {
            for object in self.objects.iter().flatten() {
                kmem_cache_free(self.cache.as_ptr(), object.as_ptr());
            }
            kmem_cache_destroy(self.cache.as_ptr());
        }
    }
}
