// SPDX-License-Identifier: GPL-2.0

//! Works out the detail record: the kind of an address, and where in the thing it points.

mod linear;
mod mapped;

use crate::{
    abstractions::{
        detail::{Detail, Kind},
        layout::Layout,
        record::{Flags, Record, Type},
        snapshot::{PercpuCopy, Raced},
    },
    classify::{name_in_linear, name_in_modules, name_slab, region, InLinear, InModules, Region},
    machine::Machine,
};

/// Says all that is known about `address` on this machine.
#[inline(always)]
pub(crate) fn describe(
    machine: impl Machine,
    address: usize,
    record: &mut Record,
    detail: &mut Detail,
) {
    let address = machine.untagged(address);
    // Each function that is out of line has a frame that the others need not pay for.
    match region(machine, address) {
        Region::Invalid => {
            record.set_type(Type::Invalid);
            *detail = Detail::new(invalid_kind(machine.layout(), address));
        }
        Region::User => {
            record.set_type(Type::User);
            *detail = Detail::new(Kind::User);
        }
        Region::OwnStack => {
            record.set_type(Type::OwnStack);
            *detail = Detail::new(Kind::TaskStack).within(&machine.own_stack(), address);
            mapped::add_node(machine, address, detail);
        }
        Region::Linear => in_linear(machine, address, record, detail),
        Region::Image => {
            record.set_type(Type::Text);
            *detail = in_image(machine.layout(), address);
            mapped::add_node(machine, address, detail);
        }
        Region::Modules => in_modules(machine, address, record, detail),
        Region::Vmalloc => {
            record.set_type(Type::Vmalloc);
            in_vmalloc(machine, address, record, detail);
        }
        Region::Elsewhere => {
            record.set_type(Type::Kernel);
            mapped::elsewhere(machine, address, detail);
        }
    }
}

#[inline(never)]
fn in_linear(machine: impl Machine, address: usize, record: &mut Record, detail: &mut Detail) {
    let Some((page, Some(slab))) = machine.glance(address) else {
        return in_linear_with_care(machine, address, record, detail);
    };
    name_slab(machine, &slab, record);
    linear::in_slab(machine, &page, &slab, address, detail);
}

#[inline(never)]
fn in_linear_with_care(
    machine: impl Machine,
    address: usize,
    record: &mut Record,
    detail: &mut Detail,
) {
    match name_in_linear(machine, address, record) {
        InLinear::Slab(page, slab) => linear::in_slab(machine, &page, &slab, address, detail),
        InLinear::Folio(page) => {
            let in_folio = linear::in_folio(machine, &page, address);
            record.flag_if(in_folio.is_err(), Flags::RACED);
            *detail = in_folio
                .unwrap_or(Detail::new(Kind::KernelPage))
                .on_node(Some(machine.node(&page)));
        }
        InLinear::Contested(page) => {
            *detail = Detail::new(Kind::KernelPage).on_node(Some(machine.node(&page)));
        }
        InLinear::Hole => *detail = Detail::new(Kind::Other),
    }
}

#[inline(never)]
fn in_modules(machine: impl Machine, address: usize, record: &mut Record, detail: &mut Detail) {
    *detail = match name_in_modules(machine, address, record) {
        InModules::Module(section) => Detail::new(section.kind).within(&section.range, address),
        InModules::Generated => Detail::new(Kind::Generated),
        InModules::Vmalloc => return in_vmalloc(machine, address, record, detail),
    };
    mapped::add_node(machine, address, detail);
}

#[inline(never)]
fn in_vmalloc(machine: impl Machine, address: usize, record: &mut Record, detail: &mut Detail) {
    *detail = mapped::in_vmalloc(machine, address).unwrap_or_else(|Raced| {
        record.flag(Flags::RACED);
        Detail::new(Kind::Vmalloc)
    });
}

#[inline]
fn in_image(layout: &Layout, address: usize) -> Detail {
    let [earlier @ .., last] = &layout.image;
    let (kind, range) = match earlier.iter().find(|section| address < section.range.end) {
        Some(section) => (section.kind, section.range.clone()),
        None if address < layout.bss_start => (last.kind, last.range.start..layout.bss_start),
        None => (Kind::Bss, layout.bss_start..last.range.end),
    };
    Detail::new(kind).within(&range, address)
}

fn invalid_kind(layout: &Layout, address: usize) -> Kind {
    if address < layout.user.start {
        Kind::Null
    } else if address >= layout.kernel.end {
        Kind::ErrPtr
    } else {
        Kind::NonCanonical
    }
}

/// Only a static variable has an offset, which user space turns into a symbol.
fn in_percpu(machine: impl Machine, copy: PercpuCopy) -> Detail {
    let symbols = &machine.layout().percpu_symbols;
    let detail = Detail::new(Kind::Percpu).of_cpu(copy.cpu);
    if symbols.contains(&copy.pointer) || machine.is_module_percpu(copy.pointer) {
        detail.at_offset(copy.pointer.wrapping_sub(symbols.start))
    } else {
        detail
    }
}
