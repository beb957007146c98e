// SPDX-License-Identifier: GPL-2.0

//! What the classifier may ask about the machine. It needs only `core`, so the tests can fake it.

use crate::abstractions::{
    detail::SiteHandle,
    layout::{Layout, Section},
    record::Name,
    snapshot::{CacheLabel, CpuArea, FolioState, PercpuCopy, Raced, Slots},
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

    /// The address ranges that are fixed at boot.
    fn layout(&self) -> &Layout;

    /// The address that the CPU would look up, which has no tag. All that follow take only such.
    fn untagged(&self, address: usize) -> usize;

    /// The kernel stack of the task that was sampled.
    fn own_stack(&self) -> Range<usize>;

    /// The physical address that a kernel address is mapped to, if it is mapped.
    fn translate(&self, address: usize) -> Result<Option<usize>, Raced>;

    /// Whether an address in the module area is mapped to memory that was allocated for code.
    fn is_for_code(&self, address: usize) -> bool;

    /// `page` and `slab` in one, for the usual case. It is quicker, and gives up on any other.
    fn glance(&self, address: usize) -> Option<(Self::Page, Option<Self::Slab>)>;

    /// The page behind an address in the linear map, unless that is a hole.
    fn page(&self, address: usize) -> Option<Self::Page>;

    /// The page at a physical address, unless that is a hole or a device.
    fn physical_page(&self, physical: usize) -> Option<Self::Page>;

    /// The NUMA node of a page.
    fn node(&self, page: &Self::Page) -> u16;

    /// One reading of a page's folio, unless what was read does not fit together.
    fn folio(&self, page: &Self::Page) -> Option<FolioState>;

    /// One search for the buddy allocator's free block that has the page in it.
    fn free_block(&self, page: &Self::Page) -> Option<Range<usize>>;

    /// One attempt to find the slab that the page is part of, if it is.
    fn slab(&self, page: &Self::Page) -> Result<Option<Self::Slab>, Raced>;

    /// The cache that owns a slab.
    fn cache_label(&self, slab: &Self::Slab) -> CacheLabel;

    /// Where a slab's objects are.
    fn slots(&self, slab: &Self::Slab) -> Slots;

    /// The code that allocated the object at the address that led to a slab. KFENCE's have none.
    fn object_site(&self, slab: &Self::Slab) -> Option<SiteHandle>;

    /// The module that owns an address, and which part of it that is.
    fn module_section(&self, address: usize) -> Option<(&Name, Section)>;

    /// Whose per-CPU memory an address is.
    fn percpu(&self, address: usize) -> Option<PercpuCopy>;

    /// Whether a per-CPU pointer is to a static variable of a module.
    fn is_module_percpu(&self, pointer: usize) -> bool;

    /// The IRQ stack or the entry area that has an address in it.
    fn cpu_area(&self, address: usize) -> Option<CpuArea>;
}
