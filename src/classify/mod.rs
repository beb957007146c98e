// SPDX-License-Identifier: GPL-2.0

//! Decides what an address is: its type and name, and if they are asked for, its details.
//!
//! Each region that takes more than comparisons has a function out of line, so that the others pay
//! for no stack frame.

mod linear;
mod mapped;

use crate::{
    abstractions::{
        abi::{
            detail::Detail,
            kinds::{Kind, Type},
            record::Record,
        },
        mm::{layout::Layout, snapshot::PercpuCopy},
    },
    machine::Machine,
};

/// Says what `address` is on this machine. The work for `detail` is done only if there is one.
///
/// As in perf, 0 stands for no address, unless `record` says that it was decoded.
#[inline(always)]
pub(crate) fn classify(
    machine: impl Machine,
    address: usize,
    record: &mut Record,
    detail: Option<&mut Detail>,
) {
    let is_zero = address == 0;
    let (layout, address) = (machine.layout(), machine.untagged(address));
    if address < layout.user.end {
        return if address >= layout.user.start {
            plain(Type::User, Kind::User, record, detail)
        } else if is_zero && !record.is_decoded() {
            plain(Type::Invalid, Kind::None, record, detail)
        } else {
            plain(Type::Invalid, Kind::Null, record, detail)
        };
    }

    // A stack is part of another range, as on some architectures are the image and the modules.
    // Hence the order.
    let stack = machine.own_stack();
    if address.wrapping_sub(stack.start) < stack.end.wrapping_sub(stack.start) {
        record.set_type(Type::OwnStack);
        if let Some(detail) = detail {
            *detail = Detail::new(Kind::TaskStack).within(&stack, address);
            mapped::add_node(machine, address, detail);
        }
    } else if is_in_image(layout, address) {
        record.set_type(Type::Text);
        if let Some(detail) = detail {
            *detail = in_image(layout, address);
            mapped::add_node(machine, address, detail);
        }
    } else if layout.linear.contains(&address) {
        linear::classify(machine, address, record, detail);
    } else if layout.modules.contains(&address) {
        mapped::in_modules(machine, address, record, detail);
    } else if layout.vmalloc.contains(&address) {
        mapped::in_vmalloc(machine, address, record, detail);
    } else if layout.kernel.contains(&address) {
        record.set_type(Type::Kernel);
        if let Some(detail) = detail {
            mapped::elsewhere(machine, address, detail);
        }
    } else if address >= layout.kernel.end {
        plain(Type::Invalid, Kind::ErrPtr, record, detail);
    } else {
        plain(Type::Invalid, Kind::NonCanonical, record, detail);
    }
}

/// Says what an address in a guest is, where nothing of this machine's layout holds.
#[cold]
pub(crate) fn classify_in_guest(address: usize, record: &mut Record, detail: Option<&mut Detail>) {
    match address {
        0 => plain(Type::Invalid, Kind::None, record, detail),
        _ => plain(Type::Kernel, Kind::Guest, record, detail),
    }
}

/// Gives an answer that has no name, and no detail but its kind.
#[inline]
fn plain(address_type: Type, kind: Kind, record: &mut Record, detail: Option<&mut Detail>) {
    record.set_type(address_type);
    if let Some(detail) = detail {
        *detail = Detail::new(kind);
    }
}

#[inline]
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

/// Describes per-CPU memory. Only a static variable has an offset, which user space can name.
fn in_percpu(machine: impl Machine, copy: PercpuCopy) -> Detail {
    let symbols = &machine.layout().percpu_symbols;
    let detail = Detail::new(Kind::Percpu).of_cpu(copy.cpu);
    if symbols.contains(&copy.pointer) || machine.is_module_percpu(copy.pointer) {
        detail.at_offset(copy.pointer.wrapping_sub(symbols.start))
    } else {
        detail
    }
}
