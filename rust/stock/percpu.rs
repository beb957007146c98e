// SPDX-License-Identifier: GPL-2.0

//! Says which CPU's copy of a static per-CPU variable an address is, from any context.
//!
//! What `alloc_percpu()` hands out is not found: nothing exported says where its chunks are.

use super::{
    bindings, cpu::PossibleCpu, image, range_map::RangeMap, rcu::ReadSection, snapshot::PercpuCopy,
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
pub(crate) struct PercpuMap {
    #[pin]
    units: RangeMap<Unit>,
}

impl PercpuMap {
    /// Covers the kernel's variables, and the room after them for those of modules.
    pub(crate) fn new() -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            units <- RangeMap::new(new_mutex!(())),
        })
        .pin_chain(|map| {
            let image = image::bounds();
            let (start, end) = (image.percpu.addr(), image.percpu_end.addr());
            let end = end.wrapping_add(bindings::ADDRINFO_PERCPU_MODULE_RESERVE);
            map.units.update().add(PossibleCpu::all().map(|cpu| {
                let (cpu, offset) = (cpu.number(), cpu.percpu_offset());
                let range = start.wrapping_add(offset)..end.wrapping_add(offset);
                (range, Unit { cpu, offset })
            }))
        })
    }

    /// Whose copy of what `address` is.
    pub(crate) fn find(&self, address: usize, section: ReadSection<'_>) -> Option<PercpuCopy> {
        let (_, unit) = self.units.find(address, section)?;
        Some(PercpuCopy {
            cpu: unit.cpu,
            pointer: address.wrapping_sub(unit.offset),
        })
    }
}
