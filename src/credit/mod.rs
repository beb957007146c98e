// SPDX-License-Identifier: GPL-2.0

//! Decides which access the time of a sample went to.
//!
//! A CPU finishes a slow instruction before it takes an interrupt, so a sample shows the place
//! after the one that took the time. An index of the text says which instruction that can have
//! been. Unless that is exactly one, nothing is credited.

mod build;
mod hidden;
pub(crate) mod index;
pub(crate) mod isa;
pub(crate) mod lateness;
mod sweep;

use crate::abstractions::access::{Access, Code, Credit, Registers, Text};
use core::marker::PhantomData;
use index::{Index, Place, Way};
use isa::{bit, Doubt, Finished, InstructionSet};

/// Enough for the NOPs before a loop, and for the `ud2` and `jmp` of a `WARN_ON()`.
const MOST_STEPS_BACK: u32 = 2;
/// The count of a copy is often set before both of its pointers are worked out.
const MOST_STEPS_TO_A_COUNT: u32 = 6;

/// How the CPU came to the place of a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arrival {
    /// By the instruction at this address.
    From(u64),
    /// Interrupts have just been enabled.
    Unmasked,
    /// In one of several ways, or in one that the text does not show.
    Unknown,
}

/// What is known of the interrupt that took a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Interrupt {
    /// Disabling interrupts does not delay it.
    Unmaskable,
    /// It has to wait while they are disabled.
    Maskable,
}

/// Interrupted code, in instruction set `I`.
pub(crate) struct Scene<'a, I, C> {
    index: Index<'a>,
    cpu: &'a C,
    instruction_set: PhantomData<I>,
}

impl<'a, I: InstructionSet, C: Registers + Text> Scene<'a, I, C> {
    /// `index` is that of the text around the instruction pointer, or else an empty one.
    #[inline(always)]
    pub(crate) fn new(index: Index<'a>, cpu: &'a C) -> Self {
        Self {
            index,
            cpu,
            instruction_set: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) fn credit(&self, interrupt: Interrupt) -> Credit {
        let here = self.cpu.instruction_pointer();
        let ordinary = self.index.place(here).filter(Place::is_ordinary);
        let source = match ordinary.as_ref().and_then(Place::sole_fall_through) {
            Some(source) => source,
            None => {
                let arrival = Self::new(self.index, self.cpu).arrival(interrupt);
                if arrival == Arrival::Unmasked {
                    return Credit::HeldBack;
                }
                match (ordinary.is_none().then(|| self.under_way(here)), arrival) {
                    (Some(Some(access)), _) => return Credit::Access(access, here),
                    (_, Arrival::From(source)) => source,
                    _ => return Credit::Nothing,
                }
            }
        };
        self.finished(source, here).unwrap_or(Credit::Nothing)
    }

    /// Out of line, it leaves the usual way through [`Self::credit`] more registers.
    #[inline(never)]
    pub(crate) fn arrival(&self, interrupt: Interrupt) -> Arrival {
        let here = self.cpu.instruction_pointer();
        let Some(place) = self.index.place(here) else {
            return Arrival::Unknown;
        };
        if place.is_near_indirect_jump() && I::has_in_a_register(here, self.cpu) {
            return Arrival::Unknown;
        }
        if let Some(source) = place.sole_fall_through() {
            return Arrival::From(source);
        }

        let mut arrival = Arrival::Unknown;
        for way in place.ways() {
            match way {
                Way::Unmasked if interrupt == Interrupt::Unmaskable => {}
                Way::Unmasked => return Arrival::Unmasked,
                Way::From(source) if !self.may_lead(source, here) => {}
                Way::From(source) if arrival == Arrival::Unknown => arrival = Arrival::From(source),
                // The load before a loop falls into it, and so is listed before the loop's jump.
                Way::From(source) if self.is_no_retry(source) => {}
                Way::From(_) => return Arrival::Unknown,
            }
        }
        arrival
    }

    /// The registers rule out a conditional branch that would have gone the other way, and an
    /// assignment whose value they lack. Either may be behind instructions that change nothing.
    #[inline(always)]
    fn may_lead(&self, mut source: u64, mut place: u64) -> bool {
        for _ in 0..=MOST_STEPS_BACK {
            let Some(code) = self.cpu.code(source) else {
                break;
            };
            let is_ruled_out = match I::destination(&code, source, self.cpu) {
                Some(destination) => destination != place,
                None if I::only_leads_to(place, &code, source) && !self.is_covered(source) => {
                    let Some(earlier) = self.only_way_to(source) else {
                        break;
                    };
                    (source, place) = (earlier, source);
                    continue;
                }
                None => I::assignment(&code, source, self.cpu).is_some_and(|assignment| {
                    assignment.sources & bit(assignment.register) == 0
                        && assignment.value != self.cpu.general(assignment.register)
                }),
            };
            return !is_ruled_out || self.is_covered(source);
        }
        true
    }

    /// Whether a branch is there for an exchange that fails, and the registers show that none did.
    #[inline(always)]
    fn is_no_retry(&self, address: u64) -> bool {
        let refute = || {
            I::may_retry(&self.code(address)?, self.cpu).then_some(())?;
            let exchange = self.just_before(address)?;
            let setup = self.just_before(exchange)?;
            let (setup, exchange) = (self.code(setup)?, self.code(exchange)?);
            Some(I::cannot_have_failed(&setup, &exchange, self.cpu))
        };
        refute() == Some(true)
    }

    /// The register that an indirect jump went by may have changed since, so that counts as a way.
    #[inline(always)]
    fn just_before(&self, address: u64) -> Option<u64> {
        let place = self.index.place(address)?;
        (!place.is_near_indirect_jump()).then(|| place.sole_fall_through())?
    }

    #[inline(always)]
    fn only_way_to(&self, address: u64) -> Option<u64> {
        let place = self.index.place(address)?;
        if place.is_near_indirect_jump() && I::has_in_a_register(address, self.cpu) {
            return None;
        }
        place.sole_fall_through().or_else(|| {
            let mut ways = place.ways();
            match (ways.next()?, ways.next()) {
                (Way::From(source), None) => Some(source),
                _ => None,
            }
        })
    }

    #[inline(always)]
    fn under_way(&self, here: u64) -> Option<Access> {
        let code = self.cpu.code(here)?;
        I::is_under_way(&code).then(|| I::next_access(&code, self.cpu))?
    }

    #[inline(always)]
    fn finished(&self, source: u64, here: u64) -> Option<Credit> {
        let (mut address, mut end, mut code) = (source, here, self.code(source)?);
        let is_branch = I::FUSES && I::destination(&code, source, self.cpu).is_some();
        if is_branch {
            let place = self.index.place(source)?;
            if place.is_near_indirect_jump() && I::has_in_a_register(source, self.cpu) {
                return None;
            }
            (address, end) = (place.sole_fall_through()?, source);
            code = self.code(address)?;
        }

        let finished = I::finished(&code, address, self.cpu)?;
        let is_the_one = address.wrapping_add(finished.length) == end;
        (is_the_one && (finished.fuses || !is_branch)).then(|| self.settle(finished, address))
    }

    /// The credit for the instruction at `address`, with what can be recovered of its access.
    #[inline(always)]
    fn settle(&self, finished: Finished, address: u64) -> Credit {
        if finished.doubt == Doubt::Sure {
            return Credit::Access(finished.access, address);
        }
        let mut access = finished.access;
        let recovered = match finished.doubt {
            Doubt::Sure | Doubt::Gone => None,
            Doubt::Overwritten { register, .. } | Doubt::Count { register } => {
                let earlier = self.earlier_value(register, address, &finished);
                match (finished.doubt, earlier) {
                    (_, None) => None,
                    (Doubt::Overwritten { factor, .. }, Some(old)) => {
                        let change = old.wrapping_sub(self.cpu.general(register));
                        let correction = change.wrapping_mul(factor.into());
                        Some(access.address.wrapping_add(correction))
                    }
                    (_, Some(0)) => return Credit::Nothing,
                    (_, Some(_)) => Some(access.address),
                }
            }
        };
        access.address = recovered.unwrap_or(0);
        match recovered {
            Some(_) => Credit::Access(access, address),
            None => Credit::Lost(access, address),
        }
    }

    /// What a register held before the instruction at `address`, if those before that show it.
    /// Memory is no witness, since another CPU may have changed it.
    #[inline(always)]
    fn earlier_value(&self, register: u8, mut address: u64, finished: &Finished) -> Option<u64> {
        let mut changed = finished.overwritten;
        for _ in 0..MOST_STEPS_TO_A_COUNT {
            address = self.just_before(address)?;
            let code = self.code(address)?;
            if let Some(assignment) = I::assignment(&code, address, self.cpu) {
                if assignment.register == register {
                    return (assignment.sources & changed == 0).then_some(assignment.value);
                }
                let is_copy = assignment.is_copy && assignment.sources == bit(register);
                if is_copy && bit(assignment.register) & changed == 0 {
                    return Some(self.cpu.general(assignment.register));
                }
            }
            if !matches!(finished.doubt, Doubt::Count { .. }) {
                break;
            }
            changed |= I::changed_registers(&code).filter(|set| set & bit(register) == 0)?;
        }
        None
    }

    /// The bytes of an instruction that the index knows, unless a probe has taken their place.
    #[inline(always)]
    fn code(&self, address: u64) -> Option<Code> {
        if self.is_covered(address) {
            return None;
        }
        self.cpu.code(address)
    }

    /// An optimized kprobe is a jump of five bytes, which can reach into later instructions.
    #[inline(always)]
    fn is_covered(&self, address: u64) -> bool {
        if I::ALIGNMENT > 1 {
            return false;
        }
        let before = self.cpu.code(address.wrapping_sub(4));
        let probes = before.map_or(0b1111, |code| I::probes_among(code.at(0)));
        probes != 0 && (self.index.starts_before(address) >> 60) & probes != 0
    }
}
