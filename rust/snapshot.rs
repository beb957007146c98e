// SPDX-License-Identifier: GPL-2.0

//! Copies of what was true of some memory a moment ago. They hold no pointer that is followed.

use super::{detail::SiteHandle, record::Name};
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

/// How a slab is divided: into as many slots as fit, each of which has one object in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Slots {
    pub(crate) slab: Range<usize>,
    pub(crate) slot_size: usize,
    /// Where in its slot an object starts.
    pub(crate) object_offset: usize,
    pub(crate) object_size: usize,
    /// KFENCE gives an object a page, as a slab with one slot.
    pub(crate) is_kfence: bool,
}

/// A folio, or a page that is not part of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FolioState {
    /// Its addresses in the linear map.
    pub(crate) range: Range<usize>,
    pub(crate) usage: Usage,
    pub(crate) site: Option<SiteHandle>,
}

/// What the descriptor of a folio says that it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Usage {
    PageCache,
    Anon,
    PageTable,
    LargeKmalloc,
    Hugetlb,
    Reserved,
    /// Nothing refers to it. It may be free, or the inside of a block that is not a folio.
    Unreferenced,
    Unknown,
}

/// An address in per-CPU memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PercpuCopy {
    pub(crate) cpu: u32,
    /// The per-CPU pointer, which is the same for every CPU's copy.
    pub(crate) pointer: usize,
}

/// Memory that is mapped for the use of one CPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CpuArea {
    pub(crate) range: Range<usize>,
    pub(crate) cpu: u32,
}
