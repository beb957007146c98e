// SPDX-License-Identifier: GPL-2.0

//! Lists the instructions that lead to a place, from what a sweep has found.

use super::{
    isa::InstructionSet,
    sweep::{Edge, Sweep, WORD_SPAN},
};
use crate::abstractions::code::access::{Code, Heap, Image, OutOfMemory};
use core::iter::successors;

const END_OF_LIST: u32 = u32::MAX;

pub(super) struct Ways<'a, I, M, H: Heap> {
    pub(super) sweep: &'a Sweep<'a, I, M, H>,
    /// For each word of the sweep, the start of a linked list of the edges that lead into it.
    first: H::Vec<u32>,
    next: H::Vec<u32>,
}

impl<'a, I: InstructionSet, M: Image, H: Heap> Ways<'a, I, M, H> {
    pub(super) fn new(sweep: &'a Sweep<'a, I, M, H>) -> Result<Self, OutOfMemory> {
        let mut first = H::filled(END_OF_LIST, sweep.starts.words.len())?;
        let mut next = H::filled(END_OF_LIST, sweep.edges.len())?;
        for (number, (edge, next)) in sweep.edges.iter().zip(next.iter_mut()).enumerate() {
            if let Some(first) = first.get_mut((u64::from(edge.to) / WORD_SPAN) as usize) {
                *next = core::mem::replace(first, number as u32);
            }
        }
        Ok(Self { sweep, first, next })
    }

    /// Whether all ways to a place are known, apart from the indirect jumps of its function.
    #[inline(always)]
    pub(super) fn are_known(&self, place: u64) -> bool {
        self.sweep.starts.has(place) && !self.sweep.open.has(place)
    }

    /// The instruction before a place, and then those that jump there.
    pub(super) fn to(&self, place: u64) -> impl Iterator<Item = u64> + '_ {
        let start = self.sweep.range.start;
        let offset = place.wrapping_sub(start);
        let first = self.first.get((offset / WORD_SPAN) as usize);
        let jumps = successors(first, |&&edge| self.next.get(edge as usize))
            .map_while(|&edge| self.sweep.edges.get(edge as usize))
            .filter(move |edge| u64::from(edge.to) == offset)
            .map(move |&Edge { from, .. }| start.wrapping_add(from.into()));
        self.falling_to(place).into_iter().chain(jumps)
    }

    /// The instruction before a place, if nothing else but an indirect jump leads there.
    #[inline(always)]
    pub(super) fn sole_fall_through(&self, place: u64) -> Option<u64> {
        (self.are_known(place) && !self.sweep.targets.has(place)).then(|| self.falling_to(place))?
    }

    /// Finds the instruction before `place`, if there is only one way there, of any sort.
    pub(super) fn sole(&self, place: u64) -> Option<u64> {
        let mut ways = self.are_known(place).then(|| self.to(place))?;
        ways.next().filter(|_| ways.next().is_none())
    }

    #[inline(always)]
    fn falling_to(&self, place: u64) -> Option<u64> {
        let falls = self.sweep.falls.has(place);
        falls.then(|| self.sweep.starts.last_before(place))?
    }

    /// Reads an instruction. The text is live, so a probe may have come since the sweep, and may
    /// go again at any time.
    #[inline(always)]
    pub(super) fn read<T>(&self, address: u64, read: impl FnOnce(&Code) -> Option<T>) -> Option<T> {
        let code = self.sweep.image.code(address)?;
        let is_unchanged = || self.sweep.image.code(address) == Some(code);
        read(&code).filter(|_| !self.may_be_in_a_probe(address) && is_unchanged())
    }

    #[inline(always)]
    pub(super) fn may_be_in_a_probe(&self, address: u64) -> bool {
        let mut start = address;
        while let Some(earlier) = self.sweep.starts.last_before(start) {
            if address.wrapping_sub(earlier) >= I::LONGEST_PROBE {
                break;
            }
            if self.sweep.image.code(earlier).is_none_or(I::may_be_a_probe) {
                return true;
            }
            start = earlier;
        }
        false
    }
}
