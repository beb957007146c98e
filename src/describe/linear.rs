// SPDX-License-Identifier: GPL-2.0

//! The details of memory in the linear map: slabs, and all other folios.

use super::in_percpu;
use crate::{
    abstractions::{
        detail::{Detail, Kind},
        snapshot::{FolioState, Raced, Slots, Usage},
    },
    machine::Machine,
};
use core::ops::Range;

#[inline]
pub(super) fn in_slab<M: Machine>(machine: &M, slab: &M::Slab, address: usize) -> Detail {
    let slots = machine.slots(slab);
    match object_at(&slots, address) {
        None => Detail::new(Kind::Metadata),
        // Allocation profiling does not tag these.
        Some((_, object)) if slots.is_kfence => Detail::new(Kind::Kfence).within(&object, address),
        Some((slot, object)) => Detail::new(Kind::Object)
            .within(&object, address)
            .allocated_at(machine.object_site(slab, slot)),
    }
}

/// The number of the slot and the bounds of the object, if `address` is in one.
#[inline]
fn object_at(slots: &Slots, address: usize) -> Option<(usize, Range<usize>)> {
    let slot = address
        .checked_sub(slots.slab.start)?
        .checked_div(slots.slot_size)?;
    let slot_start = slots
        .slab
        .start
        .wrapping_add(slot.wrapping_mul(slots.slot_size));
    // What is left after the last whole slot holds no object.
    if slots.slab.end.checked_sub(slot_start)? < slots.slot_size {
        return None;
    }
    let start = slot_start.wrapping_add(slots.object_offset);
    let object = start..start.wrapping_add(slots.object_size);
    object.contains(&address).then_some((slot, object))
}

pub(super) fn in_folio<M: Machine>(
    machine: &M,
    page: &M::Page,
    address: usize,
) -> Result<Detail, Raced> {
    let folio = steady_folio(machine, page)?;
    let kind = match folio.usage {
        Usage::PageCache => Kind::PageCache,
        Usage::Anon => Kind::Anon,
        Usage::PageTable => Kind::PageTable,
        Usage::LargeKmalloc => Kind::LargeKmalloc,
        Usage::Hugetlb => Kind::Hugetlb,
        Usage::Unknown => Kind::KernelPage,
        // Only the first chunk of per-CPU memory can be here, and that is from boot.
        Usage::Reserved => match machine.percpu(address) {
            Some(copy) => return Ok(in_percpu(machine, copy)),
            None => Kind::Reserved,
        },
        Usage::Unreferenced => match read_twice(|| machine.free_block(page))? {
            Some(block) => return Ok(Detail::new(Kind::Free).within(&block, address)),
            None => Kind::KernelPage,
        },
    };
    Ok(Detail::new(kind)
        .within(&folio.range, address)
        .allocated_at(folio.site))
}

pub(super) fn steady_folio<M: Machine>(machine: &M, page: &M::Page) -> Result<FolioState, Raced> {
    read_twice(|| machine.folio(page))?.ok_or(Raced)
}

/// Unlike a slab, a folio has no counter to validate a reading with.
fn read_twice<T: PartialEq>(read: impl Fn() -> T) -> Result<T, Raced> {
    let first = read();
    if first == read() {
        Ok(first)
    } else {
        Err(Raced)
    }
}
