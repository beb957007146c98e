// SPDX-License-Identifier: GPL-2.0

//! The back end for a kernel without the patches, which uses only what that exports.
//!
//! `hook.rs`, `image.rs`, `percpu.rs` and `slab.rs` take the places of their namesakes one level
//! up. The rest has no counterpart.

pub(super) mod check;
pub(crate) mod counter;
pub(super) mod page_frees;
pub(crate) mod request;

/// Offsets and sizes from the kernel's BTF, as `read_btf.c` prints them.
#[allow(dead_code, reason = "rustc 1.85 overlooks a use in an assertion")]
pub(super) mod layouts {
    include!(env!("PERF_ADDRINFO_LAYOUTS"));
}

use super::{
    arch,
    record::{Name, NAME_LEN},
};
use kernel::{fmt, prelude::*};

/// Says why the module will not load.
pub(super) fn refuse(cause: impl fmt::Display) -> Error {
    pr_err!("not loading: {}\n", cause);
    EINVAL
}

/// Copies a string from RAM that may have been freed. It may be garbage: validate it.
pub(super) fn read_name(address: usize) -> Option<Name> {
    const WORD: usize = size_of::<usize>();
    let mut words = [[0; WORD]; NAME_LEN / WORD + 1];
    let skipped = address % WORD;

    // Aligned, and no further than the NUL, since the next page may not be there.
    let (mut place, mut first) = (address.wrapping_sub(skipped), skipped);
    for word in &mut words {
        *word = arch::read_word_nofault(place)?.to_ne_bytes();
        if word.iter().skip(first).any(|&byte| byte == 0) {
            break;
        }
        (place, first) = (place.wrapping_add(WORD), 0);
    }
    Some(Name::new(words.as_flattened().get(skipped..)?))
}
