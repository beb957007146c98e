// SPDX-License-Identifier: GPL-2.0

//! Finds the steps that a sample takes, from its place in a range of text.

use super::{
    isa::InstructionSet,
    step::{Step, StepId},
};
use crate::abstractions::code::access::Heap;

/// The bytes of text that one [`Chunk`] stands for.
pub(super) const CHUNK_SIZE: u64 = 32;

#[derive(Clone, Copy, Default)]
pub(super) struct Chunk {
    /// The places that have a first step, with a bit for each byte.
    places: u32,
    /// How many such places come before this chunk.
    earlier: u32,
}

impl Chunk {
    /// Adds the place at `offset` in the text, after `earlier` others at lower offsets.
    pub(super) fn add(&mut self, offset: u64, earlier: u32) {
        if self.places == 0 {
            self.earlier = earlier;
        }
        self.places |= 1u32.wrapping_shl(offset as u32);
    }
}

/// The index of one range of text in instruction set `I`, on heap `H`.
pub(crate) struct Index<I: InstructionSet, H: Heap> {
    pub(super) start: u64,
    pub(super) chunks: H::Vec<Chunk>,
    /// In the order of their places.
    pub(super) first_steps: H::Vec<StepId>,
    pub(super) steps: H::Vec<Step<I>>,
}

impl<I: InstructionSet, H: Heap> Index<I, H> {
    #[inline(always)]
    pub(super) fn first_step(&self, address: u64) -> Option<StepId> {
        let offset = address.wrapping_sub(self.start);
        let chunk = self.chunks.get((offset / CHUNK_SIZE) as usize)?;
        // This leaves the bit of the place at the top, above those of the earlier ones.
        let so_far = chunk.places.wrapping_shl(!offset as u32);
        if !(so_far as i32).is_negative() {
            return None;
        }
        let number = chunk.earlier.wrapping_add((so_far << 1).count_ones());
        self.first_steps.get(number as usize).copied()
    }

    #[inline(always)]
    pub(super) fn step(&self, id: StepId) -> Option<&Step<I>> {
        self.steps.get(id.0 as usize)
    }

    /// The bytes that it takes up.
    #[allow(dead_code, reason = "the bench reports it")]
    pub(crate) fn size(&self) -> usize {
        size_of_val(&*self.chunks)
            .saturating_add(size_of_val(&*self.first_steps))
            .saturating_add(size_of_val(&*self.steps))
    }
}
