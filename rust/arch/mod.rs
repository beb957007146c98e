// SPDX-License-Identifier: GPL-2.0

//! What differs by architecture. Each directory has the same items, and no other code asks which
//! one is in use.

#[cfg(CONFIG_ARM64)]
mod arm64;
#[cfg(CONFIG_X86_64)]
mod x86_64;

#[cfg(CONFIG_ARM64)]
pub(crate) use arm64::*;
#[cfg(CONFIG_X86_64)]
pub(crate) use x86_64::*;

/// Reads a word that may have been freed or unmapped. It may be garbage, so validate it.
///
/// # Safety
///
/// The eight bytes at `address` are in the kernel half, outside the fixmap, and are either memory
/// or unmapped. They are not the registers of a device, which a read could change.
#[inline]
pub(super) unsafe fn read_word_nofault(address: usize) -> Option<usize> {
    // SAFETY: The caller vouches for the address as `read_word_or` requires.
    let read_or = |fallback| unsafe { read_word_or(address, fallback) };
    match read_or(0) {
        0 => Some(read_or(1)).filter(|&word| word != 1),
        word => Some(word),
    }
}
