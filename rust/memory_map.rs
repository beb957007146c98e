// SPDX-License-Identifier: GPL-2.0

//! Finds the descriptor of the page behind an address, without taking a reference.

use super::{arch, bindings, online::OnlineMemory, page::Page, rcu::ReadSection};
use core::ptr;
use kernel::{bindings::page, page::PAGE_SHIFT, prelude::*};

/// The way to a [`Page`].
///
/// # Invariants
///
/// Frame 0 is at `linear_start`, or would be if it had memory, and its descriptor at
/// `descriptors`, which is aligned to what the descriptors of a section take up.
///
/// # Examples
///
/// Any number may be asked about.
///
/// ```
/// use kernel::addrinfo::{memory_map::MemoryMap, rcu::ReadSection};
///
/// let map = KBox::pin_init(MemoryMap::new(), GFP_KERNEL)?;
/// let has_page = |address| ReadSection::enter(|section| map.page(address, section).is_some());
///
/// let object = KBox::new(0u64, GFP_KERNEL)?;
/// assert!(has_page((&raw const *object).addr()));
/// assert!(!has_page(0));
/// assert!(!has_page(usize::MAX));
/// # Ok::<(), Error>(())
/// ```
#[pin_data]
pub(crate) struct MemoryMap {
    linear_start: usize,
    descriptors: usize,
    #[pin]
    online: OnlineMemory,
}

impl MemoryMap {
    /// Notes which memory is online, and follows memory hotplug from then on.
    pub(crate) fn new() -> impl PinInit<Self, Error> {
        let (linear_start, descriptors) = arch::memory_origins();
        // SAFETY: It is a static that changes, if at all, by a single store.
        let end = unsafe { (&raw const bindings::high_memory).read_volatile() }.addr();
        let frames = end.wrapping_sub(linear_start) >> PAGE_SHIFT;
        try_pin_init!(Self {
            linear_start,
            descriptors,
            online <- OnlineMemory::new(frames),
        })
    }

    /// The page behind `address`, if that is in the linear map, has no tag, and is online.
    #[inline]
    pub(crate) fn page<'a>(&'a self, address: usize, section: ReadSection<'a>) -> Option<Page<'a>> {
        let frame = self.frame(address);
        if !self.spans(address) || !self.online.has(frame, section) {
            return None;
        }
        // SAFETY: It has just been found online.
        Some(unsafe { self.online_page(frame, address, section) })
    }

    /// The same without a call. It misses the last MiB or two of memory, and what was added later.
    #[inline(always)]
    pub(crate) fn page_at_a_glance<'a>(
        &'a self,
        address: usize,
        section: ReadSection<'a>,
    ) -> Option<Page<'a>> {
        let frame = self.frame(address);
        if !self.online.surely_has(frame, section) {
            return None;
        }
        // SAFETY: It has just been found online.
        Some(unsafe { self.online_page(frame, address, section) })
    }

    /// An address below the linear map gives a frame far beyond the end of memory.
    #[inline(always)]
    fn frame(&self, address: usize) -> usize {
        address.wrapping_sub(self.linear_start) >> PAGE_SHIFT
    }

    /// # Safety
    ///
    /// `self.online` has vouched in this section for `frame`, which is that of `address`.
    #[inline(always)]
    unsafe fn online_page<'a>(
        &'a self,
        frame: usize,
        address: usize,
        section: ReadSection<'a>,
    ) -> Page<'a> {
        let offset = frame.wrapping_mul(size_of::<page>());
        let descriptor = ptr::with_exposed_provenance(self.descriptors.wrapping_add(offset));
        // SAFETY: By the safety requirements, and the invariants of `Self`.
        unsafe { Page::new(descriptor, frame, address, self, section) }
    }

    /// The page at a physical address, if that is memory and is online.
    #[inline]
    pub(crate) fn physical_page<'a>(
        &'a self,
        physical: usize,
        section: ReadSection<'a>,
    ) -> Option<Page<'a>> {
        self.page(self.linear_address(physical)?, section)
    }

    /// Where the linear map has a physical address, unless that is beyond the end of memory.
    #[inline]
    pub(super) fn linear_address(&self, physical: usize) -> Option<usize> {
        let address = self.linear_start.wrapping_add(physical);
        self.spans(address).then_some(address)
    }

    /// Whether `word` could point to something of the kernel's, as opposed to being a count.
    #[inline]
    pub(super) fn is_pointer(&self, word: usize) -> bool {
        arch::untagged(word) >= self.linear_start
    }

    /// Whether `address` is in the linear map, and below the end of memory.
    #[inline]
    fn spans(&self, address: usize) -> bool {
        (self.linear_start..arch::end_of_memory()).contains(&address)
    }
}
