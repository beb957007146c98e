// SPDX-License-Identifier: GPL-2.0

//! Reads memory that may have been freed, and even unmapped.

use core::ptr;
use kernel::bindings::copy_from_kernel_nofault;

/// Fills `buffer` from RAM, unless that faults. It may be garbage: validate it.
#[inline]
pub(super) fn read(address: usize, buffer: &mut [u8]) -> bool {
    let from = ptr::with_exposed_provenance(address);
    // SAFETY: The function takes any source, and `buffer` has room for what is copied.
    unsafe { copy_from_kernel_nofault(buffer.as_mut_ptr().cast(), from, buffer.len()) == 0 }
}

/// The same for the word at an aligned address, which is read in one load.
#[inline]
pub(super) fn read_word(address: usize) -> Option<usize> {
    /// Some architectures copy bytewise unless the destination is aligned too.
    #[repr(align(8))]
    struct Word([u8; size_of::<usize>()]);

    let mut word = Word(Default::default());
    read(address, &mut word.0).then(|| usize::from_ne_bytes(word.0))
}
