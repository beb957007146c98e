// SPDX-License-Identifier: GPL-2.0

//! The tags with which allocation profiling marks memory, and the handles that stand for them.

use crate::abstractions::{abi::detail::SiteHandle, bindings};
use core::{ops::Range, ptr};
use kernel::{bindings::codetag, prelude::*};

const TAG_SIZE: usize = bindings::ADDRINFO_ALLOC_TAG_SIZE;

/// What was found in the place of a pointer to a tag. It is compared, and never followed.
///
/// Memory that is free or has no tag has a small integer, which is in no array of tags.
#[derive(Clone, Copy)]
pub(crate) struct Tag(pub(crate) usize);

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
#[derive(Clone)]
pub(crate) struct TagArray {
    pub(crate) range: Range<usize>,
    pub(crate) first_handle: u64,
}

impl TagArray {
    /// Says how many handles the tags in `range` need.
    pub(crate) fn count(range: &Range<usize>) -> u64 {
        (range.len() / TAG_SIZE) as u64
    }

    /// Returns the handle of a tag that is within the range. The allocator stores a pointer to a
    /// tag whole, so it is never to the middle of one.
    #[inline]
    pub(crate) fn handle(&self, Tag(tag): Tag) -> SiteHandle {
        const SIZE: u32 = TAG_SIZE as u32;
        // No array of tags is large enough to need more than 32 bits.
        let index = tag.wrapping_sub(self.range.start) as u32 / SIZE;
        SiteHandle(self.first_handle.wrapping_add(index.into()))
    }

    /// Calls `visit` with the site of each tag.
    ///
    /// # Safety
    ///
    /// The range comes from `Backend::tag_array`, and its module stays loaded during the call.
    pub(crate) unsafe fn for_each_site(&self, visit: &mut impl FnMut(&Site<'_>)) {
        let tags = self.range.clone().step_by(TAG_SIZE);
        for (tag, handle) in tags.zip(self.first_handle..) {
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
            visit(&site);
        }
    }
}
