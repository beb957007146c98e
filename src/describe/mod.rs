// SPDX-License-Identifier: GPL-2.0

//! Works out the detail record: the kind of an address, and where in the thing it points.

mod linear;
mod mapped;

use crate::{
    abstractions::{
        detail::{Detail, Kind},
        layout::Layout,
        record::{Flags, Record},
        snapshot::{PercpuCopy, Raced},
    },
    classify::{locate, Place},
    machine::Machine,
};

/// Says all that is known about `address` on this machine.
#[inline]
pub(crate) fn describe(machine: &impl Machine, address: usize) -> (Record, Detail) {
    let place = locate(machine, address);
    let record = place.record(machine);
    let raced = |coarser| (record.flagged(Flags::RACED), coarser);
    let node = || mapped::node(machine, address);
    let some_page = |page| Detail::new(Kind::KernelPage).on_node(Some(machine.node(page)));

    let detail = match &place {
        Place::Invalid => Detail::new(invalid_kind(machine.layout(), address)),
        Place::User => Detail::new(Kind::User),
        Place::OwnStack(stack) => Detail::new(Kind::TaskStack)
            .within(stack, address)
            .on_node(node()),
        Place::Slab(page, slab) => {
            linear::in_slab(machine, slab, address).on_node(Some(machine.node(page)))
        }
        Place::Linear(page) => match linear::in_folio(machine, page, address) {
            Ok(detail) => detail.on_node(Some(machine.node(page))),
            Err(Raced) => return raced(some_page(page)),
        },
        Place::Contested(page) => some_page(page),
        Place::Image(section) | Place::Module(_, section) => Detail::new(section.kind)
            .within(&section.range, address)
            .on_node(node()),
        Place::Generated => Detail::new(Kind::Generated).on_node(node()),
        Place::Vmalloc => match mapped::in_vmalloc(machine, address) {
            Ok(detail) => detail,
            Err(Raced) => return raced(Detail::new(Kind::Vmalloc)),
        },
        Place::Elsewhere => mapped::elsewhere(machine, address),
    };
    (record, detail)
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
fn in_percpu(machine: &impl Machine, copy: PercpuCopy) -> Detail {
    let symbols = &machine.layout().percpu_symbols;
    let detail = Detail::new(Kind::Percpu).of_cpu(copy.cpu);
    if symbols.contains(&copy.pointer) || machine.is_module_percpu(copy.pointer) {
        detail.at_offset(copy.pointer.wrapping_sub(symbols.start))
    } else {
        detail
    }
}
