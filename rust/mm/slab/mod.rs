// SPDX-License-Identifier: GPL-2.0

//! What the back ends share in finding a slab: the protocol, and what an address alone tells.

mod loads;
pub(crate) mod protocol;

use crate::abstractions::bindings;
use kernel::bindings::page;

/// The logarithm of the number of counters that vouch for slabs.
pub(crate) const COUNTER_BITS: u32 = 11;

/// Says which counter changes when the slab that starts at `head` is freed, as `hash_ptr()` would.
#[inline]
pub(crate) fn counter_index(head: *const page) -> usize {
    const SHIFT: u32 = usize::BITS - COUNTER_BITS;
    let multiplier = bindings::ADDRINFO_HASH_MULTIPLIER as usize;
    head.addr().wrapping_mul(multiplier) >> SHIFT
}

/// Says whether an address is in KFENCE's pool, whose pages only look like slabs.
#[cfg(CONFIG_KFENCE)]
#[inline]
pub(crate) fn is_kfence_address(address: usize) -> bool {
    // SAFETY: It is a static that changes, if KFENCE starts late, by a single store.
    let pool = unsafe { (&raw const bindings::__kfence_pool).read_volatile() };
    let start = crate::abstractions::arch::untagged(pool.addr());
    address.wrapping_sub(start) < bindings::ADDRINFO_KFENCE_POOL_SIZE
}

/// Says no, since this kernel has no KFENCE.
#[cfg(not(CONFIG_KFENCE))]
pub(crate) fn is_kfence_address(_: usize) -> bool {
    false
}
