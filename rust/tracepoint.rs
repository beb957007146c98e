// SPDX-License-Identifier: GPL-2.0

//! The kernel's own tracepoints, found by name since few are exported.
//!
//! C header: `include/linux/tracepoint.h`.

use super::bindings;
use core::ptr;
use kernel::{bindings::tracepoint, prelude::*};

/// The priority that most probes have. Those with a higher one are called earlier.
pub(super) const USUAL_PRIORITY: c_int = bindings::ADDRINFO_USUAL_PRIORITY;

/// A tracepoint in the kernel's image.
///
/// # Invariants
///
/// The pointer is one that `for_each_kernel_tracepoint()` gave.
#[derive(Clone, Copy)]
pub(super) struct Tracepoint(*mut tracepoint);

// SAFETY: The tracepoint is a static, and the functions that take it have a lock of their own.
unsafe impl Send for Tracepoint {}
// SAFETY: The same holds for shared use.
unsafe impl Sync for Tracepoint {}

impl Tracepoint {
    pub(super) fn find(name: &CStr) -> Option<Self> {
        type Search<'a> = (&'a CStr, *mut tracepoint);

        /// Stores `candidate` if it has the name that is searched for.
        ///
        /// # Safety
        ///
        /// `candidate` is one of the kernel's tracepoints, and `search` is lent as a `Search`.
        unsafe extern "C" fn compare(candidate: *mut tracepoint, search: *mut c_void) {
            // SAFETY: The caller lends the search, and a tracepoint's name is a constant.
            unsafe {
                let (name, found) = &mut *search.cast::<Search<'_>>();
                if CStr::from_char_ptr((*candidate).name) == *name {
                    *found = candidate;
                }
            }
        }

        let mut search: Search<'_> = (name, ptr::null_mut());
        // SAFETY: The helper calls `compare` as that requires, and only before it returns.
        unsafe {
            bindings::addrinfo_helper_each_tracepoint(Some(compare), (&raw mut search).cast())
        };
        // INVARIANT: Only `compare` stores a pointer.
        (!search.1.is_null()).then_some(Self(search.1))
    }

    /// Has `probe` called with `data` and then the tracepoint's arguments.
    ///
    /// # Safety
    ///
    /// `probe` has that prototype, and may be called in any context in which the tracepoint fires,
    /// until [`Self::detach`] and then [`wait_for_probes`] have returned.
    pub(super) unsafe fn attach(
        self,
        probe: *mut c_void,
        data: *mut c_void,
        priority: c_int,
    ) -> Result {
        // SAFETY: By the invariant and the safety requirements.
        kernel::error::to_result(unsafe {
            bindings::addrinfo_helper_probe_register(self.0, probe, data, priority)
        })
    }

    /// Detaches a probe, even when memory is short.
    ///
    /// # Safety
    ///
    /// `probe` was attached with `data`, and has not been detached since.
    pub(super) unsafe fn detach(self, probe: *mut c_void, data: *mut c_void) {
        // SAFETY: By the invariant and the safety requirements.
        unsafe { bindings::addrinfo_helper_probe_unregister(self.0, probe, data) };
    }
}

/// Sleeps until the calls of probes that have been detached are over.
pub(super) fn wait_for_probes() {
    // SAFETY: The helper has no requirements.
    unsafe { bindings::addrinfo_helper_tracepoint_synchronize_unregister() };
}
