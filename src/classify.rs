// SPDX-License-Identifier: GPL-2.0

//! Decides the type and the name of an address, which is all that the first record needs.
//!
//! What is inlined here and what is not keeps the cheap types free of calls and of a stack frame.
//! `make bench` shows what a change costs.

use crate::{
    abstractions::{
        layout::{Layout, Section},
        record::{Flags, Record, Type},
        snapshot::Raced,
    },
    machine::Machine,
};

/// Waiting longer would not help: the sample may have interrupted the very code that it races with.
const SLAB_ATTEMPTS: usize = 3;

/// What comparisons alone can tell.
pub(crate) enum Region {
    Invalid,
    User,
    OwnStack,
    Linear,
    Image,
    Modules,
    Vmalloc,
    Elsewhere,
}

/// What was learnt in naming an address in the linear map.
pub(crate) enum InLinear<M: Machine> {
    Slab(M::Page, M::Slab),
    Folio(M::Page),
    /// The page was becoming or ceasing to be a slab.
    Contested(M::Page),
    Hole,
}

/// What was learnt in naming an address in the module area.
pub(crate) enum InModules {
    Module(Section),
    Generated,
    /// The module area is vmalloc's too: it has guard pages, and on some architectures data.
    Vmalloc,
}

/// Says what `address` is on this machine.
#[inline(always)]
#[cfg_attr(stock, allow(dead_code))]
pub(crate) fn classify(machine: impl Machine, address: usize, record: &mut Record) {
    let address = machine.untagged(address);
    match region(machine, address) {
        Region::Invalid => record.set_type(Type::Invalid),
        Region::User => record.set_type(Type::User),
        Region::OwnStack => record.set_type(Type::OwnStack),
        Region::Linear => classify_linear(machine, address, record),
        Region::Image => record.set_type(Type::Text),
        Region::Modules => classify_modules(machine, address, record),
        Region::Vmalloc => record.set_type(Type::Vmalloc),
        Region::Elsewhere => record.set_type(Type::Kernel),
    }
}

#[inline(always)]
pub(crate) fn region(machine: impl Machine, address: usize) -> Region {
    let layout = machine.layout();
    if address < layout.user.end {
        return if address >= layout.user.start {
            Region::User
        } else {
            Region::Invalid
        };
    }

    // A stack is part of another range, as on some architectures are the image and the modules.
    // Hence the order.
    let stack = machine.own_stack();
    if address.wrapping_sub(stack.start) < stack.end.wrapping_sub(stack.start) {
        Region::OwnStack
    } else if is_in_image(layout, address) {
        Region::Image
    } else if layout.linear.contains(&address) {
        Region::Linear
    } else if layout.modules.contains(&address) {
        Region::Modules
    } else if layout.vmalloc.contains(&address) {
        Region::Vmalloc
    } else if layout.kernel.contains(&address) {
        Region::Elsewhere
    } else {
        Region::Invalid
    }
}

#[inline(always)]
fn is_in_image(layout: &Layout, address: usize) -> bool {
    let [first, second, third, last] = layout.image.each_ref().map(|section| &section.range);
    if address < first.start {
        false
    } else if address < third.start {
        address < first.end || second.contains(&address)
    } else if address < last.start {
        address < third.end
    } else {
        address < last.end
    }
}

#[inline(never)]
fn classify_linear(machine: impl Machine, address: usize, record: &mut Record) {
    match machine.glance(address) {
        Some((_, Some(slab))) => name_slab(machine, &slab, record),
        Some((_, None)) => record.set_type(Type::Linear),
        None => classify_linear_with_care(machine, address, record),
    }
}

#[cold]
#[inline(never)]
fn classify_linear_with_care(machine: impl Machine, address: usize, record: &mut Record) {
    name_in_linear(machine, address, record);
}

#[inline(always)]
pub(crate) fn name_slab<M: Machine>(machine: M, slab: &M::Slab, record: &mut Record) {
    record.set_type(Type::Slab);
    let cache = machine.cache_label(slab);
    record.set_name(&cache.name);
    record.flag_if(cache.merged, Flags::MERGED);
}

#[inline(always)]
pub(crate) fn name_in_linear<M: Machine>(
    machine: M,
    address: usize,
    record: &mut Record,
) -> InLinear<M> {
    let Some(page) = machine.page(address) else {
        record.set_type(Type::Kernel);
        return InLinear::Hole;
    };
    for _ in 0..SLAB_ATTEMPTS {
        match machine.slab(&page) {
            Ok(Some(slab)) => {
                name_slab(machine, &slab, record);
                return InLinear::Slab(page, slab);
            }
            Ok(None) => {
                record.set_type(Type::Linear);
                return InLinear::Folio(page);
            }
            Err(Raced) => {}
        }
    }
    record.set_type(Type::Linear);
    record.flag(Flags::RACED);
    InLinear::Contested(page)
}

#[inline(never)]
fn classify_modules(machine: impl Machine, address: usize, record: &mut Record) {
    name_in_modules(machine, address, record);
}

#[inline(always)]
pub(crate) fn name_in_modules(
    machine: impl Machine,
    address: usize,
    record: &mut Record,
) -> InModules {
    if let Some((name, section)) = machine.module_section(address) {
        record.set_type(Type::Module);
        record.set_name(name);
        InModules::Module(section)
    } else if machine.is_for_code(address) {
        record.set_type(Type::Module);
        InModules::Generated
    } else {
        record.set_type(Type::Vmalloc);
        InModules::Vmalloc
    }
}

/// What can be said of an address in a guest, where nothing of this machine's layout holds.
#[inline]
pub(crate) fn type_in_guest(address: usize) -> Type {
    match address {
        0 => Type::Invalid,
        _ => Type::Kernel,
    }
}
