// SPDX-License-Identifier: GPL-2.0

//! Finds the descriptor of the page behind an address, without taking a reference.

use super::{bindings, notifier, rcu::ReadSection};
use core::{ops::Range, ptr::NonNull};
use kernel::{
    bindings::{notifier_block, page},
    page::{PAGE_MASK, PAGE_SHIFT, PAGE_SIZE},
    prelude::*,
    sync::rcu::synchronize_rcu,
    transmute::FromBytes,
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

    /// The page at a physical address, if that is memory and is online.
    #[inline]
    pub(crate) fn physical_page<'a>(
        &'a self,
        physical: usize,
        section: &'a ReadSection,
    ) -> Option<Page<'a>> {
        self.page(self.linear_address(physical)?, section)
    }

    /// Where the linear map has a physical address, unless that is beyond the end of memory.
    #[inline]
    pub(super) fn linear_address(&self, physical: usize) -> Option<usize> {
        // SAFETY: The helper only computes.
        let address = unsafe { bindings::addrinfo_helper_physical_to_linear(physical) };
        self.spans(address).then_some(address)
    }

    /// Whether `word` could point to something of the kernel's, as opposed to being a count.
    #[inline]
    pub(super) fn is_pointer(&self, word: usize) -> bool {
        word >= self.linear_start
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
    /// The NUMA node of the page's memory.
    #[inline]
    pub(crate) fn node(&self) -> u16 {
        // SAFETY: The descriptor is readable by the invariant, and its node does not change.
        unsafe { bindings::addrinfo_helper_page_to_nid(self.as_ptr()) as u16 }
    }

    /// The addresses of the `1 << order` pages that start with this one.
    #[inline]
    pub(super) fn block(&self, order: u32) -> Range<usize> {
        let start = self.address & PAGE_MASK;
        start..start.saturating_add(PAGE_SIZE.checked_shl(order).unwrap_or(0))
    }

    /// A snapshot of the field at `OFFSET` in the descriptor.
    #[inline]
    pub(super) fn field<T: FromBytes + Copy, const OFFSET: usize>(&self) -> T {
        const_assert!(OFFSET.next_multiple_of(align_of::<T>()) == OFFSET);
        const_assert!(OFFSET.saturating_add(size_of::<T>()) <= size_of::<page>());
        // SAFETY: The descriptor is readable by the invariant, the field is aligned and within it,
        // and any bytes make a `T`.
        unsafe { self.as_ptr().byte_add(OFFSET).cast::<T>().read_volatile() }
    }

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

    #[inline]
    pub(super) fn section(&self) -> &'a ReadSection {
        self.section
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
            address: self.address.wrapping_sub(count << PAGE_SHIFT),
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
