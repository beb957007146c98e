// SPDX-License-Identifier: GPL-2.0

//! A cell that one context at a time may claim, and that none ever waits for.

use super::rcu;
use core::{
    cell::UnsafeCell,
    marker::PhantomData,
    ops::{Deref, DerefMut},
};
use kernel::sync::atomic::{Acquire, Atomic, Release};

/// The tag of a new cell.
pub(crate) const UNTAGGED: usize = 0;
const CLAIMED: usize = usize::MAX;

/// A value with a tag, by which it is found again. It may be used in any context, NMI included.
///
/// # Invariants
///
/// There is at most one [`Claim`], and while there is one `tag` is `CLAIMED`.
#[repr(C, align(64))]
pub(crate) struct TryCell<T> {
    tag: Atomic<usize>,
    value: UnsafeCell<T>,
}

// SAFETY: By the invariant one thread at a time reaches the value, which may be sent to it.
unsafe impl<T: Send> Sync for TryCell<T> {}

impl<T> TryCell<T> {
    /// Makes a cell that is [`UNTAGGED`].
    pub(crate) fn new(value: T) -> Self {
        Self {
            tag: Atomic::new(UNTAGGED),
            value: UnsafeCell::new(value),
        }
    }

    /// Claims the cell, if it has this tag and is not claimed already.
    #[inline]
    pub(crate) fn claim(&self, tag: usize) -> Option<Claim<'_, T>> {
        // Looking first leaves the line of somebody else's cell shared.
        if tag == CLAIMED || rcu::load(&self.tag) != tag {
            return None;
        }
        self.tag.cmpxchg(tag, CLAIMED, Acquire).ok()?;
        // INVARIANT: The tag was not `CLAIMED`, so there was no claim, and now it is.
        Some(Claim {
            cell: self,
            tag,
            _value: PhantomData,
        })
    }
}

/// The right to use the value of a [`TryCell`].
pub(crate) struct Claim<'a, T> {
    cell: &'a TryCell<T>,
    /// What the cell's tag will be afterwards. At first it is what that was.
    pub(crate) tag: usize,
    /// A claim may be shared only if its value may.
    _value: PhantomData<&'a mut T>,
}

impl<T> Deref for Claim<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: By the invariant of the cell, this is its only claim.
        unsafe { &*self.cell.value.get() }
    }
}

impl<T> DerefMut for Claim<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: By the invariant of the cell, this is its only claim.
        unsafe { &mut *self.cell.value.get() }
    }
}

impl<T> Drop for Claim<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.cell.tag.store(self.tag, Release);
    }
}
