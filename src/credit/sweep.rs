// SPDX-License-Identifier: GPL-2.0

//! Reads a range of text from its start, and notes where each instruction is and where it leads.
//!
//! The text is live, so a kprobe may hide an instruction. The function that has one is set aside,
//! and the sweep starts afresh at the next symbol.

use super::{
    index::CHUNK_SIZE,
    isa::{Flow, InstructionSet},
};
use crate::abstractions::access::{Heap, Image, OutOfMemory};
use core::{marker::PhantomData, ops::Range};

/// Functions start at a multiple of this where there is padding, and so padding ends at one.
const FUNCTION_ALIGNMENT: u64 = 16;
/// The bytes of text or data between two chances for other tasks to run.
pub(super) const STRETCH: u64 = 64 << 10;

/// A set of addresses in a range of text. It ignores any other.
pub(super) struct Places<H: Heap> {
    start: u64,
    pub(super) words: H::Vec<u64>,
}

impl<H: Heap> Places<H> {
    fn new(range: &Range<u64>) -> Result<Self, OutOfMemory> {
        let length = range.end.saturating_sub(range.start).div_ceil(CHUNK_SIZE);
        Ok(Self {
            start: range.start,
            words: H::filled(0, length as usize)?,
        })
    }

    #[inline(always)]
    fn locate(&self, address: u64) -> (usize, u64) {
        let offset = address.wrapping_sub(self.start);
        let word = (offset / CHUNK_SIZE) as usize;
        (word, 1u64.wrapping_shl((offset % CHUNK_SIZE) as u32))
    }

    #[inline(always)]
    pub(super) fn has(&self, address: u64) -> bool {
        let (word, bit) = self.locate(address);
        self.words.get(word).is_some_and(|word| word & bit != 0)
    }

    #[inline(always)]
    pub(super) fn add(&mut self, address: u64) {
        let (word, bit) = self.locate(address);
        if let Some(word) = self.words.get_mut(word) {
            *word |= bit;
        }
    }

    /// The members that one word stands for.
    pub(super) fn members(&self, number: usize, word: u64) -> impl Iterator<Item = u64> {
        let first = self
            .start
            .wrapping_add((number as u64).wrapping_mul(CHUNK_SIZE));
        positions(word).map(move |position| first.wrapping_add(position.into()))
    }

    #[inline(always)]
    pub(super) fn word(&self, number: usize) -> u64 {
        self.words.get(number).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, address: u64) {
        let (word, bit) = self.locate(address);
        if let Some(word) = self.words.get_mut(word) {
            *word &= !bit;
        }
    }
}

/// The bits that are set, from the lowest.
pub(super) fn positions(mut word: u64) -> impl Iterator<Item = u32> {
    core::iter::from_fn(move || {
        let position = (word != 0).then(|| word.trailing_zeros());
        word &= word.wrapping_sub(1);
        position
    })
}

/// A direct jump or branch, as offsets in the text.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub(super) from: u32,
    pub(super) to: u32,
}

/// What is known so far of the text of `image`.
pub(super) struct Sweep<'a, I, M, H: Heap> {
    pub(super) image: &'a M,
    pub(super) range: Range<u64>,
    /// Where instructions start, but for breakpoints that fill gaps.
    pub(super) starts: Places<H>,
    /// Where the instruction before may go on to.
    pub(super) falls: Places<H>,
    /// Where `edges` lead.
    pub(super) targets: Places<H>,
    /// Where control may come to from an unknown place, as after a call.
    pub(super) open: Places<H>,
    /// Where an interrupt arrives that had to wait.
    pub(super) unmasked: Places<H>,
    /// The bytes of the functions whose instructions are in doubt.
    pub(super) doubtful: Places<H>,
    /// The bytes of the functions that jump to the address in a register.
    pub(super) indirect: Places<H>,
    /// Where instructions start that can be interrupted while they are under way.
    pub(super) resumable: Places<H>,
    pub(super) edges: H::Vec<Edge>,
    instruction_set: PhantomData<I>,
}

impl<'a, I: InstructionSet, M: Image, H: Heap> Sweep<'a, I, M, H> {
    pub(super) fn of(image: &'a M) -> Result<Self, OutOfMemory> {
        let range = image.range();
        let mut sweep = Self {
            image,
            starts: Places::new(&range)?,
            falls: Places::new(&range)?,
            targets: Places::new(&range)?,
            open: Places::new(&range)?,
            unmasked: Places::new(&range)?,
            doubtful: Places::new(&range)?,
            indirect: Places::new(&range)?,
            resumable: Places::new(&range)?,
            edges: H::filled(Edge { from: 0, to: 0 }, 0)?,
            range,
            instruction_set: PhantomData,
        };
        sweep.run()?;
        Ok(sweep)
    }

    #[inline(always)]
    pub(super) fn survey(&self, address: u64) -> Option<(u64, Flow)> {
        I::survey(&self.image.code(address)?, address)
    }

    fn run(&mut self) -> Result<(), OutOfMemory> {
        let (mut address, mut last) = (self.range.start, Flow::Away);
        let mut next_pause = address;
        while address < self.range.end {
            if address >= next_pause {
                self.image.pause();
                next_pause = address.saturating_add(STRETCH);
            }
            let Some(code) = self.image.code(address) else {
                (address, last) = (address.saturating_add(I::ALIGNMENT), Flow::Away);
                continue;
            };
            let surveyed = I::survey(&code, address);
            let (length, flow) = surveyed.unwrap_or((I::ALIGNMENT, Flow::Away));
            let next = address.saturating_add(length);

            let is_odd = surveyed.is_none() || self.may_hide_something(address, flow, last);
            // The linker fills some gaps with zeros, which on x86 read as an instruction.
            if is_odd || (I::ALIGNMENT == 1 && code.at(0) == [0]) {
                let function = self.function_at(address);
                if self.is_filler(address..function.end) {
                    (address, last) = (function.end.max(next), Flow::Stop);
                    continue;
                }
                if is_odd {
                    (address, last) = (function.end.max(next), Flow::Away);
                    self.doubt(function);
                    continue;
                }
            }
            if I::is_under_way(&code) {
                self.resumable.add(address);
            }
            if flow != Flow::Breakpoint {
                self.note(address, next, flow, last)?;
            }
            (address, last) = (next, flow);
        }
        Ok(())
    }

    /// Whether an instruction may be a kprobe, and not what the compiler put there.
    #[inline(always)]
    fn may_hide_something(&self, address: u64, flow: Flow, last: Flow) -> bool {
        match (flow, last) {
            // One that nothing falls into fills a gap, unless a function starts with it. If a jump
            // leads there, that is found out later.
            (
                Flow::Breakpoint,
                Flow::Jump(_) | Flow::IndirectJump | Flow::Stop | Flow::Breakpoint,
            ) => {
                let next = address.wrapping_add(I::ALIGNMENT);
                address % FUNCTION_ALIGNMENT == 0
                    && !self.is_filler(next..next.wrapping_add(I::ALIGNMENT))
                    && self.function_at(address).start == address
            }
            (Flow::Breakpoint, _) => true,
            (Flow::Jump(target), _) if !self.range.contains(&target) => {
                let code = self.image.code(target);
                code.is_some_and(|code| I::is_probe_handler(&code))
            }
            _ => false,
        }
    }

    #[inline(always)]
    fn note(&mut self, address: u64, next: u64, flow: Flow, last: Flow) -> Result<(), OutOfMemory> {
        self.starts.add(address);
        if last.may_go_on() {
            self.falls.add(address);
        } else if matches!(last, Flow::Call(_) | Flow::Away) {
            self.open.add(address);
        }
        // x86 runs one more instruction after `sti` before it takes an interrupt.
        if last == Flow::Unmask {
            self.unmasked.add(address);
            if let Flow::Branch(target) | Flow::Jump(target) = flow {
                self.unmasked.add(target);
            }
            if flow.may_go_on() {
                self.unmasked.add(next);
            }
        }

        match flow {
            Flow::Branch(target) | Flow::Jump(target) if self.range.contains(&target) => {
                self.targets.add(target);
                let offset = |address: u64| address.wrapping_sub(self.range.start) as u32;
                let (from, to) = (offset(address), offset(target));
                H::push(&mut self.edges, Edge { from, to })?;
            }
            Flow::Call(target) => self.open.add(target),
            Flow::IndirectJump if !self.indirect.has(address) => {
                self.function_at(address)
                    .for_each(|byte| self.indirect.add(byte));
            }
            _ => {}
        }
        Ok(())
    }

    /// Without a symbol it is all of the text, unless it is known where instructions start.
    pub(super) fn function_at(&self, address: u64) -> Range<u64> {
        let function = self.image.function_at(address);
        let Range { start, end } = function.unwrap_or(match I::ALIGNMENT {
            1 => self.range.clone(),
            size => address..address.saturating_add(size),
        });
        start.max(self.range.start)..end.min(self.range.end)
    }

    pub(super) fn doubt(&mut self, function: Range<u64>) {
        function.for_each(|byte| self.doubtful.add(byte));
    }

    pub(super) fn is_filler(&self, range: Range<u64>) -> bool {
        let mut address = range.start;
        while address < range.end {
            let length = match self.image.code(address) {
                Some(code) if I::ALIGNMENT == 1 && code.at(0) == [0] => 1,
                _ => match self.survey(address) {
                    Some((length, Flow::Padding | Flow::Breakpoint)) => length,
                    _ => return false,
                },
            };
            address = address.saturating_add(length);
        }
        true
    }
}
