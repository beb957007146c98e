// SPDX-License-Identifier: GPL-2.0

//! Decides which access the time of a sample went to.
//!
//! A CPU finishes a slow instruction before it takes an interrupt, so a sample shows the place
//! after the one that took the time. Unless exactly one can have led there, nothing is credited.
//!
//! The text is decoded beforehand, into an index with a few [`Step`]s for each place. A sample only
//! follows those, so its cost has a bound.

mod build;
pub(crate) mod formula;
mod hidden;
pub(crate) mod index;
pub(crate) mod isa;
pub(crate) mod lateness;
mod plan;
mod step;
mod sweep;
mod ways;

use crate::abstractions::code::access::{Credit, Heap, Registers, Text};
use index::Index;
use isa::InstructionSet;
use step::{Step, MOST_EFFORT, STEP_EFFORT};

/// What is known of the interrupt that took a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Interrupt {
    /// Disabling interrupts does not delay it.
    Unmaskable,
    /// It has to wait while they are disabled.
    Maskable,
}

/// Credits a sample of `cpu`. `index` is that of the text that it was running, if that has one.
#[inline(always)]
pub(crate) fn credit<I: InstructionSet, H: Heap>(
    index: Option<&Index<I, H>>,
    cpu: &(impl Registers + Text),
    interrupt: Interrupt,
) -> Credit {
    let credit = match index {
        Some(index) => follow(index, cpu, interrupt),
        None => under_way::<I>(cpu),
    };
    credit.unwrap_or(Credit::Nothing)
}

#[inline(always)]
fn follow<I: InstructionSet, H: Heap>(
    index: &Index<I, H>,
    cpu: &(impl Registers + Text),
    interrupt: Interrupt,
) -> Option<Credit> {
    let mut id = index.first_step(cpu.instruction_pointer())?;
    for _ in 0..MOST_EFFORT / STEP_EFFORT {
        id = match index.step(id)? {
            Step::Credit(access) => return access.credit(cpu),
            Step::Ask(question, yes, _) if question.is_so(cpu) => *yes,
            Step::Ask(_, _, no) => *no,
            Step::Unmasked(_) if interrupt == Interrupt::Maskable => return Some(Credit::HeldBack),
            Step::Unmasked(otherwise) => *otherwise,
        };
    }
    None
}

/// Without an index, only an instruction that the CPU is in the midst of is known to be one.
#[inline(always)]
fn under_way<I: InstructionSet>(cpu: &(impl Registers + Text)) -> Option<Credit> {
    let here = cpu.instruction_pointer();
    let stream = I::stream(&cpu.code(here).filter(I::is_under_way)?)?;
    Some(Credit::Access(I::element(&stream, cpu, false)?, here))
}
