// SPDX-License-Identifier: GPL-2.0

//! A number that is worked out from registers, such as the address of an operand.

use super::isa::bit;
use crate::abstractions::code::access::Registers;

/// A constant plus up to three registers. It is packed because the index holds many.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
#[repr(Rust, packed(2))]
pub(crate) struct Formula {
    constant: u64,
    /// Those that are there come first.
    terms: [Option<Term>; 3],
    finish: Finish,
}

/// A part of a register, shifted to the left.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub(crate) struct Term {
    pub(crate) register: u8,
    pub(crate) part: Part,
    pub(crate) shift: u8,
}

/// How a register is read.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
#[allow(dead_code, reason = "no instruction set has them all")]
pub(crate) enum Part {
    Whole,
    Unsigned32,
    Signed32,
    // These take it for a signed offset in bits, and give the number of the word with that bit.
    WordOf16,
    WordOf32,
    WordOf64,
}

/// What is done to the sum.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
#[allow(dead_code, reason = "no instruction set has them all")]
pub(crate) enum Finish {
    Nothing,
    CutTo32,
    /// It is a per-CPU pointer, which stands for this CPU's copy.
    ThisCpu,
    CutTo32ThisCpu,
    RoundDownTo16,
}

impl Term {
    pub(crate) fn whole(register: u8, shift: u8) -> Self {
        Self {
            register,
            part: Part::Whole,
            shift,
        }
    }

    #[inline(always)]
    fn value(&self, registers: &impl Registers) -> u64 {
        let whole = registers.general(self.register);
        let part = match self.part {
            Part::Whole => whole as i64,
            Part::Unsigned32 => (whole as u32).into(),
            Part::Signed32 => (whole as i32).into(),
            Part::WordOf16 => (whole as i16 >> 4).into(),
            Part::WordOf32 => (whole as i32 >> 5).into(),
            Part::WordOf64 => whole as i64 >> 6,
        };
        (part as u64).wrapping_shl(self.shift.into())
    }
}

impl Formula {
    pub(crate) fn constant(constant: u64) -> Self {
        Self {
            constant,
            terms: [None; 3],
            finish: Finish::Nothing,
        }
    }

    pub(crate) fn register(register: u8) -> Self {
        Self::of(Term::whole(register, 0), None)
    }

    pub(crate) fn of(first: Term, second: Option<Term>) -> Self {
        Self {
            terms: [Some(first), second, None],
            ..Self::constant(0)
        }
    }

    pub(crate) fn plus(self, offset: i64) -> Self {
        let constant = self.constant.wrapping_add_signed(offset);
        Self { constant, ..self }
    }

    /// Gives `None` if it has three terms already.
    pub(crate) fn with(mut self, term: Term) -> Option<Self> {
        *self.terms.iter_mut().find(|slot| slot.is_none())? = Some(term);
        Some(self)
    }

    pub(crate) fn then(self, finish: Finish) -> Self {
        Self { finish, ..self }
    }

    /// About how many instructions [`Self::value`] takes.
    pub(crate) fn effort(&self) -> u16 {
        let effort = |term: &Term| if term.part == Part::Whole { 12 } else { 16 };
        self.terms
            .iter()
            .flatten()
            .map(effort)
            .fold(10, u16::saturating_add)
    }

    /// The registers that it reads, by [`bit`].
    pub(crate) fn sources(&self) -> u32 {
        let terms = self.terms.iter().flatten();
        terms.fold(0, |all, term| all | bit(term.register))
    }

    /// Puts `value` in the place of a register, if the result can be written as a formula.
    pub(crate) fn replacing(self, register: u8, value: Self) -> Option<Self> {
        let mut result = Self {
            terms: [None; 3],
            ..self
        };
        for term in self.terms.into_iter().flatten() {
            if term.register != register {
                result = result.with(term)?;
                continue;
            }
            if term.part != Part::Whole || value.finish != Finish::Nothing {
                return None;
            }
            result = result.plus(value.constant.wrapping_shl(term.shift.into()) as i64);
            for inner in value.terms.into_iter().flatten() {
                let shift = inner.shift.wrapping_add(term.shift);
                result = result.with(Term { shift, ..inner })?;
            }
        }
        Some(result)
    }

    #[inline(always)]
    pub(crate) fn value(&self, registers: &impl Registers) -> u64 {
        let mut sum = self.constant;
        // Written out, since the compiler keeps a loop that costs as much as its body.
        if let [Some(first), second, third] = &self.terms {
            sum = sum.wrapping_add(first.value(registers));
            if let Some(second) = second {
                sum = sum.wrapping_add(second.value(registers));
                sum = sum.wrapping_add(third.map_or(0, |third| third.value(registers)));
            }
        }
        let low = u64::from(sum as u32);
        match self.finish {
            Finish::Nothing => sum,
            Finish::CutTo32 => low,
            Finish::ThisCpu => sum.wrapping_add(registers.percpu_offset()),
            Finish::CutTo32ThisCpu => low.wrapping_add(registers.percpu_offset()),
            Finish::RoundDownTo16 => sum & !0xf,
        }
    }
}
