// SPDX-License-Identifier: GPL-2.0

//! The bounds of the current task's kernel stack.

use crate::abstractions::{arch, bindings};
use core::ops::Range;

/// Returns the stack of the current task, which in an interrupt is not the stack that is in use.
#[inline]
pub(crate) fn of_current_task() -> Range<usize> {
    // SAFETY: The current task is alive, and its `stack` does not change while it can run.
    let start = unsafe { (*arch::current_task()).stack }.addr();
    start..start.wrapping_add(bindings::ADDRINFO_THREAD_SIZE)
}
