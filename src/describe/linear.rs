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

#[inline(always)]
pub(super) fn in_slab<M: Machine>(
    machine: M,
    page: &M::Page,
    slab: &M::Slab,
    address: usize,
    detail: &mut Detail,
) {
    let (slots, node) = (machine.slots(slab), Some(machine.node(page)));
    let Some(offset) = offset_in_object(&slots, address) else {
        *detail = Detail::new(Kind::Metadata).on_node(node);
        return;
    };
    let kind = if slots.is_kfence {
        Kind::Kfence
    } else {
        Kind::Object
    };
    *detail = Detail::new(kind)
        .within(&(0..slots.object_size), offset)
        .on_node(node);

    // Last, so that little has to be kept across its call.
    detail.add_site(machine.object_site(slab));
}

/// The offset in the object, if `address` is in one.
#[inline]
fn offset_in_object(slots: &Slots, address: usize) -> Option<usize> {
    // No slab is large enough to need more, and a division of 32 bits is the quicker one.
    let in_slab = address.wrapping_sub(slots.slab.start) as u32;
    let in_slot = in_slab.checked_rem(slots.slot_size as u32)?;
    let slot_end = in_slab
        .wrapping_sub(in_slot)
        .wrapping_add(slots.slot_size as u32);
    let offset = (in_slot as usize).wrapping_sub(slots.object_offset);
    // What is left after the last whole slot holds no object.
    let is_whole = slot_end as usize <= slots.slab.end.wrapping_sub(slots.slab.start);
    (is_whole && offset < slots.object_size).then_some(offset)
}

pub(super) fn in_folio<M: Machine>(
    machine: M,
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

pub(super) fn steady_folio<M: Machine>(machine: M, page: &M::Page) -> Result<FolioState, Raced> {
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
