// SPDX-License-Identifier: GPL-2.0

//! The ranges of the address space that are fixed once the kernel has booted.

use core::ops::Range;

/// Where things are. An address is only a number here: nothing in a range need be mapped.
pub(crate) struct Layout {
    /// The user half, without its first page, where an address is a null pointer plus an offset.
    pub(crate) user: Range<usize>,
    /// The kernel half, without the error pointers at its very end.
    pub(crate) kernel: Range<usize>,
    /// The room for the linear map, of which memory fills only a part.
    pub(crate) linear: Range<usize>,
    /// The parts of the kernel image that outlast boot. What lies between them is freed.
    pub(crate) image: [Range<usize>; 4],
    /// Where modules and generated code are loaded.
    pub(crate) modules: Range<usize>,
    /// The vmalloc area.
    pub(crate) vmalloc: Range<usize>,
}
