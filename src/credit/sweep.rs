// SPDX-License-Identifier: GPL-2.0

//! Reads a range of text from its start, and notes where each instruction is and where it leads.
//!
//! The text is live, so a kprobe may hide an instruction. The function that has one is set aside,
//! and the sweep starts afresh at the next symbol.

use super::isa::{bit, Flow, InstructionSet};
use crate::abstractions::code::access::{Heap, Image, OutOfMemory};
use core::{marker::PhantomData, ops::Range};

/// Functions start at a multiple of this where there is padding, and so padding ends at one.
const FUNCTION_ALIGNMENT: u64 = 16;
/// The bytes of text that one word of a set of [`Places`] stands for.
pub(super) const WORD_SPAN: u64 = 64;
/// The bytes of text or data between two chances for other tasks to run.
pub(super) const STRETCH: u64 = 64 << 10;

/// A set of addresses in a range of text. It ignores any other.
pub(super) struct Places<H: Heap> {
    start: u64,
    pub(super) words: H::Vec<u64>,
}

impl<H: Heap> Places<H> {
    fn new(range: &Range<u64>) -> Result<Self, OutOfMemory> {
        let length = range.end.saturating_sub(range.start).div_ceil(WORD_SPAN);
        Ok(Self {
            start: range.start,
            words: H::filled(0, length as usize)?,
        })
    }

    #[inline(always)]
    fn locate(&self, address: u64) -> (usize, u64) {
        let offset = address.wrapping_sub(self.start);
        let word = (offset / WORD_SPAN) as usize;
        (word, 1u64.wrapping_shl((offset % WORD_SPAN) as u32))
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

    /// The nearest member before `address`, if that is in the same word or the one before.
    #[inline(always)]
    pub(super) fn last_before(&self, address: u64) -> Option<u64> {
        let (number, bit) = self.locate(address);
        let both =
            (u128::from(self.word(number)) << 64) | u128::from(self.word(number.wrapping_sub(1)));
        let before = both.wrapping_shr(bit.trailing_zeros()) as u64;
        Some(
            address
                .wrapping_sub(WORD_SPAN)
                .wrapping_add(before.checked_ilog2()?.into()),
        )
    }

    /// The members that one word stands for.
    pub(super) fn members(&self, number: usize, word: u64) -> impl Iterator<Item = u64> {
        let first = self
            .start
            .wrapping_add((number as u64).wrapping_mul(WORD_SPAN));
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
fn positions(mut word: u64) -> impl Iterator<Item = u32> {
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
    /// Where those breakpoints are. Some may have been probes.
    pub(super) breakpoints: Places<H>,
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
    /// For each word of that, the registers that those jumps go by.
    jump_registers: H::Vec<u32>,
    /// Where instructions start that can be interrupted while they are under way.
    pub(super) resumable: Places<H>,
    pub(super) edges: H::Vec<Edge>,
    instruction_set: PhantomData<I>,
}

impl<'a, I: InstructionSet, M: Image, H: Heap> Sweep<'a, I, M, H> {
    pub(super) fn of(image: &'a M) -> Result<Self, OutOfMemory> {
        let range = image.range();
        let starts = Places::<H>::new(&range)?;
        let mut sweep = Self {
            image,
            jump_registers: H::filled(0, starts.words.len())?,
            starts,
            breakpoints: Places::new(&range)?,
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
            match flow {
                Flow::Breakpoint => self.breakpoints.add(address),
                _ => self.note(address, next, flow, last)?,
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
                Flow::Jump(_) | Flow::IndirectJump(_) | Flow::Stop | Flow::Breakpoint,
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
            Flow::IndirectJump(register) => self.note_indirect_jump(address, register),
            _ => {}
        }
        Ok(())
    }

    fn note_indirect_jump(&mut self, address: u64, register: u8) {
        let function = self.function_at(address);
        let word = |address| self.starts.locate(address).0;
        let words = word(function.start)..=word(function.end.wrapping_sub(1));
        for registers in self.jump_registers.get_mut(words).unwrap_or_default() {
            *registers |= bit(register);
        }
        if !self.indirect.has(address) {
            function.for_each(|byte| self.indirect.add(byte));
        }
    }

    /// The registers by which an indirect jump may lead to `address`.
    pub(super) fn jump_registers(&self, address: u64) -> impl Iterator<Item = u8> {
        let of_word = self.jump_registers.get(self.starts.locate(address).0);
        let set = of_word.filter(|_| self.indirect.has(address));
        positions(set.copied().unwrap_or(0).into()).map(|register| register as u8)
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
