// SPDX-License-Identifier: GPL-2.0

//! Decides what an address is. It needs only `core`, so that its tests run on the host.

use crate::abstractions::{
    layout::Layout,
    record::{Flags, Name, Record, Type},
    slab::{CacheLabel, Raced},
};
use core::ops::Range;

/// Waiting longer would not help: the sample may have interrupted the very code that it races with.
const SLAB_ATTEMPTS: usize = 3;

/// What the classifier may ask about the machine, for the length of one sample.
pub(crate) trait Machine {
    /// Proof that there is memory behind an address in the linear map.
    type Page;

    /// The address ranges that are fixed at boot.
    fn layout(&self) -> &Layout;

    /// The kernel stack of the task that was sampled.
    fn own_stack(&self) -> Range<usize>;

    /// The page behind an address in the linear map, unless that is a hole.
    fn page(&self, address: usize) -> Option<Self::Page>;

    /// One attempt to read the slab cache that owns the page, if one does.
    fn slab_cache(&self, page: &Self::Page) -> Result<Option<CacheLabel>, Raced>;

    /// The module that owns an address.
    fn module_name(&self, address: usize) -> Option<Name>;
}

/// Says what `address` is on this machine.
#[inline]
pub(crate) fn classify(machine: &impl Machine, address: usize) -> Record {
    let layout = machine.layout();

    // A stack is part of another range, as on some architectures are the image and the modules.
    // Hence the order.
    if layout.user.contains(&address) {
        Record::new(Type::User)
    } else if !layout.kernel.contains(&address) {
        Record::new(Type::Invalid)
    } else if machine.own_stack().contains(&address) {
        Record::new(Type::OwnStack)
    } else if layout.linear.contains(&address) {
        classify_linear(machine, address)
    } else if layout.image.iter().any(|part| part.contains(&address)) {
        Record::new(Type::Text)
    } else if layout.modules.contains(&address) {
        // Generated code, such as BPF programs, lives here too and has no name.
        let name = machine.module_name(address).unwrap_or_default();
        Record::new(Type::Module).named(&name)
    } else if layout.vmalloc.contains(&address) {
        Record::new(Type::Vmalloc)
    } else {
        Record::new(Type::Kernel)
    }
}

/// Says what can be said of an address in a guest, where nothing of this machine's layout holds.
#[inline]
pub(crate) fn classify_guest(address: usize) -> Record {
    Record::new(match address {
        0 => Type::Invalid,
        _ => Type::Kernel,
    })
}

#[inline]
fn classify_linear(machine: &impl Machine, address: usize) -> Record {
    let Some(page) = machine.page(address) else {
        return Record::new(Type::Kernel);
    };

    for _ in 0..SLAB_ATTEMPTS {
        match machine.slab_cache(&page) {
            Ok(Some(cache)) => {
                return Record::new(Type::Slab)
                    .named(&cache.name)
                    .flagged_if(cache.merged, Flags::MERGED)
            }
            Ok(None) => return Record::new(Type::Linear),
            Err(Raced) => {}
        }
    }
    Record::new(Type::Linear).flagged(Flags::RACED)
}
