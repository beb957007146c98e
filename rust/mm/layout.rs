// SPDX-License-Identifier: GPL-2.0

//! The ranges of the address space that are fixed once the kernel has booted. It needs only `core`.

use crate::abstractions::abi::kinds::Kind;
use core::ops::Range;

/// Where things are. An address is only a number here: nothing in a range need be mapped.
pub(crate) struct Layout {
    /// The user half, without its first page, where an address is a null pointer plus an offset.
    pub(crate) user: Range<usize>,
    /// The kernel half, without the error pointers at its very end.
    pub(crate) kernel: Range<usize>,
    /// The room for the linear map, of which memory fills only a part.
    pub(crate) linear: Range<usize>,
    /// The parts of the kernel image that outlast boot, in ascending order. The rest is freed.
    pub(crate) image: [Section; 4],
    /// Where the last of those parts turns into the bss.
    pub(crate) bss_start: usize,
    /// Where modules and generated code are loaded. It may include the vmalloc area.
    pub(crate) modules: Range<usize>,
    /// The vmalloc area.
    pub(crate) vmalloc: Range<usize>,
    /// The symbols of the kernel's static per-CPU variables. The CPUs' copies are elsewhere.
    pub(crate) percpu_symbols: Range<usize>,
    /// The room for the array of page descriptors, from where that of frame 0 would be.
    pub(crate) vmemmap: Range<usize>,
    /// The size of a page descriptor.
    pub(crate) descriptor_size: usize,
    /// The room for the entry areas of all CPUs, if the architecture has such.
    pub(crate) entry_areas: Range<usize>,
    /// The exception stacks, as offsets in a CPU's entry area.
    pub(crate) exception_stacks: [Range<usize>; 6],
    /// The fixmap.
    pub(crate) fixmap: Range<usize>,
    /// KASAN's shadow, which is empty without KASAN.
    pub(crate) kasan_shadow: Range<usize>,
}

/// The bounds of the kernel image's sections, as the linker gave them.
#[derive(Clone)]
pub(crate) struct KernelImage {
    /// The code.
    pub(crate) text: Range<usize>,
    /// The constants.
    pub(crate) rodata: Range<usize>,
    /// Where the data starts.
    #[allow(dead_code, reason = "on some architectures all data follows `init`")]
    pub(crate) data_start: usize,
    /// What is freed after boot.
    pub(crate) init: Range<usize>,
    /// The bss, and whatever follows that in the image.
    pub(crate) bss: Range<usize>,
    /// The symbols of the static per-CPU variables.
    pub(crate) percpu: Range<usize>,
    /// The address of the top-level page table, or of a copy of that.
    pub(crate) page_table: usize,
}

/// A part of the kernel image or of a module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Section {
    /// Its addresses.
    pub(crate) range: Range<usize>,
    /// What it holds.
    pub(crate) kind: Kind,
}
