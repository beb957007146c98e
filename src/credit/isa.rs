// SPDX-License-Identifier: GPL-2.0

//! What crediting needs to know of an instruction set.

use super::formula::Formula;
use crate::abstractions::code::access::{Access, Code, Direction, Registers};
use core::{hash::Hash, ops::Range};

/// An instruction set. A function that takes `code` reads the instruction that this starts with,
/// which is at `address`. One that is cut short gives no answer.
pub(crate) trait InstructionSet: Copy + Hash + Eq {
    /// What a conditional branch depends on.
    type Condition: Copy + Hash + Eq;

    /// An instruction that works through a string or a buffer.
    type Stream: Copy + Hash + Eq;

    /// Every instruction starts at a multiple of this.
    const ALIGNMENT: u64;

    /// Whether some CPUs retire an access and a conditional branch as one.
    const FUSES: bool;

    /// The bytes that a kprobe may overwrite.
    const LONGEST_PROBE: u64 = Self::ALIGNMENT;

    /// Where, from the start of a function, ftrace may have put a jump instead of a call.
    const TRACING_HOOKS: &[Range<u64>] = &[];

    /// Its length, and where it leads. There is none for an invalid instruction.
    fn survey(code: &Code, address: u64) -> Option<(u64, Flow)>;

    /// The access that it makes.
    fn decode(code: &Code, address: u64) -> Option<Decoded>;

    /// Whether the CPU may have begun it, and was interrupted before its end.
    fn is_under_way(code: &Code) -> bool;

    /// What it is, if it works through a string or a buffer.
    fn stream(code: &Code) -> Option<Self::Stream>;

    /// The element that one is about to access, or has just accessed.
    fn element(stream: &Self::Stream, cpu: &impl Registers, has_finished: bool) -> Option<Access>;

    /// Where it may go, if it is a conditional branch.
    fn branch(code: &Code, address: u64) -> Option<Branch<Self::Condition>>;

    /// Whether a branch that left these registers behind was taken.
    fn holds(condition: &Self::Condition, registers: &impl Registers) -> bool;

    /// About how many instructions [`Self::holds`] takes.
    fn effort(_condition: &Self::Condition) -> u16 {
        15
    }

    /// What it does, if that is only to set a register from others and from constants.
    fn assignment(code: &Code, address: u64) -> Option<Assignment>;

    /// Whether it goes on to `place`, and leaves all registers and flags as they were.
    fn only_leads_to(_place: u64, _code: &Code, _address: u64) -> bool {
        false
    }

    /// Whether it is the NOP that a static call has while there is nothing to call.
    fn may_become_a_call(_code: &Code) -> bool {
        false
    }

    /// The registers that it may change, if it is plain arithmetic or a move.
    fn changed_registers(_code: &Code) -> Option<u32> {
        None
    }

    /// When an access leaves the registers as they were, if it only sometimes does.
    fn changes_nothing_if(_code: &Code) -> Option<Self::Condition> {
        None
    }

    /// If three instructions are the loop of an atomic exchange, what holds when that is repeated.
    fn retry(_setup: &Code, _exchange: &Code, _branch: &Code) -> Option<Self::Condition> {
        None
    }

    /// Whether it could be a kprobe that reaches into later instructions.
    fn may_be_a_probe(_code: Code) -> bool {
        false
    }

    /// Whether this is the start of the code to which an optimized kprobe jumps.
    fn is_probe_handler(_code: &Code) -> bool {
        false
    }
}

/// Where an instruction leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    /// To the next.
    Next,
    /// To the next, and it may enable interrupts.
    Unmask,
    /// To the next, and it may only be there to align that.
    #[allow(dead_code, reason = "only some instruction sets pad with NOPs")]
    Padding,
    /// To the next or to this address.
    Branch(u64),
    /// To this address.
    Jump(u64),
    /// To the address in this register.
    IndirectJump(u8),
    /// To a function at this address, which returns to the next.
    Call(u64),
    /// To other code that may return to the next: an indirect call, or a trap.
    Away,
    /// To a return address, or to a pointer in memory.
    Stop,
    /// It is a breakpoint, which either fills a gap or hides another instruction.
    Breakpoint,
}

impl Flow {
    /// Whether the next instruction may be the very next to run.
    #[inline(always)]
    pub(crate) fn may_go_on(self) -> bool {
        matches!(
            self,
            Self::Next | Self::Unmask | Self::Padding | Self::Branch(_)
        )
    }
}

/// An instruction that accesses memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Decoded {
    pub(crate) address: Address,
    pub(crate) direction: Direction,
    /// In bytes, or 0 if that is not known.
    pub(crate) width: u16,
    /// The registers whose old values it may destroy, by [`bit`]. It need not be all of them,
    /// unless the address comes from one.
    pub(crate) overwritten: u32,
    /// A register that it only moves, with the old value in terms of the new ones.
    pub(crate) moved: Option<Assignment>,
    pub(crate) length: u8,
    /// Whether the next instruction is the next to run.
    pub(crate) goes_on: bool,
    /// Whether a conditional branch that follows may retire with it.
    pub(crate) fuses: bool,
}

impl Decoded {
    /// The registers that it may change.
    pub(crate) fn changed(&self) -> u32 {
        self.overwritten | self.moved.map_or(0, |moved| bit(moved.register))
    }

    /// Its `address` in terms of the registers that it leaves behind. `earlier` may know the old
    /// value of one that it overwrites, in terms of those that it does not change.
    pub(crate) fn afterwards(
        &self,
        mut address: Formula,
        earlier: impl FnOnce(u8) -> Option<Formula>,
    ) -> Option<Formula> {
        let lost = address.sources() & self.overwritten;
        if let Some(moved) = self.moved {
            address = address.replacing(moved.register, moved.value)?;
        }
        if lost == 0 {
            return Some(address);
        }
        let register = lost
            .is_power_of_two()
            .then_some(lost.trailing_zeros() as u8)?;
        address.replacing(register, earlier(register)?)
    }
}

/// Where an access is.
#[derive(Clone, Copy, Debug)]
#[allow(dead_code, reason = "only some instruction sets have strings")]
pub(crate) enum Address {
    /// In terms of the registers that the instruction starts with.
    At(Formula),
    /// Where [`InstructionSet::element`] says.
    Element,
    /// At an element too, but there is no access if this register starts as 0.
    Repeated { count: u8 },
    /// At an element that cannot be told afterwards.
    UnknownElement,
}

/// A conditional branch.
pub(crate) struct Branch<Condition> {
    pub(crate) condition: Condition,
    /// Where it goes if that holds.
    pub(crate) target: u64,
    pub(crate) next: u64,
}

/// The setting of one register.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Assignment {
    pub(crate) register: u8,
    pub(crate) value: Formula,
}

impl Assignment {
    /// What takes back an addition to a register.
    pub(crate) fn undoing(register: u8, step: i64) -> Self {
        let value = Formula::register(register).plus(step.wrapping_neg());
        Self { register, value }
    }
}

/// A register as a member of a set.
#[inline(always)]
pub(crate) fn bit(register: u8) -> u32 {
    1u32.wrapping_shl(register.into())
}
