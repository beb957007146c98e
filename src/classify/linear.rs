// SPDX-License-Identifier: GPL-2.0

//! Classifies addresses in the linear map: slabs, and all other folios.

use super::{in_percpu, plain};
use crate::{
    abstractions::{
        abi::{
            detail::Detail,
            kinds::{Flags, Kind, Type},
            record::Record,
        },
        mm::snapshot::{CacheLabel, Raced, Slots, Usage},
    },
    machine::Machine,
};

/// Waiting longer would not help: the sample may have interrupted the very code that it races with.
const SLAB_ATTEMPTS: usize = 4;

/// Says what an address in the room for the linear map is.
#[inline(never)]
pub(super) fn classify(
    machine: impl Machine,
    address: usize,
    record: &mut Record,
    mut detail: Option<&mut Detail>,
) {
    if attempt(machine, address, record, detail.as_deref_mut()).is_err() {
        try_again(machine, address, record, detail);
    }
}

/// Makes the other attempts, and if those lose their races too, gives a coarser answer.
#[cold]
#[inline(never)]
fn try_again(
    machine: impl Machine,
    address: usize,
    record: &mut Record,
    mut detail: Option<&mut Detail>,
) {
    if machine.is_kfence_address(address) {
        return in_kfence(machine, address, record, detail);
    }
    for _ in 1..SLAB_ATTEMPTS {
        if attempt(machine, address, record, detail.as_deref_mut()).is_ok() {
            return;
        }
    }
    give_up(machine, address, record, detail);
}

/// Gives the answer for a page that is changing hands.
#[cold]
fn give_up(
    machine: impl Machine,
    address: usize,
    record: &mut Record,
    detail: Option<&mut Detail>,
) {
    record.set_type(Type::Linear);
    record.flag(Flags::RACED);
    if let Some(detail) = detail {
        let node = machine.page(address).map(|page| machine.node(&page));
        *detail = Detail::new(Kind::KernelPage).on_node(node);
    }
}

/// Gives the answer, unless the page is becoming or ceasing to be a slab, or is KFENCE's.
#[inline(always)]
fn attempt(
    machine: impl Machine,
    address: usize,
    record: &mut Record,
    detail: Option<&mut Detail>,
) -> Result<(), Raced> {
    let Some(page) = machine.page(address) else {
        plain(Type::Kernel, Kind::Other, record, detail);
        return Ok(());
    };
    if let Some(slab) = machine.slab(&page)? {
        name_cache(&machine.cache_label(&slab), record);
        if let Some(detail) = detail {
            in_slab(machine, &page, &slab, address, detail);
        }
    } else {
        not_in_slab(machine, address, record, detail);
    }
    Ok(())
}

/// Classifies an address in the pool of KFENCE, which gives each object a page.
fn in_kfence(
    machine: impl Machine,
    address: usize,
    record: &mut Record,
    detail: Option<&mut Detail>,
) {
    let Some(page) = machine.page(address) else {
        return plain(Type::Kernel, Kind::Other, record, detail);
    };
    match (0..SLAB_ATTEMPTS).find_map(|_| machine.kfence_object(&page).ok()) {
        Some(Some((cache, object))) => {
            name_cache(&cache, record);
            if let Some(detail) = detail {
                *detail = match object.contains(&address) {
                    true => Detail::new(Kind::Kfence).within(&object, address),
                    false => Detail::new(Kind::Metadata),
                }
                .on_node(Some(machine.node(&page)));
            }
        }
        Some(None) => not_in_slab(machine, address, record, detail),
        None => give_up(machine, address, record, detail),
    }
}

#[inline]
fn name_cache(cache: &CacheLabel, record: &mut Record) {
    record.set_type(Type::Slab);
    record.set_name(&cache.name);
    record.flag_if(cache.merged, Flags::MERGED);
}

#[inline]
fn not_in_slab(
    machine: impl Machine,
    address: usize,
    record: &mut Record,
    detail: Option<&mut Detail>,
) {
    record.set_type(Type::Linear);
    if let Some(detail) = detail {
        describe_folio(machine, address, record, detail);
    }
}

#[inline(always)]
fn in_slab<M: Machine>(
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
    *detail = Detail::new(Kind::Object)
        .within(&(0..slots.object_size), offset)
        .on_node(node);
    // This comes last, so that little has to be kept across its call.
    if let Some(site) = machine.object_site(slab) {
        detail.set_site(site);
    }
}

/// Returns the offset in the object, if `address` is in one.
#[inline]
fn offset_in_object(slots: &Slots, address: usize) -> Option<usize> {
    let size = slots.slab_size;
    // No slab is large enough to need more, and a division of 32 bits is the quicker one.
    let (in_slab, slot_size) = (
        (address & size.wrapping_sub(1)) as u32,
        slots.slot_size as u32,
    );
    let in_slot = in_slab.checked_rem(slot_size)?;
    let slot_end = in_slab.wrapping_sub(in_slot).wrapping_add(slot_size);
    let offset = (in_slot as usize).wrapping_sub(slots.object_offset);
    // What is left after the last whole slot holds no object.
    let is_whole = slot_end as usize <= size;
    (is_whole && offset < slots.object_size).then_some(offset)
}

#[inline(never)]
fn describe_folio(machine: impl Machine, address: usize, record: &mut Record, detail: &mut Detail) {
    if in_folio(machine, address, detail).is_none() {
        give_up(machine, address, record, Some(detail));
    }
}

/// Describes a page that is not a slab. No counter vouches for that, so it must read the same
/// twice.
#[inline]
fn in_folio(machine: impl Machine, address: usize, detail: &mut Detail) -> Option<()> {
    let page = machine.page(address)?;
    let (folio, node) = (machine.folio(&page)?, Some(machine.node(&page)));
    let kind = match folio.usage {
        Usage::PageCache => Kind::PageCache,
        Usage::Anon => Kind::Anon,
        Usage::PageTable => Kind::PageTable,
        Usage::LargeKmalloc => Kind::LargeKmalloc,
        Usage::Hugetlb => Kind::Hugetlb,
        Usage::Unknown => Kind::KernelPage,
        // Only the first chunk of per-CPU memory can be here, and that is never freed.
        Usage::Reserved => match machine.percpu(address) {
            Some(copy) => {
                *detail = in_percpu(machine, copy).on_node(node);
                return Some(());
            }
            None => Kind::Reserved,
        },
        Usage::Unreferenced => match machine.free_block(&page) {
            Some(block) => {
                *detail = Detail::new(Kind::Free)
                    .within(&block, address)
                    .on_node(node);
                return machine.is_free_block(&block).then_some(());
            }
            None => Kind::KernelPage,
        },
    };
    *detail = Detail::new(kind)
        .within(&folio.range, address)
        .on_node(node);
    if folio.usage != Usage::Unreferenced {
        if let Some(site) = machine.folio_site(&page) {
            detail.set_site(site);
        }
    }
    // The second reading comes after the site, so that it vouches for that too.
    (machine.folio(&page)? == folio).then_some(())
}
