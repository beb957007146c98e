// SPDX-License-Identifier: GPL-2.0

//! Says, for each place in a range of text, which instructions lead there.
//!
//! It holds no instruction, so patching one for another of the same length leaves it true.

use crate::abstractions::access::Heap;

/// The bytes of text that one [`Chunk`] stands for.
pub(super) const CHUNK_SIZE: u64 = 64;

/// What is known of [`CHUNK_SIZE`] bytes of text, with a bit for each.
#[derive(Clone, Copy, Default)]
pub(super) struct Chunk {
    /// Where instructions start.
    pub(super) starts: u64,
    /// The places that only the instruction before them leads to.
    pub(super) falls: u64,
    /// The ways into its other places. A place with a way that is not known has none.
    pub(super) first_way: u32,
    pub(super) way_count: u8,
    /// Whether it is part of a function that jumps to the address in a register.
    pub(super) is_near_indirect_jump: bool,
    /// Whether it is not, and has no instruction that can be interrupted while it is under way.
    pub(super) is_ordinary: bool,
}

/// One way to come to a place.
#[derive(Clone, Copy)]
pub(super) enum Way {
    /// By the instruction at this address.
    From(u64),
    /// Just after interrupts were enabled. Of a place's ways this one is first.
    Unmasked,
}

/// A [`Way`], as the distance to its source or 0, above the position of its place in the chunk.
#[derive(Clone, Copy, Default)]
pub(super) struct PackedWay(i32);

impl PackedWay {
    const POSITION_BITS: u32 = CHUNK_SIZE.ilog2();

    /// There is none for a source that is more than 32 MiB away.
    pub(super) fn new(offset: u32, distance: i32) -> Option<Self> {
        let shifted = distance.checked_mul(CHUNK_SIZE as i32)?;
        Some(Self(shifted | (u64::from(offset) % CHUNK_SIZE) as i32))
    }

    #[inline(always)]
    fn position(self) -> u32 {
        (self.0 as u64 % CHUNK_SIZE) as u32
    }

    #[inline(always)]
    fn unpack(self, place: u64) -> Way {
        match self.0 >> Self::POSITION_BITS {
            0 => Way::Unmasked,
            distance => Way::From(place.wrapping_add_signed(distance.into())),
        }
    }
}

/// The index of one range of text, on heap `H`.
pub(crate) struct OwnedIndex<H: Heap> {
    pub(super) start: u64,
    pub(super) chunks: H::Vec<Chunk>,
    pub(super) ways: H::Vec<PackedWay>,
}

impl<H: Heap> OwnedIndex<H> {
    #[inline(always)]
    pub(crate) fn borrow(&self) -> Index<'_> {
        Index {
            start: self.start,
            chunks: &self.chunks,
            ways: &self.ways,
        }
    }

    /// The bytes that it takes up.
    #[allow(dead_code, reason = "the bench reports it")]
    pub(crate) fn size(&self) -> usize {
        size_of_val(&*self.chunks).saturating_add(size_of_val(&*self.ways))
    }
}

/// A view of an index. The default one knows no text.
#[derive(Clone, Copy, Default)]
pub(crate) struct Index<'a> {
    pub(super) start: u64,
    pub(super) chunks: &'a [Chunk],
    pub(super) ways: &'a [PackedWay],
}

impl<'a> Index<'a> {
    #[inline(always)]
    pub(super) fn place(&self, address: u64) -> Option<Place<'a>> {
        let offset = address.wrapping_sub(self.start);
        Some(Place {
            index: *self,
            chunk: self.chunks.get((offset / CHUNK_SIZE) as usize)?,
            position: (offset % CHUNK_SIZE) as u32,
            address,
        })
    }

    /// The start of the instruction that falls through to `address`.
    #[inline(always)]
    pub(super) fn start_before(&self, address: u64) -> u64 {
        let gap = self.starts_before(address).leading_zeros();
        address.wrapping_sub(gap.into()).wrapping_sub(1)
    }

    /// Where instructions start in the 64 bytes before `address`. The highest bit is the nearest.
    #[inline(always)]
    pub(super) fn starts_before(&self, address: u64) -> u64 {
        let offset = address.wrapping_sub(self.start);
        let starts = |number: u64| self.chunks.get(number as usize).map_or(0, |c| c.starts);
        let number = offset / CHUNK_SIZE;
        let both = (u128::from(starts(number)) << 64) | u128::from(starts(number.wrapping_sub(1)));
        both.wrapping_shr((offset % CHUNK_SIZE) as u32) as u64
    }
}

/// An address in the text of an index.
pub(super) struct Place<'a> {
    index: Index<'a>,
    chunk: &'a Chunk,
    position: u32,
    address: u64,
}

impl Place<'_> {
    #[inline(always)]
    pub(super) fn is_near_indirect_jump(&self) -> bool {
        self.chunk.is_near_indirect_jump
    }

    #[inline(always)]
    pub(super) fn is_ordinary(&self) -> bool {
        self.chunk.is_ordinary
    }

    /// The address of the instruction before it, if nothing else leads here.
    #[inline(always)]
    pub(super) fn sole_fall_through(&self) -> Option<u64> {
        let falls = self.chunk.falls.wrapping_shr(self.position) & 1 != 0;
        if !falls {
            return None;
        }
        let earlier_in_chunk = self.chunk.starts.wrapping_shl(!self.position) << 1;
        Some(match earlier_in_chunk.checked_ilog2() {
            Some(nearest) => (self.address.wrapping_sub(CHUNK_SIZE)).wrapping_add(nearest.into()),
            None => self.index.start_before(self.address),
        })
    }

    /// Every way into a place that has no [`Self::sole_fall_through`], or none if one is not known.
    #[inline(always)]
    pub(super) fn ways(&self) -> impl Iterator<Item = Way> + '_ {
        let from_first = self.index.ways.get(self.chunk.first_way as usize..);
        let of_chunk = from_first.and_then(|ways| ways.get(..self.chunk.way_count.into()));
        let ways = of_chunk.unwrap_or_default().iter();
        ways.filter(|way| way.position() == self.position)
            .map(|way| way.unpack(self.address))
    }
}
