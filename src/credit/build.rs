// SPDX-License-Identifier: GPL-2.0

//! Makes an index from the plan of each place, with one copy of the steps that they share.

use super::{
    index::{Chunk, Index, CHUNK_SIZE},
    isa::InstructionSet,
    plan::Planner,
    step::{mix, Step, StepId},
    sweep::{Sweep, STRETCH, WORD_SPAN},
    ways::Ways,
};
use crate::abstractions::code::access::{Heap, Image, OutOfMemory};
use core::hash::{Hash, Hasher};

impl<I: InstructionSet, H: Heap> Index<I, H> {
    /// Indexes the text of `image`, which is shorter than 2 GiB. It may sleep.
    pub(crate) fn new(image: &impl Image) -> Result<Self, OutOfMemory> {
        let mut sweep = Sweep::<I, _, H>::of(image)?;
        sweep.complete();

        let (start, words) = (sweep.range.start, sweep.starts.words.len());
        let length = sweep.range.end.saturating_sub(start);
        let mut chunks = H::filled(Chunk::default(), length.div_ceil(CHUNK_SIZE) as usize)?;
        let mut first_steps = H::filled(StepId::NOTHING, 0)?;
        let mut steps = Steps::<I, H>::new(chunks.len())?;
        let ways = Ways::new(&sweep)?;

        for number in 0..words {
            if (number as u64) % (STRETCH / WORD_SPAN) == 0 {
                image.pause();
            }
            let places = sweep.starts.word(number) | sweep.doubtful.word(number);
            for place in sweep.starts.members(number, places) {
                let first = Planner::new(&ways, &mut steps, place).plan()?;
                let offset = place.wrapping_sub(start);
                let chunk = chunks.get_mut((offset / CHUNK_SIZE) as usize);
                if let Some(chunk) = chunk.filter(|_| first != StepId::NOTHING) {
                    chunk.add(offset, first_steps.len() as u32);
                    H::push(&mut first_steps, first)?;
                }
            }
        }

        Ok(Self {
            start,
            chunks,
            first_steps: exact_copy::<H, _>(&first_steps, StepId::NOTHING)?,
            steps: exact_copy::<H, _>(&steps.all, Steps::<I, H>::FILLER)?,
        })
    }
}

/// A vector that has grown has room to spare.
fn exact_copy<H: Heap, T: Copy>(values: &[T], filler: T) -> Result<H::Vec<T>, OutOfMemory> {
    let mut copy = H::filled(filler, values.len())?;
    copy.copy_from_slice(values);
    Ok(copy)
}

/// The steps so far.
pub(super) struct Steps<I: InstructionSet, H: Heap> {
    all: H::Vec<Step<I>>,
    /// A hash table. A step that finds no room in it is only stored more than once.
    seen: H::Vec<StepId>,
}

impl<I: InstructionSet, H: Heap> Steps<I, H> {
    const FILLER: Step<I> = Step::Unmasked(StepId::NOTHING);
    const SLOTS_FOR_A_CHUNK: usize = 2;
    const MOST_PROBES: usize = 8;

    fn new(chunks: usize) -> Result<Self, OutOfMemory> {
        let slots = chunks.saturating_mul(Self::SLOTS_FOR_A_CHUNK);
        Ok(Self {
            all: H::filled(Self::FILLER, 0)?,
            seen: H::filled(StepId::NOTHING, slots)?,
        })
    }

    pub(super) fn add(&mut self, step: Step<I>) -> Result<StepId, OutOfMemory> {
        let mut hasher = Mixer(0);
        step.hash(&mut hasher);
        let first = (hasher.finish() >> 32).wrapping_mul(self.seen.len() as u64) >> 32;

        let new = StepId(self.all.len() as u32);
        let slots = self.seen.iter_mut().skip(first as usize);
        for slot in slots.take(Self::MOST_PROBES) {
            match self.all.get(slot.0 as usize) {
                Some(known) if *known == step => return Ok(*slot),
                Some(_) => {}
                None => {
                    *slot = new;
                    break;
                }
            }
        }
        H::push(&mut self.all, step)?;
        Ok(new)
    }
}

/// `core` has only SipHash, which would take longer than all the decoding.
struct Mixer(u64);

impl Hasher for Mixer {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        let append = |word: u64, byte: &u8| word.rotate_right(8) ^ u64::from(*byte);
        self.0 = mix(self.0, bytes.iter().fold(0, append));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
