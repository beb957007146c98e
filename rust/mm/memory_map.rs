// SPDX-License-Identifier: GPL-2.0

//! Finds the descriptor of the page behind an address, without taking a reference.

use super::{check::check_copies, online::OnlineMemory, page::Page};
use crate::abstractions::{arch, bindings, sync::rcu::ReadSection};
use core::ptr;
use kernel::{bindings::page, page::PAGE_SHIFT, prelude::*};

/// Finds the [`Page`] behind any address.
///
/// # Invariants
///
/// Frame 0 is at `linear_start`, or would be if it had memory, and its descriptor at
/// `descriptors`, which is aligned to what the descriptors of a section take up.
#[pin_data]
pub(crate) struct MemoryMap {
    linear_start: usize,
    descriptors: usize,
    /// From here on the linear map has only memory.
    readable_start: usize,
    #[pin]
    online: OnlineMemory,
}

impl MemoryMap {
    /// Notes which memory is online, and follows memory hotplug from then on.
    ///
    /// Fails with [`EINVAL`], and says why in the log, if descriptors do not read as they should.
    pub(crate) fn new() -> impl PinInit<Self, Error> {
        let (linear_start, descriptors) = arch::memory_origins();
        // SAFETY: It is a static that changes, if at all, by a single store.
        let end = unsafe { (&raw const bindings::high_memory).read_volatile() }.addr();
        let frames = end.wrapping_sub(linear_start) >> PAGE_SHIFT;
        try_pin_init!(Self {
            linear_start,
            descriptors,
            readable_start: linear_start.wrapping_add(arch::LEGACY_DEVICES_END),
            online <- OnlineMemory::new(frames),
        })
        .pin_chain(move |map| check_copies(&map, frames))
    }

    /// Finds the page behind `address`, if that is in the linear map, has no tag, and is online.
    #[inline]
    pub(crate) fn page<'a>(&'a self, address: usize, section: ReadSection<'a>) -> Option<Page<'a>> {
        // An address below the linear map gives a frame far beyond the end of memory.
        let frame = address.wrapping_sub(self.linear_start) >> PAGE_SHIFT;
        if !self.online.has(frame, section, || self.spans(address)) {
            return None;
        }
        let offset = frame.wrapping_mul(size_of::<page>());
        let descriptor = ptr::with_exposed_provenance(self.descriptors.wrapping_add(offset));
        // SAFETY: By the invariant of `Self` these belong together, and by that of `OnlineMemory`
        // the descriptors of the frame's section stay for `'a`.
        Some(unsafe { Page::new(descriptor, frame, address, self, section) })
    }

    /// Finds the page at a physical address, if that is memory and is online.
    #[inline]
    pub(crate) fn physical_page<'a>(
        &'a self,
        physical: usize,
        section: ReadSection<'a>,
    ) -> Option<Page<'a>> {
        self.page(self.linear_start.wrapping_add(physical), section)
    }

    /// Reads a word of the linear map, which may have been freed. It may be garbage.
    #[inline]
    #[allow(
        dead_code,
        reason = "only some back ends read what may have been freed"
    )]
    pub(in crate::abstractions) fn read_word(&self, address: usize) -> Option<usize> {
        let address = arch::untagged(address);
        self.is_readable(address).then_some(())?;
        // SAFETY: That part of the linear map has only memory, and no device follows directly.
        unsafe { arch::read_word_nofault(address) }
    }

    /// Says where the linear map has a physical address, unless a device may be there.
    #[inline]
    pub(super) fn readable_address(&self, physical: usize) -> Option<usize> {
        let address = self.linear_start.wrapping_add(physical);
        self.is_readable(address).then_some(address)
    }

    #[inline]
    fn is_readable(&self, address: usize) -> bool {
        (self.readable_start..arch::end_of_memory()).contains(&address)
    }

    /// Says whether `word` could point to something of the kernel's, and so is not a count.
    #[inline]
    pub(crate) fn is_pointer(&self, word: usize) -> bool {
        arch::untagged(word) >= self.linear_start
    }

    /// Says whether `address` is in the linear map, and below the end of memory.
    #[inline]
    fn spans(&self, address: usize) -> bool {
        (self.linear_start..arch::end_of_memory()).contains(&address)
    }
}
