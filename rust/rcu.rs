// SPDX-License-Identifier: GPL-2.0

//! Proof that C code has entered an RCU read-side critical section on our behalf.

use kernel::types::NotThreadSafe;

/// Views of memory borrow from this, so that none of them outlives the sample.
///
/// Unlike [`kernel::sync::rcu::Guard`] it costs nothing, because it does not enter a section.
///
/// # Invariants
///
/// The current context is in an RCU read-side critical section for as long as this exists.
pub(crate) struct ReadSection(NotThreadSafe);

impl ReadSection {
    /// # Safety
    ///
    /// The caller is in an RCU read-side critical section that outlasts the result.
    #[inline]
    pub(super) unsafe fn assume() -> Self {
        // INVARIANT: By the safety requirements, and because the result cannot be sent elsewhere.
        Self(NotThreadSafe)
    }
}
