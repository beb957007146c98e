// SPDX-License-Identifier: GPL-2.0

//! The details of addresses outside the linear map, whose memory only the page tables know.

use super::{in_percpu, linear::steady_folio};
use crate::{
    abstractions::{
        detail::{Detail, Kind},
        layout::Layout,
        snapshot::{CpuArea, Raced},
    },
    machine::Machine,
};

/// Adds the NUMA node of the memory that `address` is mapped to.
#[inline(never)]
pub(super) fn add_node(machine: impl Machine, address: usize, detail: &mut Detail) {
    if let Ok(Some(physical)) = machine.translate(address) {
        *detail = detail.on_node(node_at(machine, physical));
    }
}

fn node_at(machine: impl Machine, physical: usize) -> Option<u16> {
    Some(machine.node(&machine.physical_page(physical)?))
}

#[inline]
pub(super) fn in_vmalloc(machine: impl Machine, address: usize) -> Result<Detail, Raced> {
    let Some(physical) = machine.translate(address)? else {
        return Ok(Detail::new(Kind::Unmapped));
    };

    let page = machine.physical_page(physical);
    let detail = if let Some(copy) = machine.percpu(address) {
        in_percpu(machine, copy)
    } else if let Some(CpuArea { range, cpu }) = machine.cpu_area(address) {
        Detail::new(Kind::IrqStack)
            .within(&range, address)
            .of_cpu(cpu)
    } else {
        let site = page
            .as_ref()
            .and_then(|page| steady_folio(machine, page).ok()?.site);
        // The page may have been unmapped, and gone to another owner, before its tag was read.
        if site.is_some() && machine.translate(address)? != Some(physical) {
            return Err(Raced);
        }
        Detail::new(Kind::Vmalloc).allocated_at(site)
    };
    Ok(detail.on_node(page.map(|page| machine.node(&page))))
}

#[inline(never)]
pub(super) fn elsewhere(machine: impl Machine, address: usize, detail: &mut Detail) {
    let layout = machine.layout();
    let mapping = || machine.translate(address).ok().flatten();

    let (found, physical) = if layout.kasan_shadow.contains(&address) {
        (Some(Detail::new(Kind::KasanShadow)), None)
    } else if layout.fixmap.contains(&address) {
        (Some(Detail::new(Kind::Fixmap)), mapping())
    } else if layout.entry_areas.contains(&address) {
        let physical = mapping();
        let found = match machine.cpu_area(address) {
            Some(area) => Some(in_entry_area(layout, &area, address, physical.is_some())),
            // The page with the IDT belongs to no CPU.
            None => physical.map(|_| Detail::new(Kind::EntryArea)),
        };
        (found, physical)
    } else if layout.vmemmap.contains(&address) {
        let physical = mapping();
        (physical.and_then(|_| in_vmemmap(layout, address)), physical)
    } else {
        (None, None)
    };
    let node = physical.and_then(|physical| node_at(machine, physical));
    *detail = found.unwrap_or(Detail::new(Kind::Other)).on_node(node);
}

/// Some stacks have their place, but memory only on the machines that need them.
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
