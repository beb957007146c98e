// SPDX-License-Identifier: GPL-2.0

//! Reads memory that may have been freed, and even unmapped.

use core::ptr;
use kernel::bindings::copy_from_kernel_nofault;

/// The word at an aligned address of RAM, unless that faults. It may be garbage: validate it.
#[inline]
pub(super) fn read_word(address: usize) -> Option<usize> {
    let mut word = 0usize;
    let from = ptr::with_exposed_provenance(address);
    // SAFETY: The function takes any source, and `word` has room for what is copied.
    let status =
        unsafe { copy_from_kernel_nofault((&raw mut word).cast(), from, size_of::<usize>()) };
    (status == 0).then_some(word)
}
