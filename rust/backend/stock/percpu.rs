// SPDX-License-Identifier: GPL-2.0

//! Says which CPU's copy of a static per-CPU variable an address is, from any context.
//!
//! What `alloc_percpu()` hands out is not found: nothing exported says where its chunks are.

use super::image;
use crate::abstractions::{
    backend::PercpuMap,
    bindings,
    cpu::PossibleCpu,
    mm::snapshot::PercpuCopy,
    sync::{range_map::RangeMap, rcu::ReadSection},
};
use kernel::{new_mutex, prelude::*};

#[derive(Clone, Copy)]
struct Unit {
    cpu: u32,
    /// What turns a per-CPU pointer into an address.
    offset: usize,
}

/// The start of each CPU's unit in the first chunk, which is never freed.
#[pin_data]
pub(crate) struct StaticUnits {
    #[pin]
    units: RangeMap<Unit>,
}

impl PercpuMap for StaticUnits {
    /// Covers the kernel's variables, and the room after them for those of modules.
    fn new() -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            units <- RangeMap::new(new_mutex!(())),
        })
        .pin_chain(|map| {
            let core::ops::Range { start, end } = image::bounds().percpu;
            let end = end.wrapping_add(bindings::ADDRINFO_PERCPU_MODULE_RESERVE);
            map.units.update().add(PossibleCpu::all().map(|cpu| {
                let (cpu, offset) = (cpu.number(), cpu.percpu_offset());
                let range = start.wrapping_add(offset)..end.wrapping_add(offset);
                (range, Unit { cpu, offset })
            }))
        })
    }

    fn find(&self, address: usize, section: ReadSection<'_>) -> Option<PercpuCopy> {
        let (_, unit) = self.units.find(address, section)?;
        Some(PercpuCopy {
            cpu: unit.cpu,
            pointer: address.wrapping_sub(unit.offset),
        })
    }
}
