// SPDX-License-Identifier: GPL-2.0

//! The record that `PERF_SAMPLE_ADDRINFO_DETAIL` adds to a sample.
//!
//! The UAPI header defines it. `uapi.rs` checks this copy against that at compile time.

use core::ops::Range;

/// Refines the type of an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub(crate) enum Kind {
    /// The sample has no address.
    None = 0,
    /// In the first page: a null pointer plus an offset.
    Null = 1,
    /// In neither half of the address space.
    NonCanonical = 2,
    /// An errno in a pointer.
    ErrPtr = 3,
    /// In the user half.
    User = 4,
    /// A page's descriptor.
    Vmemmap = 5,
    /// A stack for NMIs and the like.
    ExceptionStack = 6,
    /// What a CPU needs to enter the kernel.
    EntryArea = 7,
    /// In the fixmap.
    Fixmap = 8,
    /// In KASAN's shadow.
    KasanShadow = 9,
    /// In the address space of a virtual machine.
    Guest = 10,
    /// None of the others.
    Other = 11,
    /// A folio of a file.
    PageCache = 12,
    /// A folio of anonymous memory.
    Anon = 13,
    /// A page table.
    PageTable = 14,
    /// From `kmalloc()`, but too large for a slab.
    LargeKmalloc = 15,
    /// A folio of hugetlbfs.
    Hugetlb = 16,
    /// Free in the buddy allocator.
    Free = 17,
    /// Set aside at boot.
    Reserved = 18,
    /// One CPU's copy of per-CPU data.
    Percpu = 19,
    /// A page of which no more is known.
    KernelPage = 20,
    /// Instructions.
    Code = 21,
    /// Read-only data.
    Rodata = 22,
    /// Writable data.
    Data = 23,
    /// Writable data that starts as zero.
    Bss = 24,
    /// Mapped in the vmalloc area.
    Vmalloc = 25,
    /// A stack for interrupts.
    IrqStack = 26,
    /// Mapped to nothing.
    Unmapped = 27,
    /// A task's kernel stack.
    TaskStack = 28,
    /// Mapped in the module area, but part of no module.
    Generated = 29,
    /// The place of an object in a slab.
    Object = 30,
    /// In a slab, but in no object.
    Metadata = 31,
    /// An object that KFENCE allocated.
    Kfence = 32,
}

/// Stands for a line of code that allocates. It is not reused while the module is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SiteHandle(pub(crate) u64);

/// Laid out as `struct perf_addrinfo_detail`: with no padding, every byte is initialised.
///
/// A field is zero unless its bit is set in `valid`. Those of a decoded access have no bit, and
/// are filled in after classification.
///
/// # Examples
///
/// ```
/// use kernel::addrinfo::detail::{Detail, Kind};
///
/// let detail = Detail::new(Kind::Object);
/// assert_eq!(detail.offset(), None);
/// assert_eq!(detail.within(&(0x1000..0x10c0), 0x1008).offset(), Some(8));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Detail {
    pub(super) kind: Kind,
    pub(super) node: u16,
    pub(super) valid: u32,
    pub(super) cpu: u32,
    pub(super) insn_offset: i16,
    pub(super) width: u16,
    pub(super) offset: u64,
    pub(super) size: u64,
    pub(super) site_or_frame: u64,
}

impl Detail {
    pub(super) const HAS_OFFSET: u32 = 1 << 0;
    pub(super) const HAS_SIZE: u32 = 1 << 1;
    pub(super) const HAS_CPU: u32 = 1 << 2;
    pub(super) const HAS_NODE: u32 = 1 << 3;
    pub(super) const HAS_SITE: u32 = 1 << 4;
    pub(super) const HAS_PFN: u32 = 1 << 5;

    /// A kind and nothing else.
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

    /// What the address is.
    #[inline]
    pub(crate) const fn kind(&self) -> Kind {
        self.kind
    }

    /// The offset of the address in the thing, if that is known.
    #[inline]
    pub(crate) fn offset(&self) -> Option<u64> {
        (self.valid & Self::HAS_OFFSET != 0).then_some(self.offset)
    }

    /// Adds the offset in a thing that has no size to speak of.
    #[inline]
    pub(crate) const fn at_offset(mut self, offset: usize) -> Self {
        self.offset = offset as u64;
        self.valid |= Self::HAS_OFFSET;
        self
    }

    /// Adds the size of `thing`, and the offset of `address` in it.
    #[inline]
    pub(crate) const fn within(mut self, thing: &Range<usize>, address: usize) -> Self {
        self.size = thing.end.wrapping_sub(thing.start) as u64;
        self.valid |= Self::HAS_SIZE;
        self.at_offset(address.wrapping_sub(thing.start))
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

    /// Adds the code that allocated the memory, if that is known.
    #[inline]
    pub(crate) const fn allocated_at(mut self, site: Option<SiteHandle>) -> Self {
        self.add_site(site);
        self
    }

    /// The same, in place.
    #[inline]
    pub(crate) const fn add_site(&mut self, site: Option<SiteHandle>) {
        if let Some(SiteHandle(handle)) = site {
            self.site_or_frame = handle;
            self.valid = self.valid & !Self::HAS_PFN | Self::HAS_SITE;
        }
    }

    /// Adds the page frame that a descriptor describes.
    #[inline]
    pub(crate) const fn describing(mut self, frame: usize) -> Self {
        self.site_or_frame = frame as u64;
        self.valid = self.valid & !Self::HAS_SITE | Self::HAS_PFN;
        self
    }
}
