// SPDX-License-Identifier: GPL-2.0

//! Copies of what was true of some memory a moment ago. They hold no pointer that is followed.
//!
//! It needs only `core`.

use crate::abstractions::abi::record::Name;
use core::ops::Range;

/// The memory was changing hands, and no answer could be validated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Raced;

/// What a lockless reader may know about a slab cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CacheLabel {
    /// For a merged cache, the name of the first of its users.
    pub(crate) name: Name,
    /// Whether another cache has ever been merged into it.
    pub(crate) merged: bool,
}

/// The cache and the addresses of an object that KFENCE allocated.
pub(crate) type KfenceObject = (CacheLabel, Range<usize>);

/// How a slab is divided: into as many slots as fit, each of which has one object in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Slots {
    /// The bytes of the slab. That is a power of two, to which its address is aligned.
    pub(crate) slab_size: usize,
    /// The distance from one object to the next.
    pub(crate) slot_size: usize,
    /// Where in its slot an object starts.
    pub(crate) object_offset: usize,
    /// The size of an object, without the allocator's own data.
    pub(crate) object_size: usize,
}

/// A folio, or a page that is not part of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FolioState {
    /// Its addresses in the linear map.
    pub(crate) range: Range<usize>,
    /// What it is for.
    pub(crate) usage: Usage,
}

/// What the descriptor of a folio says that it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Usage {
    /// It holds a file's data.
    PageCache,
    /// It holds anonymous memory.
    Anon,
    /// It is a page table.
    PageTable,
    /// It came from `kmalloc()`, but is too large for a slab.
    LargeKmalloc,
    /// It belongs to hugetlbfs.
    Hugetlb,
    /// It was set aside at boot.
    Reserved,
    /// Nothing refers to it. It may be free, or the inside of a block that is not a folio.
    Unreferenced,
    /// None of the others.
    Unknown,
}

/// An address in per-CPU memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PercpuCopy {
    /// The CPU whose copy it is.
    pub(crate) cpu: u32,
    /// The per-CPU pointer, which is the same for every CPU's copy.
    pub(crate) pointer: usize,
}

/// Memory that is mapped for the use of one CPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CpuArea {
    /// Its addresses.
    pub(crate) range: Range<usize>,
    /// The CPU that uses it.
    pub(crate) cpu: u32,
}
