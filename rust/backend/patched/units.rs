// SPDX-License-Identifier: GPL-2.0

//! The arithmetic between per-CPU pointers and the addresses of the CPUs' copies.
//!
//! A chunk has one unit for each CPU. The units of a NUMA node are adjacent, but the nodes are far
//! apart, and other chunks lie between them. So a table needs an entry for each run of units.
//!
//! It needs only `core`.

use crate::abstractions::mm::snapshot::PercpuCopy;
use core::ops::Range;

/// One CPU's place in every chunk.
#[derive(Clone, Copy)]
pub(crate) struct Unit {
    /// What turns a per-CPU pointer into an address.
    pub(crate) offset: usize,
    pub(crate) cpu: u32,
}

/// A chunk, in terms of per-CPU pointers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Chunk {
    pub(crate) start: usize,
    pub(crate) unit_size: usize,
}

/// Adjacent units of one chunk.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub(crate) chunk: Chunk,
    first_unit: usize,
}

/// Returns the runs of `chunk`, with their addresses. `units` is in order of their offsets.
pub(crate) fn runs(units: &[Unit], chunk: Chunk) -> impl Iterator<Item = (Range<usize>, Run)> + '_ {
    let mut next_unit: usize = 0;
    units
        .chunk_by(move |this, next| next.offset.wrapping_sub(this.offset) == chunk.unit_size)
        .filter_map(move |adjacent| {
            let first_unit = next_unit;
            next_unit = next_unit.wrapping_add(adjacent.len());
            let start = chunk.start.wrapping_add(adjacent.first()?.offset);
            let size = chunk.unit_size.wrapping_mul(adjacent.len());
            Some((start..start.wrapping_add(size), Run { chunk, first_unit }))
        })
}

impl Run {
    /// Says whose copy of what `address` is, given that it lies in this run's `range`.
    #[inline]
    pub(crate) fn locate(
        &self,
        units: &[Unit],
        range: &Range<usize>,
        address: usize,
    ) -> Option<PercpuCopy> {
        let index = address
            .wrapping_sub(range.start)
            .checked_div(self.chunk.unit_size)?;
        let unit = units.get(self.first_unit.wrapping_add(index))?;
        Some(PercpuCopy {
            cpu: unit.cpu,
            pointer: address.wrapping_sub(unit.offset),
        })
    }
}
