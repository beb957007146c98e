// SPDX-License-Identifier: GPL-2.0

//! Where the kernel image is.
//!
//! C header: `include/linux/perf_addrinfo.h`.

use super::bindings;

/// The bounds of its sections, and its top-level page table.
#[inline(always)]
pub(super) fn bounds() -> &'static bindings::perf_addrinfo_image {
    // SAFETY: It is a constant.
    unsafe { &bindings::perf_addrinfo_image }
}
