// SPDX-License-Identifier: GPL-2.0

//! The tags with which allocation profiling marks memory, and the handles that stand for them.
//!
//! C header: `include/linux/alloc_tag_peek.h`.

use super::{bindings, detail::SiteHandle};
use core::{ops::Range, ptr};
use kernel::{
    bindings::{codetag, module},
    page::PAGE_SIZE,
    prelude::*,
};

const TAG_SIZE: usize = bindings::ADDRINFO_ALLOC_TAG_SIZE;

/// What was found in the place of a pointer to a tag. It is compared, and never followed.
#[derive(Clone, Copy)]
pub(super) struct Tag(pub(super) usize);

impl Tag {
    /// Memory that is free or has no tag has a small integer.
    #[inline]
    pub(super) fn is_none(self) -> bool {
        self.0 < PAGE_SIZE
    }
}

/// Whether the tags that have been read so far can be believed.
#[cfg(CONFIG_MEM_ALLOC_PROFILING)]
#[inline(always)]
pub(super) fn tags_are_current() -> bool {
    use super::arch::read_barrier;
    use kernel::bindings::mem_alloc_profiling_key;

    // SAFETY: Both are statics that change by single stores.
    unsafe {
        read_barrier();
        let count = (&raw const mem_alloc_profiling_key.key.enabled.counter).read_volatile();
        read_barrier();
        count != 0 && !(&raw const bindings::alloc_tags_stale).read_volatile()
    }
}

#[cfg(not(CONFIG_MEM_ALLOC_PROFILING))]
pub(super) fn tags_are_current() -> bool {
    false
}

/// A line of code that allocates.
pub(crate) struct Site<'a> {
    /// What stands for it in a sample.
    pub(crate) handle: SiteHandle,
    /// The path of the source file.
    pub(crate) file: &'a CStr,
    /// The line in that file.
    pub(crate) line: u32,
    /// The function that has the line.
    pub(crate) function: &'a CStr,
    /// The module, unless the code is built in.
    pub(crate) module: Option<&'a CStr>,
}

/// The array of tags of the kernel or of one module, which have consecutive handles.
pub(super) struct TagArray {
    pub(super) range: Range<usize>,
    pub(super) first_handle: u64,
}

impl TagArray {
    /// Where the tags of a module are, or of the kernel if that is null. It may sleep.
    pub(super) fn find(module: *const module) -> Range<usize> {
        let (mut start, mut stop) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: The function only compares `module`, and may write to the other two.
        unsafe { bindings::addrinfo_helper_alloc_tag_section(module, &mut start, &mut stop) };
        start.expose_provenance()..stop.addr()
    }

    /// How many handles the tags in `range` need.
    pub(super) fn count(range: &Range<usize>) -> u64 {
        (range.len() / TAG_SIZE) as u64
    }

    #[inline]
    pub(super) fn handle(&self, Tag(tag): Tag) -> Option<SiteHandle> {
        if !self.range.contains(&tag) {
            return None;
        }
        const SIZE: u32 = TAG_SIZE as u32;
        // No array of tags is large enough to need more than 32 bits.
        let offset = tag.wrapping_sub(self.range.start) as u32;
        let handle = self.first_handle.wrapping_add((offset / SIZE).into());
        (offset % SIZE == 0).then_some(SiteHandle(handle))
    }

    /// # Safety
    ///
    /// The range comes from [`Self::find`], and its module stays loaded during the call.
    pub(super) unsafe fn for_each_site(
        &self,
        visit: &mut impl FnMut(&Site<'_>) -> Result,
    ) -> Result {
        let tags = self.range.clone().step_by(TAG_SIZE);
        tags.zip(self.first_handle..).try_for_each(|(tag, handle)| {
            let tag: *const codetag = ptr::with_exposed_provenance(tag);
            // SAFETY: By the safety requirements it is a tag, and these fields are constants that
            // point to the module's strings. Only the name of the module can be null.
            let site = unsafe {
                Site {
                    handle: SiteHandle(handle),
                    file: CStr::from_char_ptr((*tag).filename),
                    line: (*tag).lineno,
                    function: CStr::from_char_ptr((*tag).function),
                    module: (!(*tag).modname.is_null())
                        .then(|| CStr::from_char_ptr((*tag).modname)),
                }
            };
            visit(&site)
        })
    }
}
