// SPDX-License-Identifier: GPL-2.0

//! Proof that the current context is in an RCU read-side critical section.

use kernel::{sync::rcu, types::NotThreadSafe};

/// Views of memory borrow from this, so that none of them outlives the sample.
///
/// Unlike [`kernel::sync::rcu::Guard`] it can stand for a section that C code has entered.
///
/// # Invariants
///
/// The current context is in an RCU read-side critical section for as long as this exists.
pub(crate) struct ReadSection(NotThreadSafe);

impl ReadSection {
    /// Runs `read`, which must not sleep, in a section of its own.
    pub(crate) fn enter<R>(read: impl FnOnce(&Self) -> R) -> R {
        let _guard = rcu::read_lock();
        // INVARIANT: `read` only borrows it, so it is gone before the guard is.
        read(&Self(NotThreadSafe))
    }

    /// # Safety
    ///
    /// The caller is in an RCU read-side critical section that outlasts the result.
    #[inline]
    pub(super) unsafe fn assume() -> Self {
        // INVARIANT: By the safety requirements, and because the result cannot be sent elsewhere.
        Self(NotThreadSafe)
    }
}
