// SPDX-License-Identifier: GPL-2.0

//! Finds the descriptor of the page behind an address, without taking a reference.

use super::{bindings, notifier, rcu::ReadSection};
use core::ptr::NonNull;
use kernel::{
    bindings::{notifier_block, page},
    prelude::*,
    sync::rcu::synchronize_rcu,
};

/// The way to a [`Page`].
///
/// # Invariants
///
/// While this exists, the descriptors of a section that goes offline stay as they are for an RCU
/// grace period.
#[pin_data]
pub(crate) struct MemoryMap {
    linear_start: usize,
    #[pin]
    _offline: notifier::Registration<WaitForReaders>,
}

impl MemoryMap {
    pub(crate) fn new() -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            // SAFETY: The helper has no requirements.
            linear_start: unsafe { bindings::addrinfo_helper_page_offset() },
            // INVARIANT: The listener holds up the offlining.
            _offline <- notifier::Registration::new(Ok(WaitForReaders)),
        })
    }

    /// The page behind `address`, if that is in the linear map and its memory is online.
    #[inline]
    pub(crate) fn page<'a>(&'a self, address: usize, section: &'a ReadSection) -> Option<Page<'a>> {
        if !self.spans(address) {
            return None;
        }
        // SAFETY: The helper only computes.
        let frame = unsafe { bindings::addrinfo_helper_linear_to_pfn(address) };
        // INVARIANT: `frame` is that of `address`, and `'a` keeps the section as it is now.
        Some(Page {
            descriptor: online_descriptor(frame, section)?,
            frame,
            address,
            map: self,
            section,
        })
    }

    /// Whether `address` is in the linear map, and below the end of memory.
    #[inline]
    pub(super) fn spans(&self, address: usize) -> bool {
        // SAFETY: It is a static that changes, when memory is added, by a single store.
        let end = unsafe { (&raw const bindings::high_memory).read_volatile() };
        (self.linear_start..end.addr()).contains(&address)
    }
}

#[inline]
fn online_descriptor(frame: usize, _: &ReadSection) -> Option<NonNull<page>> {
    // SAFETY: The helper takes any number, and reads only section tables, which RCU protects.
    NonNull::new(unsafe { bindings::addrinfo_helper_pfn_to_online_page(frame) })
}

/// A page of the linear map, which may change hands at any moment.
///
/// # Invariants
///
/// `descriptor` is that of `frame`, whose section was online during `'a`. So, by the invariant of
/// [`MemoryMap`], all descriptors of that section are readable for `'a`. `address` is in `frame`.
#[derive(Clone, Copy)]
pub(crate) struct Page<'a> {
    descriptor: NonNull<page>,
    frame: usize,
    address: usize,
    map: &'a MemoryMap,
    section: &'a ReadSection,
}

impl<'a> Page<'a> {
    /// Readable for `'a`, but only with volatile or atomic loads.
    #[inline]
    pub(super) fn as_ptr(&self) -> *const page {
        self.descriptor.as_ptr()
    }

    #[inline]
    pub(super) fn frame(&self) -> usize {
        self.frame
    }

    #[inline]
    pub(super) fn address(&self) -> usize {
        self.address
    }

    #[inline]
    pub(super) fn map(&self) -> &'a MemoryMap {
        self.map
    }

    /// The page that lies `count` pages before this one, if it is online.
    #[inline]
    pub(super) fn back(&self, count: usize) -> Option<Self> {
        let frame = self.frame.checked_sub(count)?;
        let descriptor = if count <= self.frame % bindings::ADDRINFO_PAGES_PER_SECTION {
            // SAFETY: `frame` is in the same section, and a section's descriptors form an array.
            unsafe { self.descriptor.sub(count) }
        } else {
            online_descriptor(frame, self.section)?
        };
        // INVARIANT: The section is ours or was just found online, and the map is linear.
        Some(Self {
            descriptor,
            frame,
            address: self.address.wrapping_sub(count << kernel::page::PAGE_SHIFT),
            ..*self
        })
    }
}

/// Once memory is offline, the kernel poisons its descriptors and may then free them.
struct WaitForReaders;

// SAFETY: Both use the memory chain, which is blocking, and `notify` requires nothing.
unsafe impl notifier::Listener for WaitForReaders {
    unsafe fn register(block: *mut notifier_block) -> c_int {
        // SAFETY: The safety requirements are the same.
        unsafe { bindings::addrinfo_helper_register_memory_notifier(block) }
    }

    unsafe fn unregister(block: *mut notifier_block) {
        // SAFETY: The safety requirements are the same.
        unsafe { bindings::addrinfo_helper_unregister_memory_notifier(block) }
    }

    unsafe fn notify(&self, action: c_ulong, _: *mut c_void) {
        // This comes after the sections are marked offline and before they are poisoned.
        if action == bindings::MEM_OFFLINE as c_ulong {
            synchronize_rcu();
        }
    }
}
