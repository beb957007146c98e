// SPDX-License-Identifier: GPL-2.0

//! Adds to a sweep the ways that the instructions themselves do not show.
//!
//! Taking too much for a way only costs an answer, but missing one would give a wrong answer.

use super::{
    isa::{Flow, InstructionSet},
    sweep::{Sweep, STRETCH},
};
use crate::abstractions::code::access::{Code, Heap, Image};
use core::ops::Range;

impl<I: InstructionSet, M: Image, H: Heap> Sweep<'_, I, M, H> {
    pub(super) fn complete(&mut self) {
        let image = self.image;
        for (_, pointer) in image.constants().flat_map(|range| words(image, range)) {
            // With KASLR, some numbers look like pointers into the text in any boot.
            if self.may_be_a_start(pointer) {
                self.open.add(pointer);
            }
        }
        image.for_each_symbol(|symbol| self.open_entry(symbol));
        image
            .detour_tables()
            .for_each(|table| self.add_detours(table));

        let numbers = 0..self.starts.words.len();
        numbers
            .clone()
            .for_each(|number| self.doubt_overlaps(number));
        numbers.clone().for_each(|number| self.open_exits(number));
        numbers.for_each(|number| self.drop_padding(number));
    }

    /// A function may be called through a pointer that is made as the code runs. If it is traced,
    /// its first instruction may be a jump to a trampoline that comes back.
    fn open_entry(&mut self, symbol: u64) {
        self.open.add(symbol);
        for hook in I::TRACING_HOOKS {
            let [start, end] = [hook.start, hook.end].map(|offset| symbol.wrapping_add(offset));
            if self.next_start(start) == Some(end) && !self.falls.has(end) {
                self.open.add(end);
            }
        }
    }

    fn next_start(&self, address: u64) -> Option<u64> {
        let mut later = (1..Code::SIZE as u64).map(|distance| address.wrapping_add(distance));
        later.find(|&later| self.starts.has(later))
    }

    /// The sweep skips a function that is in doubt, and takes some kprobes for filler.
    fn may_be_a_start(&self, address: u64) -> bool {
        self.starts.has(address) || self.doubtful.has(address) || self.breakpoints.has(address)
    }

    /// An entry for a static key or an exception starts with two 32-bit distances: to an
    /// instruction, and to where control may go from there.
    fn add_detours(&mut self, table: Range<u64>) {
        let mut from = 0;
        for (address, word) in words(self.image, table) {
            for (field, distance) in [(address, word), (address.wrapping_add(4), word >> 32)] {
                let to = field.wrapping_add_signed((distance as i32).into());
                if self.may_be_a_start(from) && self.may_be_a_start(to) {
                    self.add_detour(from, to);
                }
                from = to;
            }
        }
    }

    /// It goes by the sweep and not by the live text, where a key may have changed since.
    fn add_detour(&mut self, from: u64, to: u64) {
        let next = self.next_start(from);
        // The jump of a static key may become a NOP.
        if let Some(next) = next.filter(|&next| !self.falls.has(next)) {
            self.open.add(next);
        }
        if Some(to) != next {
            self.open.add(to);
        }
    }

    /// Control that comes to the middle of an instruction shows that the sweep was out of step.
    fn doubt_overlaps(&mut self, number: usize) {
        let reached = self.targets.word(number) | self.open.word(number);
        for address in self
            .starts
            .members(number, reached & !self.starts.word(number))
        {
            if self.range.contains(&address) && !self.doubtful.has(address) {
                let function = self.function_at(address);
                if !self.is_filler(address..function.end) {
                    self.doubt(function);
                }
            }
        }
    }

    /// In a function that is in doubt any byte may start a jump, so this takes each for a start.
    fn open_exits(&mut self, number: usize) {
        for address in self.starts.members(number, self.doubtful.word(number)) {
            if let Some((_, Flow::Branch(to) | Flow::Jump(to) | Flow::Call(to))) =
                self.survey(address)
            {
                self.open.add(to);
            }
            self.open.add(address);
            self.open.add(address.wrapping_add(1));
        }
    }

    /// NOPs that nothing leads to are no way into the loop that they align.
    fn drop_padding(&mut self, number: usize) {
        let reached = self.falls.word(number) | self.targets.word(number) | self.open.word(number);
        for mut address in self
            .starts
            .members(number, self.starts.word(number) & !reached)
        {
            while let Some((length, Flow::Padding)) = self.survey(address) {
                address = address.wrapping_add(length);
                self.falls.remove(address);
                if self.targets.has(address) || self.open.has(address) {
                    break;
                }
            }
        }
    }
}

/// The aligned words that overlap a range, each with its address.
fn words(image: &impl Image, range: Range<u64>) -> impl Iterator<Item = (u64, u64)> + '_ {
    (range.start & !7..range.end)
        .step_by(8)
        .filter_map(|address| {
            if address % STRETCH == 0 {
                image.pause();
            }
            Some((address, image.word(address)?))
        })
}
