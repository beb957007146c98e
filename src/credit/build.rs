// SPDX-License-Identifier: GPL-2.0

//! Packs what a sweep has found into an index, whose every search takes a bounded time.

use super::{
    index::{Chunk, Index, OwnedIndex, PackedWay, CHUNK_SIZE},
    isa::InstructionSet,
    sweep::{positions, Edge, Sweep, STRETCH},
};
use crate::abstractions::access::{Heap, Image, OutOfMemory};
use core::iter::successors;

/// A sample tries each jump into its place. With more, the flags would hardly rule out all but one.
const MOST_JUMPS: u8 = 3;
/// A sample looks through the ways of one chunk.
const MOST_WAYS: u32 = 16;
const END_OF_LIST: u32 = u32::MAX;

impl<H: Heap> OwnedIndex<H> {
    /// Indexes the text of `image`, which is shorter than 2 GiB. It may sleep.
    pub(crate) fn new<I: InstructionSet>(image: &impl Image) -> Result<Self, OutOfMemory> {
        let mut sweep = Sweep::<I, _, H>::of(image)?;
        sweep.complete();

        let start = sweep.range.start;
        let mut chunks = H::filled(Chunk::default(), sweep.starts.words.len())?;
        for (chunk, &starts) in chunks.iter_mut().zip(&*sweep.starts.words) {
            chunk.starts = starts;
        }
        let edges = EdgesByChunk::<H>::new(&sweep.edges, chunks.len())?;
        let mut ways = H::filled(PackedWay::default(), 0)?;

        for number in 0..chunks.len() {
            if (number as u64) % (STRETCH / CHUNK_SIZE) == 0 {
                image.pause();
            }
            let known = sweep.starts.word(number) & !sweep.open.word(number);
            let (falls, unmasked) = (sweep.falls.word(number), sweep.unmasked.word(number));
            let listed = sweep.targets.word(number) | unmasked;
            let joins = affordable(known & listed, [falls, unmasked], edges.leading_to(number));

            let first_way = ways.len();
            let mut add = |place: u64, source: u64| {
                let way = pack(place.wrapping_sub(start), source.wrapping_sub(start));
                way.map_or(Ok(()), |way| H::push(&mut ways, way))
            };
            for place in sweep.starts.members(number, joins & unmasked) {
                add(place, place)?;
            }
            let so_far = Index {
                start,
                chunks: &chunks,
                ways: &[],
            };
            for place in sweep.starts.members(number, joins & falls) {
                add(place, so_far.start_before(place))?;
            }
            for edge in edges
                .leading_to(number)
                .filter(|&edge| joins & bit_of(edge) != 0)
            {
                let address = |offset: u32| start.wrapping_add(offset.into());
                add(address(edge.to), address(edge.from))?;
            }

            if let Some(chunk) = chunks.get_mut(number) {
                chunk.falls = known & falls & !listed;
                chunk.first_way = first_way as u32;
                chunk.way_count = ways.len().wrapping_sub(first_way) as u8;
                chunk.is_near_indirect_jump = sweep.indirect.word(number) != 0;
                let unusual = [&sweep.indirect, &sweep.resumable, &sweep.doubtful];
                chunk.is_ordinary = unusual.iter().all(|places| places.word(number) == 0);
            }
        }

        let mut exact = H::filled(PackedWay::default(), ways.len())?;
        exact.copy_from_slice(&ways);
        Ok(Self {
            start,
            chunks,
            ways: exact,
        })
    }
}

fn pack(place: u64, source: u64) -> Option<PackedWay> {
    PackedWay::new(place as u32, source.wrapping_sub(place) as i32)
}

fn position_of(edge: Edge) -> u32 {
    (u64::from(edge.to) % CHUNK_SIZE) as u32
}

fn bit_of(edge: Edge) -> u64 {
    1u64.wrapping_shl(position_of(edge))
}

/// Those of a chunk's `joins` whose ways can all be listed. Each of `others` adds a way to its
/// places. In a crowded chunk, the places with the most jumps go first.
fn affordable(mut joins: u64, others: [u64; 2], edges: impl Iterator<Item = Edge>) -> u64 {
    let mut jumps = [0u8; CHUNK_SIZE as usize];
    for edge in edges {
        if edge.from == edge.to || pack(edge.to.into(), edge.from.into()).is_none() {
            joins &= !bit_of(edge);
        }
        if let Some(count) = jumps.get_mut(position_of(edge) as usize) {
            *count = count.saturating_add(1);
        }
    }
    let jumps_to = |position: u32| jumps.get(position as usize).copied().unwrap_or(0);

    for most in (1..=MOST_JUMPS).rev() {
        let mut ways = 0u32;
        for position in positions(joins) {
            if jumps_to(position) > most {
                joins &= !1u64.wrapping_shl(position);
            } else {
                ways = ways.saturating_add(jumps_to(position).into());
            }
        }
        let counts = others.iter().map(|other| (other & joins).count_ones());
        if counts.fold(ways, u32::saturating_add) <= MOST_WAYS {
            return joins;
        }
    }
    0
}

/// A linked list for each chunk, of the edges that lead into it.
struct EdgesByChunk<'a, H: Heap> {
    edges: &'a [Edge],
    first: H::Vec<u32>,
    next: H::Vec<u32>,
}

impl<'a, H: Heap> EdgesByChunk<'a, H> {
    fn new(edges: &'a [Edge], chunks: usize) -> Result<Self, OutOfMemory> {
        let mut first = H::filled(END_OF_LIST, chunks)?;
        let mut next = H::filled(END_OF_LIST, edges.len())?;
        for (number, (edge, next)) in edges.iter().zip(next.iter_mut()).enumerate() {
            if let Some(first) = first.get_mut((u64::from(edge.to) / CHUNK_SIZE) as usize) {
                *next = core::mem::replace(first, number as u32);
            }
        }
        Ok(Self { edges, first, next })
    }

    fn leading_to(&self, chunk: usize) -> impl Iterator<Item = Edge> + '_ {
        successors(self.first.get(chunk), |&&edge| self.next.get(edge as usize))
            .map_while(|&edge| self.edges.get(edge as usize).copied())
    }
}
