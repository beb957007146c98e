// SPDX-License-Identifier: GPL-2.0

//! Says which module owns an address or an allocation tag, from any context.
//!
//! `__module_address()` will not do in NMI: it has a `BUG_ON()` that races with the freeing of a
//! module's init memory. So a notifier keeps a table of our own.

mod loaded;
pub(crate) mod text_map;
mod tracker;

use super::{
    detail::SiteHandle,
    layout::Section,
    notifier,
    rcu::ReadSection,
    record::Name,
    sites::{self, Site, Tag, TagArray},
};
use core::ptr;
use kernel::prelude::*;
use tracker::{Contents, Tracker};

/// Follows the loading and unloading of modules.
///
/// # Invariants
///
/// `kernel_tags` are those of the kernel itself.
#[pin_data]
pub(crate) struct ModuleMap {
    kernel_tags: TagArray,
    #[pin]
    notifier: notifier::Registration<Tracker>,
}

impl ModuleMap {
    /// Starts with the modules that are live.
    pub(crate) fn new() -> impl PinInit<Self, Error> {
        let range = TagArray::find(ptr::null());
        let first_handle = 1;
        let next_handle = TagArray::count(&range).saturating_add(first_handle);
        // Listening comes first, so that no module falls between the two.
        try_pin_init!(Self {
            kernel_tags: TagArray { range, first_handle },
            notifier <- notifier::Registration::new(Tracker::new(next_handle)),
        })
        // SAFETY: The tracker has been registered.
        .pin_chain(|map| unsafe { map.notifier.listener().add_live_modules() })
    }

    /// The module, and the part of it, that had `address` at some instant during the call.
    #[inline]
    pub(crate) fn section_at<'a>(
        &'a self,
        address: usize,
        section: ReadSection<'a>,
    ) -> Option<(&'a Name, Section)> {
        let (range, region) = self.notifier.listener().regions().find(address, section)?;
        let kind = match region.contents {
            Contents::Lasting(kind) | Contents::Init(kind) => kind,
            Contents::PercpuSymbols => return None,
        };
        Some((
            &region.name,
            Section {
                range: range.clone(),
                kind,
            },
        ))
    }

    /// Whether a per-CPU pointer is to a static variable of a module.
    pub(crate) fn has_percpu_symbol(&self, pointer: usize, section: ReadSection<'_>) -> bool {
        let found = self.notifier.listener().regions().find(pointer, section);
        found.is_some_and(|(_, region)| matches!(region.contents, Contents::PercpuSymbols))
    }

    /// The site of a tag that was read in this section. That of an unloaded module has none.
    #[inline(always)]
    pub(super) fn site(&self, tag: Tag, section: ReadSection<'_>) -> Option<SiteHandle> {
        let handle = if self.kernel_tags.range.contains(&tag.0) {
            self.kernel_tags.handle(tag)?
        } else if tag.is_none() {
            return None;
        } else {
            let (range, tags) = self.notifier.listener().tags().find(tag.0, section)?;
            tags.at(range).handle(tag)?
        };
        sites::tags_are_current().then_some(handle)
    }

    /// Visits the sites of the kernel and of each live module, and stops at the first error.
    pub(crate) fn for_each_site(&self, mut visit: impl FnMut(&Site<'_>) -> Result) -> Result {
        // SAFETY: By the invariant, and the kernel is never unloaded.
        unsafe { self.kernel_tags.for_each_site(&mut visit) }?;

        let modules = self.notifier.listener().tags().update();
        let mut arrays = modules.iter().map(|(range, tags)| tags.at(range));
        // SAFETY: By the invariant of `Tracker`, since we hold the lock.
        arrays.try_for_each(|tags| unsafe { tags.for_each_site(&mut visit) })
    }
}
