// SPDX-License-Identifier: GPL-2.0

//! Reads kernel objects that may have been freed. What is read may be garbage, so validate it.

use crate::abstractions::{
    abi::record::{Name, NAME_LEN},
    arch::{self, MODULE_AREA},
    bindings,
};
use core::ops::Range;

const WORD: usize = size_of::<usize>();

/// Where the kernel image can be. The module area follows.
pub(super) const IMAGE_AREA: Range<usize> =
    bindings::ADDRINFO_IMAGE_AREA_START as usize..MODULE_AREA.start;

/// Reads a word of the kernel image or of a module.
#[inline]
pub(super) fn read_static_word(address: usize) -> Option<usize> {
    if !(IMAGE_AREA.start..MODULE_AREA.end.wrapping_sub(WORD)).contains(&address) {
        return None;
    }
    // SAFETY: x86-64 maps nothing but the image and the modules in that range.
    unsafe { arch::read_word_nofault(address) }
}

/// Copies a string, with the help of a function that reads an aligned word.
#[inline]
pub(super) fn read_name(address: usize, read: impl Fn(usize) -> Option<usize>) -> Option<Name> {
    let mut words = [[0; WORD]; NAME_LEN / WORD + 1];
    let skipped = address % WORD;

    // Aligned, and no further than the NUL, since the next page may not be there.
    let (mut place, mut first) = (address.wrapping_sub(skipped), skipped);
    for word in &mut words {
        *word = read(place)?.to_ne_bytes();
        if word.iter().skip(first).any(|&byte| byte == 0) {
            break;
        }
        (place, first) = (place.wrapping_add(WORD), 0);
    }
    Some(Name::new(words.as_flattened().get(skipped..)?))
}
