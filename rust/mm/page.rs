// SPDX-License-Identifier: GPL-2.0

//! A view of a page's descriptor, and the ways from it to those of its neighbours.

use super::memory_map::MemoryMap;
use crate::abstractions::{bindings, sync::rcu::ReadSection};
use core::ops::Range;
use kernel::{
    bindings::page,
    page::{PAGE_MASK, PAGE_SHIFT, PAGE_SIZE},
    prelude::*,
    transmute::FromBytes,
};

/// A page of the linear map, which may change hands at any moment.
///
/// # Invariants
///
/// `address` is in `frame`, whose descriptor is at `descriptor`. All descriptors of its section of
/// memory are readable for `'a`, and form an array that is aligned to its size if that is a power
/// of two.
#[derive(Clone, Copy)]
pub(crate) struct Page<'a> {
    descriptor: *const page,
    frame: usize,
    address: usize,
    map: &'a MemoryMap,
    section: ReadSection<'a>,
}

impl<'a> Page<'a> {
    /// Makes a view of the page at `address`.
    ///
    /// # Safety
    ///
    /// The invariants hold of the arguments.
    #[inline]
    pub(super) unsafe fn new(
        descriptor: *const page,
        frame: usize,
        address: usize,
        map: &'a MemoryMap,
        section: ReadSection<'a>,
    ) -> Self {
        // INVARIANT: The caller guarantees them.
        Self {
            descriptor,
            frame,
            address,
            map,
            section,
        }
    }

    /// Returns the NUMA node of the page's memory.
    #[inline]
    pub(crate) fn node(&self) -> u16 {
        ((self.flags() >> bindings::ADDRINFO_NODE_SHIFT) & bindings::ADDRINFO_NODE_MASK) as u16
    }

    #[inline]
    pub(super) fn flags(&self) -> usize {
        self.field::<usize, { bindings::ADDRINFO_PAGE_FLAGS_OFFSET }>()
    }

    /// Returns the addresses of the `1 << order` pages that start with this one.
    #[inline]
    pub(super) fn block(&self, order: u32) -> Range<usize> {
        let start = self.address & PAGE_MASK;
        start..start.wrapping_add(PAGE_SIZE.wrapping_shl(order))
    }

    /// Reads the field at `OFFSET` in the descriptor.
    #[inline]
    pub(super) fn field<T: FromBytes + Copy, const OFFSET: usize>(&self) -> T {
        const_assert!(OFFSET.next_multiple_of(align_of::<T>()) == OFFSET);
        const_assert!(OFFSET.saturating_add(size_of::<T>()) <= size_of::<page>());
        // SAFETY: The descriptor is readable by the invariant, the field is aligned and within it,
        // and any bytes make a `T`.
        unsafe { self.as_ptr().byte_add(OFFSET).cast::<T>().read_volatile() }
    }

    /// Returns the descriptor, which is readable for `'a` with volatile or atomic loads.
    #[inline]
    pub(crate) fn as_ptr(&self) -> *const page {
        self.descriptor
    }

    #[inline]
    pub(super) fn frame(&self) -> usize {
        self.frame
    }

    #[inline]
    pub(crate) fn address(&self) -> usize {
        self.address
    }

    #[inline]
    pub(crate) fn map(&self) -> &'a MemoryMap {
        self.map
    }

    #[inline]
    pub(crate) fn section(&self) -> ReadSection<'a> {
        self.section
    }

    /// Finds the page whose descriptor is at this one's address under `mask`, within this section.
    #[inline]
    pub(super) fn masked_in_section(&self, mask: usize) -> Option<Self> {
        const SIZE: usize = size_of::<page>();
        const SECTION_MASK: usize = (bindings::ADDRINFO_PAGES_PER_SECTION * SIZE).wrapping_neg();
        if !SIZE.is_power_of_two() || mask < SECTION_MASK {
            return None;
        }
        let descriptor = self.descriptor.map_addr(|own| own & mask);
        let count = self.descriptor.addr().wrapping_sub(descriptor.addr()) / SIZE;
        // INVARIANT: The section is ours, because its descriptors are aligned to their total size.
        Some(self.moved_back(descriptor, count))
    }

    /// Finds the page that lies `count` pages before this one, if it is in the same section.
    #[inline]
    pub(super) fn back_in_section(&self, count: usize) -> Option<Self> {
        // INVARIANT: The section is ours, and its descriptors form an array.
        (count <= self.frame % bindings::ADDRINFO_PAGES_PER_SECTION)
            .then(|| self.moved_back(self.descriptor.wrapping_sub(count), count))
    }

    /// Returns the first page of the aligned block of this order, but stays within this section.
    #[inline]
    pub(super) fn aligned_down(&self, order: u32) -> Self {
        let count =
            (self.frame % bindings::ADDRINFO_PAGES_PER_SECTION) & !usize::MAX.wrapping_shl(order);
        // INVARIANT: The section is ours, and its descriptors form an array.
        self.moved_back(self.descriptor.wrapping_sub(count), count)
    }

    /// Returns the next page if this one's frame is even, as a head's is, and otherwise this one.
    #[inline]
    pub(super) fn odd_partner(&self) -> Self {
        const SIZE: usize = size_of::<page>();
        let step = !self.frame & 1;
        let descriptor = if SIZE.is_power_of_two() {
            self.descriptor.map_addr(|own| own | SIZE)
        } else {
            self.descriptor.wrapping_add(step)
        };
        // INVARIANT: A section starts at an even frame, and has an even number of them.
        self.moved_back(descriptor, step.wrapping_neg())
    }

    #[inline]
    fn moved_back(&self, descriptor: *const page, count: usize) -> Self {
        Self {
            descriptor,
            frame: self.frame.wrapping_sub(count),
            address: self.address.wrapping_sub(count << PAGE_SHIFT),
            ..*self
        }
    }
}
