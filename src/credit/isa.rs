// SPDX-License-Identifier: GPL-2.0

//! What crediting needs to know of an instruction set.

use crate::abstractions::access::{Access, Code, Registers};
use core::ops::Range;

/// An instruction set. Each function reads the instruction that `code` starts with, which is at
/// `address`. One that is cut short gives no answer.
pub(crate) trait InstructionSet {
    /// Every instruction starts at a multiple of this.
    const ALIGNMENT: u64;

    /// Whether some CPUs retire an access and a conditional branch as one.
    const FUSES: bool;

    /// Where, from the start of a function, ftrace may have put a jump instead of a call.
    const TRACING_HOOKS: &[Range<u64>] = &[];

    /// Its length, and where it leads. There is none for an invalid instruction.
    fn survey(code: &Code, address: u64) -> Option<(u64, Flow)>;

    /// The access that it is about to make, with these registers.
    fn next_access(code: &Code, registers: &impl Registers) -> Option<Access>;

    /// Whether the CPU may have begun it, and was interrupted before its end.
    fn is_under_way(code: &Code) -> bool;

    /// The access that it made, if it left these registers behind.
    fn finished(code: &Code, address: u64, registers: &impl Registers) -> Option<Finished>;

    /// Where it went, if it is a conditional branch and left these registers behind.
    fn destination(code: &Code, address: u64, registers: &impl Registers) -> Option<u64>;

    /// What it does, if that is only to set a register from others and from constants.
    fn assignment(code: &Code, address: u64, registers: &impl Registers) -> Option<Assignment>;

    /// Whether it goes on to `place`, and leaves all registers and flags as they were.
    fn only_leads_to(_place: u64, _code: &Code, _address: u64) -> bool {
        false
    }

    /// The registers that it may change, if it is plain arithmetic or a move.
    fn changed_registers(_code: &Code) -> Option<u32> {
        None
    }

    /// Whether it is a branch that may have followed an atomic exchange that failed.
    fn may_retry(_code: &Code, _registers: &impl Registers) -> bool {
        false
    }

    /// Whether `exchange` is one, and cannot have failed with these registers after `setup`.
    fn cannot_have_failed(_setup: &Code, _exchange: &Code, _registers: &impl Registers) -> bool {
        false
    }

    /// Whether some register holds `address`, as it would after an indirect jump to there.
    fn has_in_a_register(address: u64, registers: &impl Registers) -> bool;

    /// Which of four bytes could be the start of a probe that reaches past the last: bit 0 stands
    /// for the first.
    fn probes_among(_bytes: [u8; 4]) -> u64 {
        0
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
    /// To the address in a register.
    IndirectJump,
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

/// An access that has been made, as the registers show it afterwards.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Finished {
    pub(crate) access: Access,
    pub(crate) doubt: Doubt,
    /// The registers that the instruction may have changed, by [`bit`].
    pub(crate) overwritten: u32,
    pub(crate) length: u64,
    /// Whether a conditional branch that follows may retire with it.
    pub(crate) fuses: bool,
}

/// What the registers no longer tell about an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Doubt {
    /// Nothing.
    Sure,
    /// The address has `factor` times the new value of this register in it, in place of the old.
    Overwritten { register: u8, factor: u8 },
    /// There was no access if this register started as 0.
    #[allow(dead_code, reason = "only some instruction sets repeat")]
    Count { register: u8 },
    /// The address, beyond repair.
    Gone,
}

/// The setting of one register.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Assignment {
    pub(crate) register: u8,
    /// As it would be with the registers of now.
    pub(crate) value: u64,
    /// The registers that the value comes from, by [`bit`].
    pub(crate) sources: u32,
    /// Whether the value is all of its one source, unchanged.
    pub(crate) is_copy: bool,
}

/// A register as a member of a set.
#[inline(always)]
pub(crate) fn bit(register: u8) -> u32 {
    1u32.wrapping_shl(register.into())
}
