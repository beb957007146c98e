// SPDX-License-Identifier: GPL-2.0

//! What a classifier of sample addresses is asked, and who may ask.

pub(crate) mod trace;

use super::{
    abi::{detail::Detail, kinds::Flags, record::Record},
    bindings,
    code::{
        access::{Credit, Direction, Registers},
        interrupted::Interrupted,
    },
    sync::rcu::ReadSection,
};
use kernel::{error::to_result, prelude::*};

/// Checks that the current task could open an event with the records.
pub(crate) fn check_may_profile_kernel() -> Result {
    // SAFETY: The function only checks the current task.
    to_result(unsafe { bindings::perf_allow_kernel() })?;
    // SAFETY: The helper has no requirements.
    to_result(unsafe { bindings::addrinfo_helper_perf_locked_down() })
}

/// Checks what [`check_may_profile_kernel`] does, and that the task has `CAP_PERFMON`.
///
/// Unlike samples, lookups and counters can map all of memory. Ask for each request, since a file
/// can be passed on.
pub(crate) fn check_may_monitor_kernel() -> Result {
    // SAFETY: The helper only checks the current task.
    if !unsafe { bindings::addrinfo_helper_perfmon_capable() } {
        return Err(EACCES);
    }
    check_may_profile_kernel()
}

/// Says what the address of a sample is.
///
/// All methods but the first are called in any context, NMI included, and possibly from within
/// themselves. They must not sleep, take a lock, allocate or panic.
pub(crate) trait Classifier: Send + Sync + 'static {
    /// Gets ready for a new event that decodes, which fails if this does. It may sleep.
    fn prepare_decode(&self) -> Result;

    /// Says what the time of such an event's sample went to. An access gives the sample its
    /// address.
    fn decode(&self, interrupted: &Interrupted<'_>) -> Credit;

    /// Fills in `record`, which has no type or name yet, and `detail` if the event asks for that.
    fn classify(&self, sample: Sample<'_>, record: &mut Record, detail: Option<&mut Detail>);

    /// Is shown each answer while the tracepoint is on, but none for a sample that it caused.
    fn observe(&self, sample: &Observed<'_>);
}

/// A sample that is being taken, during `'a`.
pub(crate) struct Sample<'a> {
    /// The data address, or 0 if the sample has none. Only a decoded address can be 0 and be one.
    pub(crate) address: usize,
    /// Whether the address belongs to the address space of a virtual machine.
    pub(crate) is_from_guest: bool,
    /// What views of memory borrow from.
    pub(crate) section: ReadSection<'a>,
}

impl<'a> Sample<'a> {
    /// Describes a sample whose address is as perf has it.
    #[inline]
    pub(crate) fn new(address: u64, is_from_guest: bool, section: ReadSection<'a>) -> Self {
        Self {
            address: address as usize,
            is_from_guest,
            section,
        }
    }
}

/// A sample that has just been classified, on this CPU.
pub(crate) struct Observed<'a> {
    /// The data address.
    pub(crate) address: usize,
    /// The sample's instruction pointer.
    pub(crate) instruction: usize,
    /// The first record of the answer.
    pub(crate) record: &'a Record,
    /// The second record.
    pub(crate) detail: &'a Detail,
    /// Its event and its period.
    pub(crate) origin: &'a bindings::perf_addrinfo_origin,
}

/// The access to which a sample is credited, in the terms of the detail record.
#[derive(Clone, Copy)]
pub(crate) struct Credited {
    /// Its first byte, or 0.
    pub(crate) address: u64,
    /// From the sample's instruction pointer to the instruction that made it.
    pub(crate) insn_offset: i16,
    /// In bytes, or 0.
    pub(crate) width: u16,
}

/// Asks `classifier` what the sample's time went to, and flags `record` to suit.
#[inline(always)]
pub(crate) fn decode(
    classifier: &impl Classifier,
    interrupted: &Interrupted<'_>,
    record: &mut Record,
) -> Option<Credited> {
    let (access, instruction, outcome) = match classifier.decode(interrupted) {
        Credit::Access(access, instruction) => (access, instruction, Flags::DECODED),
        Credit::Lost(access, instruction) => (access, instruction, Flags::LOST),
        other => {
            record.flag_if(other == Credit::HeldBack, Flags::HELD_BACK);
            record.flag_if(other == Credit::Idle, Flags::IDLE);
            return None;
        }
    };
    // A branch to a function's cold part can go further than the record can say.
    let distance = instruction.wrapping_sub(interrupted.instruction_pointer());
    let insn_offset = i16::try_from(distance as i64).ok()?;
    let direction = match access.direction {
        Direction::Read => Flags::READ.0,
        Direction::Write => Flags::WRITE.0,
        Direction::ReadWrite => Flags::READ.0 | Flags::WRITE.0,
    };
    record.flag(Flags(Flags::CREDITED.0 | outcome.0 | direction));
    Some(Credited {
        address: access.address,
        insn_offset,
        width: access.width,
    })
}
