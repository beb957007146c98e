// SPDX-License-Identifier: GPL-2.0

//! The tracepoint `addrinfo:sample`.
//!
//! C header: `trace_event.h`.

use super::Observed;
use crate::abstractions::bindings;
use core::ptr;

/// Fires the tracepoint for a sample whose address is mapped to `physical`.
#[inline]
pub(crate) fn sample(sample: &Observed<'_>, physical: Option<usize>) {
    // Tracers print a string as it is, and any module can name a cache.
    let record = sample.record.with_printable_name();
    // SAFETY: `uapi.rs` checks the layouts of the records, and the name ends in NUL.
    unsafe {
        bindings::addrinfo_helper_trace_sample(
            sample.address as u64,
            physical.unwrap_or(0) as u64,
            sample.instruction as u64,
            ptr::from_ref(&record).cast(),
            ptr::from_ref(sample.detail).cast(),
            sample.detail.offset().map_or(-1, |offset| offset as isize),
            sample.origin,
        );
    }
}
