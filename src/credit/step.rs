// SPDX-License-Identifier: GPL-2.0

//! What a sample does to find its access: a few questions, and then one formula.

use super::{formula::Formula, isa::InstructionSet};
use crate::abstractions::code::access::{Access, Code, Credit, Direction, Registers, Text};

/// About how many instructions the steps of one place may take. A place that needs more has none.
pub(super) const MOST_EFFORT: u16 = 160;
/// Of any step, to find it and to see what kind it is.
pub(super) const STEP_EFFORT: u16 = 15;
/// Of comparing an instruction with what it was.
const CODE_EFFORT: u16 = 30;
const ELEMENT_EFFORT: u16 = 40;

/// The number of a [`Step`] in an index.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub(super) struct StepId(pub(super) u32);

impl StepId {
    /// No step has this number, so a sample that comes to it is credited with nothing.
    pub(super) const NOTHING: Self = Self(u32::MAX);
}

/// An address, counted from the place of the sample so that many places can share a step.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
#[repr(Rust, packed(2))]
pub(super) struct Distance(i32);

impl Distance {
    pub(super) fn new(place: u64, address: u64) -> Self {
        Self(address.wrapping_sub(place) as i32)
    }

    #[inline(always)]
    fn address(self, cpu: &impl Registers) -> u64 {
        cpu.instruction_pointer().wrapping_add_signed(self.0.into())
    }
}

#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub(super) enum Step<I: InstructionSet> {
    /// Goes on to the first step if the answer is yes, and else to the second.
    Ask(Question<I>, StepId, StepId),
    /// An interrupt that can be masked was held back until here. Any other goes on.
    Unmasked(StepId),
    /// Credits an access.
    Credit(Culprit<I>),
}

#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub(super) enum Question<I: InstructionSet> {
    /// Whether a conditional branch is taken.
    Holds(I::Condition),
    /// Whether a register has this value.
    Equals(u8, Formula),
    IsZero(Formula),
    /// Whether a register holds the address at this distance, as after an indirect jump to there.
    IsTarget(u8, Distance),
    /// Whether the NOP at this distance has been patched.
    IsPatched(Distance),
    /// Whether this instruction, which is at the place, has anything left to do.
    IsUnderWay(I::Stream),
}

impl<I: InstructionSet> Question<I> {
    pub(super) fn effort(&self) -> u16 {
        STEP_EFFORT.saturating_add(match self {
            Self::Holds(condition) => I::effort(condition),
            Self::Equals(_, value) | Self::IsZero(value) => value.effort().saturating_add(5),
            Self::IsTarget(..) => 5,
            Self::IsPatched(_) | Self::IsUnderWay(_) => 15,
        })
    }

    #[inline(always)]
    pub(super) fn is_so(&self, cpu: &(impl Registers + Text)) -> bool {
        match self {
            Self::Holds(condition) => I::holds(condition, cpu),
            Self::Equals(register, value) => cpu.general(*register) == value.value(cpu),
            Self::IsZero(value) => value.value(cpu) == 0,
            Self::IsTarget(register, distance) => cpu.general(*register) == distance.address(cpu),
            Self::IsUnderWay(stream) => I::element(stream, cpu, false).is_some(),
            Self::IsPatched(distance) => {
                let code = cpu.code(distance.address(cpu));
                !code.is_some_and(|code| I::may_become_a_call(&code))
            }
        }
    }
}

/// An access, as the registers of a sample show it.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub(super) struct Culprit<I: InstructionSet> {
    operand: Operand<I>,
    is_lost: bool,
    instruction: Distance,
    /// The text is patched as the kernel runs. So all of this holds only while `length` bytes
    /// from the start of the instruction have the same [`fingerprint`].
    fingerprint: [u8; 4],
    length: u8,
}

#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub(super) enum Operand<I: InstructionSet> {
    /// With its direction and its width.
    At(Formula, Direction, u8),
    /// With whether the instruction has finished.
    Element(I::Stream, bool),
}

impl<I: InstructionSet> Culprit<I> {
    /// It depends on the first `length` bytes of `code`.
    pub(super) fn new(
        operand: Operand<I>,
        instruction: Distance,
        code: &Code,
        length: u8,
    ) -> Option<Self> {
        Some(Self {
            operand,
            is_lost: false,
            instruction,
            fingerprint: fingerprint(code, length)?,
            length,
        })
    }

    /// Turns this into the step for an access whose address is gone.
    pub(super) fn lost(self) -> Self {
        Self {
            is_lost: true,
            ..self
        }
    }

    pub(super) fn effort(&self) -> u16 {
        let operand = match self.operand {
            Operand::At(address, ..) => address.effort(),
            Operand::Element(..) => ELEMENT_EFFORT,
        };
        operand.saturating_add(STEP_EFFORT + CODE_EFFORT)
    }

    #[inline(always)]
    pub(super) fn credit(&self, cpu: &(impl Registers + Text)) -> Option<Credit> {
        let instruction = self.instruction.address(cpu);
        if fingerprint(&cpu.code(instruction)?, self.length)? != self.fingerprint {
            return None;
        }
        let mut access = match &self.operand {
            Operand::At(address, direction, width) => Access {
                address: address.value(cpu),
                direction: *direction,
                width: (*width).into(),
            },
            Operand::Element(stream, has_finished) => I::element(stream, cpu, *has_finished)?,
        };
        if self.is_lost {
            access.address = 0;
            return Some(Credit::Lost(access, instruction));
        }
        Some(Credit::Access(access, instruction))
    }
}

/// A hash of the first `length` bytes, of which there is at least one.
#[inline(always)]
fn fingerprint(code: &Code, length: u8) -> Option<[u8; 4]> {
    let [low, high] = code.first(length.into())?;
    Some(((mix(mix(0, low), high) >> 32) as u32).to_ne_bytes())
}

/// Adds a word to a hash, whose high bits are the good ones.
#[inline(always)]
pub(super) fn mix(hash: u64, word: u64) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    (hash.rotate_left(32) ^ word).wrapping_mul(GOLDEN_RATIO)
}
