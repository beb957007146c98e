// SPDX-License-Identifier: GPL-2.0

//! Says which module owns an address or an allocation tag, from any context.
//!
//! `__module_address()` will not do in NMI: it has a `BUG_ON()` that races with the freeing of a
//! module's init memory. So a notifier keeps a table of our own.

pub(super) mod loaded;
mod tracker;

use super::{
    abi::{detail::SiteHandle, record::Name},
    mm::{
        layout::Section,
        sites::{Site, Tag, TagArray},
    },
    sync::{notifier, rcu::ReadSection},
};
use crate::abstractions::backend::{Active, Backend};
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
        let range = Active::tag_array(ptr::null());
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

    /// Finds the module, and the part of it, that had `address` at some instant during the call.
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

    /// Says whether a per-CPU pointer is to a static variable of a module.
    pub(crate) fn has_percpu_symbol(&self, pointer: usize, section: ReadSection<'_>) -> bool {
        let found = self.notifier.listener().regions().find(pointer, section);
        found.is_some_and(|(_, region)| matches!(region.contents, Contents::PercpuSymbols))
    }

    /// Finds the site of a tag that was read in this section. That of an unloaded module has none.
    #[inline(always)]
    pub(crate) fn site(&self, tag: Tag, section: ReadSection<'_>) -> Option<SiteHandle> {
        let kernel = &self.kernel_tags.range;
        let tags = if tag.0 < kernel.end && tag.0 >= kernel.start {
            self.kernel_tags.clone()
        } else {
            let (range, tags) = self.notifier.listener().tags().find(tag.0, section)?;
            tags.at(range)
        };
        Active::tags_are_current().then(|| tags.handle(tag))
    }

    /// Calls `visit` with the sites of the kernel and of each live module.
    ///
    /// Meanwhile no module can come or go, so `visit` must not allocate or wait for anything.
    pub(crate) fn for_each_site(&self, mut visit: impl FnMut(&Site<'_>)) {
        // SAFETY: By the invariant these are the tags of the kernel, which is never unloaded.
        unsafe { self.kernel_tags.for_each_site(&mut visit) };

        for (range, tags) in self.notifier.listener().tags().update().iter() {
            // SAFETY: By the invariant of `Tracker` these are the tags of a module, which stays
            // loaded while we hold the lock.
            unsafe { tags.at(range).for_each_site(&mut visit) };
        }
    }
}
