// SPDX-License-Identifier: GPL-2.0

//! Classifies addresses outside the linear map, whose memory only the page tables know.

use super::in_percpu;
use crate::{
    abstractions::{
        abi::{
            detail::Detail,
            kinds::{Flags, Kind, Type},
            record::Record,
        },
        mm::{
            layout::Layout,
            snapshot::{CpuArea, Raced},
        },
    },
    machine::Machine,
};

/// Adds the NUMA node of the memory that `address` is mapped to.
#[inline(never)]
pub(super) fn add_node(machine: impl Machine, address: usize, detail: &mut Detail) {
    if let Ok(Some(mapping)) = machine.mapping(address) {
        *detail = detail.on_node(node_of(machine, &mapping));
    }
}

#[inline]
fn node_of<M: Machine>(machine: M, mapping: &M::Mapping) -> Option<u16> {
    Some(machine.node(&machine.mapped_page(mapping)?))
}

/// Says what an address in the module area is.
#[inline(never)]
pub(super) fn in_modules(
    machine: impl Machine,
    address: usize,
    record: &mut Record,
    detail: Option<&mut Detail>,
) {
    if let Some((name, section)) = machine.module_section(address) {
        record.set_type(Type::Module);
        record.set_name(name);
        if let Some(detail) = detail {
            *detail = Detail::new(section.kind).within(&section.range, address);
            add_node(machine, address, detail);
        }
        return;
    }

    // The module area is vmalloc's too: it has guard pages, and on some architectures data.
    match machine.mapping(address) {
        Ok(Some(mapping)) if machine.is_for_code(&mapping) => {
            record.set_type(Type::Module);
            if let Some(detail) = detail {
                *detail = Detail::new(Kind::Generated).on_node(node_of(machine, &mapping));
            }
        }
        _ => in_vmalloc(machine, address, record, detail),
    }
}

/// Says what an address in the vmalloc area is.
#[inline]
pub(super) fn in_vmalloc(
    machine: impl Machine,
    address: usize,
    record: &mut Record,
    detail: Option<&mut Detail>,
) {
    record.set_type(Type::Vmalloc);
    if let Some(detail) = detail {
        describe_vmalloc(machine, address, record, detail);
    }
}

#[inline(never)]
fn describe_vmalloc(
    machine: impl Machine,
    address: usize,
    record: &mut Record,
    detail: &mut Detail,
) {
    if mapped_in_vmalloc(machine, address, detail).is_err() {
        record.flag(Flags::RACED);
        *detail = Detail::new(Kind::Vmalloc);
    }
}

#[inline]
fn mapped_in_vmalloc(
    machine: impl Machine,
    address: usize,
    detail: &mut Detail,
) -> Result<(), Raced> {
    let Some(mapping) = machine.mapping(address)? else {
        *detail = Detail::new(Kind::Unmapped);
        return Ok(());
    };
    let Some(page) = machine.mapped_page(&mapping) else {
        *detail = Detail::new(Kind::Vmalloc);
        return Ok(());
    };

    let node = Some(machine.node(&page));
    if let Some(copy) = machine.percpu(address) {
        *detail = in_percpu(machine, copy).on_node(node);
    } else if let Some(CpuArea { range, cpu }) = machine.cpu_area(address) {
        *detail = Detail::new(Kind::IrqStack)
            .within(&range, address)
            .of_cpu(cpu)
            .on_node(node);
    } else {
        *detail = Detail::new(Kind::Vmalloc).on_node(node);
        if let Some(site) = machine.folio_site(&page) {
            detail.set_site(site);
            // The page may have been unmapped, and gone to another owner, before its tag was read.
            return machine.has_lasted(&mapping).then_some(()).ok_or(Raced);
        }
    }
    Ok(())
}

/// Describes a kernel address that is in none of the other regions.
#[inline(never)]
pub(super) fn elsewhere(machine: impl Machine, address: usize, detail: &mut Detail) {
    let layout = machine.layout();
    if layout.kasan_shadow.contains(&address) {
        *detail = Detail::new(Kind::KasanShadow);
        return;
    }
    let known = [&layout.vmemmap, &layout.entry_areas, &layout.fixmap];
    if !known.iter().any(|range| range.contains(&address)) {
        *detail = Detail::new(Kind::Other);
        return;
    }

    let mapping = machine.mapping(address).ok().flatten();
    let found = if layout.fixmap.contains(&address) {
        Some(Detail::new(Kind::Fixmap))
    } else if !layout.entry_areas.contains(&address) {
        mapping.as_ref().and_then(|_| in_vmemmap(layout, address))
    } else if let Some(area) = machine.cpu_area(address) {
        Some(in_entry_area(layout, &area, address, mapping.is_some()))
    } else {
        // The page with the IDT belongs to no CPU.
        mapping.as_ref().map(|_| Detail::new(Kind::EntryArea))
    };
    let node = mapping.and_then(|mapping| node_of(machine, &mapping));
    *detail = found.unwrap_or(Detail::new(Kind::Other)).on_node(node);
}

/// Tells the stacks from the rest. Some have their place, but memory only where they are needed.
fn in_entry_area(layout: &Layout, area: &CpuArea, address: usize, is_mapped: bool) -> Detail {
    let offset = address.wrapping_sub(area.range.start);
    match layout
        .exception_stacks
        .iter()
        .find(|stack| stack.contains(&offset))
    {
        Some(stack) if is_mapped => Detail::new(Kind::ExceptionStack).within(stack, offset),
        _ => Detail::new(Kind::EntryArea).within(&area.range, address),
    }
    .of_cpu(area.cpu)
}

fn in_vmemmap(layout: &Layout, address: usize) -> Option<Detail> {
    let offset = address.wrapping_sub(layout.vmemmap.start);
    let size = layout.descriptor_size;
    let detail = Detail::new(Kind::Vmemmap).within(&(0..size), offset.checked_rem(size)?);
    Some(detail.describing(offset.checked_div(size)?))
}
