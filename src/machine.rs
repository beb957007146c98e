// SPDX-License-Identifier: GPL-2.0

//! What the classifier may ask about the machine. It needs only `core`, so the tests can fake it.

use crate::abstractions::{
    abi::{detail::SiteHandle, record::Name},
    mm::{
        layout::{Layout, Section},
        snapshot::{CacheLabel, CpuArea, FolioState, KfenceObject, PercpuCopy, Raced, Slots},
    },
};
use core::ops::Range;

/// The machine, for the length of one sample. No answer need be the same twice.
///
/// It is passed by value, so that a function can end in a jump to the next.
pub(crate) trait Machine: Copy {
    /// Proof that there is memory behind an address.
    type Page;

    /// Proof that a page was part of a slab.
    type Slab;

    /// Proof that an address was mapped.
    type Mapping;

    /// Returns the address ranges that are fixed at boot.
    fn layout(&self) -> &Layout;

    /// Removes an address's tag, as the CPU would. The other methods take no address with one.
    fn untagged(&self, address: usize) -> usize;

    /// Returns the kernel stack of the task that was sampled.
    fn own_stack(&self) -> Range<usize>;

    /// Finds what a kernel address is mapped to, if it is mapped.
    fn mapping(&self, address: usize) -> Result<Option<Self::Mapping>, Raced>;

    /// Says whether a mapping is still the same.
    fn has_lasted(&self, mapping: &Self::Mapping) -> bool;

    /// Says whether a mapping in the module area is of memory that was allocated for code.
    fn is_for_code(&self, mapping: &Self::Mapping) -> bool;

    /// Finds the page that a mapping leads to, unless that is a hole or a device.
    fn mapped_page(&self, mapping: &Self::Mapping) -> Option<Self::Page>;

    /// Finds the page behind an address in the linear map, unless that is a hole.
    fn page(&self, address: usize) -> Option<Self::Page>;

    /// Returns the NUMA node of a page.
    fn node(&self, page: &Self::Page) -> u16;

    /// Reads a page's folio once, unless what was read does not fit together.
    fn folio(&self, page: &Self::Page) -> Option<FolioState>;

    /// Finds the code that allocated a page's folio.
    fn folio_site(&self, page: &Self::Page) -> Option<SiteHandle>;

    /// Searches for the buddy allocator's free block that has the page in it.
    fn free_block(&self, page: &Self::Page) -> Option<Range<usize>>;

    /// Says whether the buddy allocator has exactly this block.
    fn is_free_block(&self, block: &Range<usize>) -> bool;

    /// Says whether an address is in KFENCE's pool, whose pages only look like slabs.
    fn is_kfence_address(&self, address: usize) -> bool;

    /// Makes one attempt to find the last object in a page of that pool, with its cache.
    fn kfence_object(&self, page: &Self::Page) -> Result<Option<KfenceObject>, Raced>;

    /// Makes one attempt to find the slab that a page is part of. On KFENCE's objects, all fail.
    fn slab(&self, page: &Self::Page) -> Result<Option<Self::Slab>, Raced>;

    /// Names the cache that owns a slab.
    fn cache_label(&self, slab: &Self::Slab) -> CacheLabel;

    /// Says where a slab's objects are.
    fn slots(&self, slab: &Self::Slab) -> Slots;

    /// Finds the code that allocated the object at the address that led to a slab.
    fn object_site(&self, slab: &Self::Slab) -> Option<SiteHandle>;

    /// Finds the module that owns an address, and which part of it that is.
    fn module_section(&self, address: usize) -> Option<(&Name, Section)>;

    /// Says whose per-CPU memory an address is.
    fn percpu(&self, address: usize) -> Option<PercpuCopy>;

    /// Says whether a per-CPU pointer is to a static variable of a module.
    fn is_module_percpu(&self, pointer: usize) -> bool;

    /// Finds the IRQ stack or the entry area that has an address in it.
    fn cpu_area(&self, address: usize) -> Option<CpuArea>;
}
