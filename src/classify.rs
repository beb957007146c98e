// SPDX-License-Identifier: GPL-2.0

//! Decides the type and the name of an address, which is all that the first record needs.

use crate::{
    abstractions::{
        layout::Section,
        record::{Flags, Name, Record, Type},
        snapshot::Raced,
    },
    machine::Machine,
};
use core::ops::Range;

/// Waiting longer would not help: the sample may have interrupted the very code that it races with.
const SLAB_ATTEMPTS: usize = 3;

/// The type of an address, with what was learnt in finding it.
pub(crate) enum Place<M: Machine> {
    Invalid,
    User,
    OwnStack(Range<usize>),
    Slab(M::Page, M::Slab),
    Linear(M::Page),
    /// The page was becoming or ceasing to be a slab.
    Contested(M::Page),
    Image(Section),
    Module(Name, Section),
    Generated,
    Vmalloc,
    Elsewhere,
}

/// Says what `address` is on this machine.
#[inline]
pub(crate) fn classify(machine: &impl Machine, address: usize) -> Record {
    locate(machine, address).record(machine)
}

#[inline]
pub(crate) fn locate<M: Machine>(machine: &M, address: usize) -> Place<M> {
    let layout = machine.layout();
    if layout.user.contains(&address) {
        return Place::User;
    }
    if !layout.kernel.contains(&address) {
        return Place::Invalid;
    }

    // A stack is part of another range, as on some architectures are the image and the modules.
    // Hence the order.
    let stack = machine.own_stack();
    if stack.contains(&address) {
        Place::OwnStack(stack)
    } else if layout.linear.contains(&address) {
        locate_linear(machine, address)
    } else if let Some(section) = layout.image.iter().find(|s| s.range.contains(&address)) {
        Place::Image(section.clone())
    } else if layout.modules.contains(&address) {
        locate_module(machine, address)
    } else if layout.vmalloc.contains(&address) {
        Place::Vmalloc
    } else {
        Place::Elsewhere
    }
}

#[inline]
fn locate_linear<M: Machine>(machine: &M, address: usize) -> Place<M> {
    let Some(page) = machine.page(address) else {
        return Place::Elsewhere;
    };
    for _ in 0..SLAB_ATTEMPTS {
        match machine.slab(&page) {
            Ok(Some(slab)) => return Place::Slab(page, slab),
            Ok(None) => return Place::Linear(page),
            Err(Raced) => {}
        }
    }
    Place::Contested(page)
}

#[inline]
fn locate_module<M: Machine>(machine: &M, address: usize) -> Place<M> {
    if let Some((name, section)) = machine.module_section(address) {
        Place::Module(name, section)
    } else if let Ok(Some(_)) = machine.translate(address) {
        Place::Generated
    } else {
        // The module area is vmalloc's too, and a guard page in it is like any other.
        Place::Vmalloc
    }
}

impl<M: Machine> Place<M> {
    #[inline]
    pub(crate) fn record(&self, machine: &M) -> Record {
        match self {
            Self::Invalid => Record::new(Type::Invalid),
            Self::User => Record::new(Type::User),
            Self::OwnStack(_) => Record::new(Type::OwnStack),
            Self::Slab(_, slab) => {
                let cache = machine.cache_label(slab);
                Record::new(Type::Slab)
                    .named(&cache.name)
                    .flagged_if(cache.merged, Flags::MERGED)
            }
            Self::Linear(_) => Record::new(Type::Linear),
            Self::Contested(_) => Record::new(Type::Linear).flagged(Flags::RACED),
            Self::Image(_) => Record::new(Type::Text),
            Self::Module(name, _) => Record::new(Type::Module).named(name),
            Self::Generated => Record::new(Type::Module),
            Self::Vmalloc => Record::new(Type::Vmalloc),
            Self::Elsewhere => Record::new(Type::Kernel),
        }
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
