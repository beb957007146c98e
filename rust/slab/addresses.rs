// SPDX-License-Identifier: GPL-2.0

//! What a reader of slabs works out from an address alone.

use super::super::bindings;
use kernel::bindings::page;

/// Which counter changes when the slab that starts at `head` is freed, as in `slab_peek_seq()`.
///
/// The result has `SLAB_PEEK_SEQ_BITS` bits.
#[inline]
pub(in super::super) fn counter_index(head: *const page) -> usize {
    const SHIFT: u32 = usize::BITS - bindings::ADDRINFO_SLAB_PEEK_SEQ_BITS;
    let multiplier = bindings::ADDRINFO_HASH_MULTIPLIER as usize;
    head.addr().wrapping_mul(multiplier) >> SHIFT
}

#[cfg(CONFIG_KFENCE)]
#[inline(always)]
pub(super) fn is_kfence_address(address: usize) -> bool {
    // SAFETY: It is a static that changes, if KFENCE starts late, by a single store.
    let pool = unsafe { (&raw const bindings::__kfence_pool).read_volatile() };
    let start = super::arch::untagged(pool.addr());
    address.wrapping_sub(start) < bindings::ADDRINFO_KFENCE_POOL_SIZE
}

#[cfg(not(CONFIG_KFENCE))]
pub(super) fn is_kfence_address(_: usize) -> bool {
    false
}
