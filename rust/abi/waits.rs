// SPDX-License-Identifier: GPL-2.0

//! The row in which user space gets waits for a lock.
//!
//! `uapi.rs` checks its layout against the UAPI header at compile time. It needs only `core`.

use super::{detail::Detail, kinds::Kind, record::Record};

/// How many return addresses are kept.
pub(crate) const FRAMES: usize = 16;

/// Who waits for what: the part of `struct perf_addrinfo_waits` that tells rows apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Waiter {
    /// That of the lock, or 0 for several.
    pub(crate) address: u64,
    /// As `lock:contention_begin` has them.
    pub(crate) lock_flags: u32,
    /// [`Self::IS_LOST`], or 0.
    pub(crate) flags: u32,
    /// The first record of the answer.
    pub(crate) record: Record,
    /// The second record.
    pub(crate) detail: Detail,
    /// Return addresses, innermost first, and then zeros.
    pub(crate) frames: [u64; FRAMES],
}

impl Waiter {
    /// Marks waits that were only counted.
    pub(crate) const IS_LOST: u32 = 1 << 0;

    /// Stands for any waiter.
    pub(crate) const BLANK: Self = Self {
        address: 0,
        lock_flags: 0,
        flags: 0,
        record: Record::BLANK,
        detail: Detail::new(Kind::None),
        frames: [0; FRAMES],
    };
}

/// Waits that are added up, laid out as `struct perf_addrinfo_waits`. It has no padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Waits {
    /// What they have in common.
    pub(crate) waiter: Waiter,
    /// How many they are.
    pub(crate) count: u64,
    /// Their sum.
    pub(crate) total_ns: u64,
    /// The longest.
    pub(crate) max_ns: u64,
}

impl Waits {
    /// No waits at all.
    pub(crate) const NONE: Self = Self {
        waiter: Waiter::BLANK,
        count: 0,
        total_ns: 0,
        max_ns: 0,
    };
}
