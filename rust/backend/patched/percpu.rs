// SPDX-License-Identifier: GPL-2.0

//! Says which CPU's per-CPU memory an address is, from any context.
//!
//! C header: `include/linux/percpu_notifier.h`.

use super::units::{self, Chunk, Run, Unit};
use crate::abstractions::{
    arch,
    backend::PercpuMap,
    bindings,
    cpu::PossibleCpu,
    mm::snapshot::PercpuCopy,
    sync::{notifier, range_map::RangeMap, rcu::ReadSection},
};
use core::ops::Range;
use kernel::{bindings::notifier_block, new_mutex, prelude::*};

/// Follows the chunks of the per-CPU allocator, of which the first holds the static variables.
#[pin_data]
pub(crate) struct ChunkMap {
    #[pin]
    notifier: notifier::Registration<Chunks>,
}

impl PercpuMap for ChunkMap {
    fn new() -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            notifier <- notifier::Registration::new(try_pin_init!(Chunks {
                units: sorted_units()?,
                runs <- RangeMap::new(new_mutex!(())),
            })),
        })
    }

    #[inline]
    fn find(&self, address: usize, section: ReadSection<'_>) -> Option<PercpuCopy> {
        let chunks = self.notifier.listener();
        let (range, run) = chunks.runs.find(address, section)?;
        run.locate(&chunks.units, range, address)
    }
}

fn sorted_units() -> Result<KVVec<Unit>> {
    let mut units: KVVec<Unit> = KVVec::with_capacity(PossibleCpu::all().count(), GFP_KERNEL)?;
    for cpu in PossibleCpu::all() {
        let (offset, cpu) = (cpu.percpu_offset(), cpu.number());
        let index = units.partition_point(|unit| unit.offset < offset);
        units
            .insert_within_capacity(index, Unit { offset, cpu })
            .map_err(|_| ENOMEM)?;
    }
    Ok(units)
}

#[pin_data]
struct Chunks {
    units: KVVec<Unit>,
    #[pin]
    runs: RangeMap<Run>,
}

// SAFETY: Both use the chunk chain, which holds a mutex around its calls, and passes a span.
unsafe impl notifier::Listener for Chunks {
    unsafe fn register(block: *mut notifier_block) -> c_int {
        // SAFETY: The caller keeps `block` valid until it is unregistered.
        unsafe { bindings::addrinfo_helper_register_pcpu_chunk_notifier(block) }
    }

    unsafe fn unregister(block: *mut notifier_block) {
        // SAFETY: The caller has registered `block` on this chain.
        unsafe { bindings::addrinfo_helper_unregister_pcpu_chunk_notifier(block) }
    }

    unsafe fn notify(&self, action: c_ulong, data: *mut c_void) {
        // SAFETY: The caller is the chunk chain, which lends a span for the call.
        let span = unsafe { &*data.cast::<bindings::pcpu_chunk_span>() };
        let chunk = Chunk {
            start: span.start,
            unit_size: span.size,
        };
        let untagged = |range: Range<usize>| arch::untagged(range.start)..arch::untagged(range.end);
        let found = units::runs(&self.units, chunk).map(|(range, run)| (untagged(range), run));
        let mut runs = self.runs.update();
        if action == bindings::PCPU_CHUNK_GOING as c_ulong {
            runs.retire(|run| run.chunk == chunk);
        } else if runs.add(found).is_err() {
            pr_warn!("out of memory: samples will not name a chunk of per-CPU memory\n");
        }
    }
}
