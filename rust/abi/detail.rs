// SPDX-License-Identifier: GPL-2.0

//! The record that `PERF_SAMPLE_ADDRINFO_DETAIL` adds to a sample.
//!
//! `uapi.rs` checks its layout against the UAPI header at compile time. It needs only `core`.

use super::kinds::Kind;
use core::ops::Range;

/// Stands for a line of code that allocates. It is not reused while the module is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SiteHandle(pub(crate) u64);

/// The second record, laid out as `struct perf_addrinfo_detail`. It has no padding.
///
/// A field is zero unless its bit is set in `valid`. Those of a decoded access have no bit, and
/// are filled in after classification.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Detail {
    pub(in crate::abstractions) kind: Kind,
    pub(in crate::abstractions) node: u16,
    pub(in crate::abstractions) valid: u32,
    pub(in crate::abstractions) cpu: u32,
    pub(in crate::abstractions) insn_offset: i16,
    pub(in crate::abstractions) width: u16,
    pub(in crate::abstractions) offset: u64,
    pub(in crate::abstractions) size: u64,
    pub(in crate::abstractions) site_or_frame: u64,
}

impl Detail {
    pub(super) const HAS_OFFSET: u32 = 1 << 0;
    pub(super) const HAS_SIZE: u32 = 1 << 1;
    pub(super) const HAS_CPU: u32 = 1 << 2;
    pub(super) const HAS_NODE: u32 = 1 << 3;
    pub(super) const HAS_SITE: u32 = 1 << 4;
    pub(super) const HAS_PFN: u32 = 1 << 5;

    /// Makes a record with a kind and nothing else.
    #[inline]
    pub(crate) const fn new(kind: Kind) -> Self {
        Self {
            kind,
            node: 0,
            valid: 0,
            cpu: 0,
            insn_offset: 0,
            width: 0,
            offset: 0,
            size: 0,
            site_or_frame: 0,
        }
    }

    /// Returns the kind of the address.
    #[inline]
    pub(crate) const fn kind(&self) -> Kind {
        self.kind
    }

    /// Returns the offset of the address in its object, if that is known.
    #[inline]
    pub(crate) fn offset(&self) -> Option<u64> {
        (self.valid & Self::HAS_OFFSET != 0).then_some(self.offset)
    }

    /// Adds the offset in an object that has no size to speak of.
    #[inline]
    pub(crate) const fn at_offset(mut self, offset: usize) -> Self {
        self.offset = offset as u64;
        self.valid |= Self::HAS_OFFSET;
        self
    }

    /// Adds the size of `object`, and the offset of `address` in it.
    #[inline]
    pub(crate) const fn within(mut self, object: &Range<usize>, address: usize) -> Self {
        self.size = object.end.wrapping_sub(object.start) as u64;
        self.valid |= Self::HAS_SIZE;
        self.at_offset(address.wrapping_sub(object.start))
    }

    /// Adds the CPU that owns the memory.
    #[inline]
    pub(crate) const fn of_cpu(mut self, cpu: u32) -> Self {
        self.cpu = cpu;
        self.valid |= Self::HAS_CPU;
        self
    }

    /// Adds the NUMA node of the memory, if that is known.
    #[inline]
    pub(crate) const fn on_node(mut self, node: Option<u16>) -> Self {
        if let Some(node) = node {
            self.node = node;
            self.valid |= Self::HAS_NODE;
        }
        self
    }

    /// Adds the code that allocated the memory.
    #[inline]
    pub(crate) const fn set_site(&mut self, site: SiteHandle) {
        self.site_or_frame = site.0;
        self.valid = self.valid & !Self::HAS_PFN | Self::HAS_SITE;
    }

    /// Leaves out what tells one object from another of its sort.
    pub(crate) const fn of_any_object(mut self) -> Self {
        self.valid &= Self::HAS_OFFSET | Self::HAS_SIZE | Self::HAS_SITE;
        (self.node, self.cpu) = (0, 0);
        if self.valid & Self::HAS_SITE == 0 {
            self.site_or_frame = 0;
        }
        self
    }

    /// Adds the page frame that a descriptor describes.
    #[inline]
    pub(crate) const fn describing(mut self, frame: usize) -> Self {
        self.site_or_frame = frame as u64;
        self.valid = self.valid & !Self::HAS_SITE | Self::HAS_PFN;
        self
    }
}
