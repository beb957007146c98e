// SPDX-License-Identifier: GPL-2.0

//! What user space sees, checked against the headers that define it.
//!
//! C headers: `include/uapi/linux/perf_event.h` and `perf_addrinfo_lookup.h`.

use super::{detail::Detail, record::Record};
use crate::abstractions::bindings::*;
use core::mem::offset_of;
use kernel::{
    prelude::*,
    transmute::{AsBytes, FromBytes},
};

/// The argument of [`IOC_LOOKUP`].
pub(crate) type Lookup = perf_addrinfo_lookup;

/// The ioctl that classifies a batch of addresses.
pub(crate) const IOC_LOOKUP: u32 = ADDRINFO_IOC_LOOKUP;

/// The most addresses in a batch.
pub(crate) const LOOKUP_MAX: u32 = PERF_ADDRINFO_LOOKUP_MAX;

/// The bytes that the two records of one answer take up.
pub(crate) const ANSWER_SIZE: usize = size_of::<perf_addrinfo_answer>();

// SAFETY: It consists of integers.
unsafe impl FromBytes for Lookup {}
// SAFETY: It has the layout of a struct without padding, as checked below, and holds no cell.
unsafe impl AsBytes for Record {}
// SAFETY: It has the layout of a struct without padding, as checked below, and holds no cell.
unsafe impl AsBytes for Detail {}

macro_rules! same_layout {
    ($ours:ty, $theirs:ty; $($our_field:ident = $their_field:ident),* $(,)?) => {
        static_assert!(size_of::<$ours>() == size_of::<$theirs>());
        static_assert!(align_of::<$ours>() == align_of::<$theirs>());
        $(static_assert!(offset_of!($ours, $our_field) == offset_of!($theirs, $their_field));)*
    };
}

macro_rules! same_values {
    ($($ours:expr => $theirs:ident),* $(,)?) => {
        $(static_assert!($ours as u64 == $theirs as u64);)*
    };
}

same_layout!(Record, perf_addrinfo; address_type = type_, name = name, flags = flags);
same_layout!(Detail, perf_addrinfo_detail;
    kind = kind, node = node, valid = valid, cpu = cpu, insn_offset = insn_offset,
    width = width, offset = offset, size = size, site_or_frame = __bindgen_anon_1,
);
static_assert!(ANSWER_SIZE == size_of::<Record>().wrapping_add(size_of::<Detail>()));

same_values! {
    Detail::HAS_OFFSET => PERF_ADDRINFO_HAS_OFFSET,
    Detail::HAS_SIZE => PERF_ADDRINFO_HAS_SIZE,
    Detail::HAS_CPU => PERF_ADDRINFO_HAS_CPU,
    Detail::HAS_NODE => PERF_ADDRINFO_HAS_NODE,
    Detail::HAS_SITE => PERF_ADDRINFO_HAS_SITE,
    Detail::HAS_PFN => PERF_ADDRINFO_HAS_PFN,
}
