// SPDX-License-Identifier: GPL-2.0

//! What a classifier of sample addresses is asked, and who may ask.

use super::{
    access::{Credit, Direction, Registers},
    bindings,
    detail::Detail,
    interrupted::Interrupted,
    rcu::ReadSection,
    record::{Flags, Record},
};
use kernel::{error::to_result, prelude::*};

/// Fails as opening an event with the records would, for want of permission or under lockdown.
pub(crate) fn check_may_profile_kernel() -> Result {
    // SAFETY: The function only checks the current task.
    to_result(unsafe { bindings::perf_allow_kernel() })?;
    // SAFETY: The helper has no requirements.
    to_result(unsafe { bindings::addrinfo_helper_perf_locked_down() })
}

/// Whether the current task has `CAP_PERFMON`, or `CAP_SYS_ADMIN`, which includes it.
pub(crate) fn is_perfmon_capable() -> bool {
    // SAFETY: The helper only checks the current task.
    unsafe { bindings::addrinfo_helper_perfmon_capable() }
}

/// Says what the address of a sample is.
///
/// All methods but the first are called in any context, NMI included, and possibly from within
/// themselves. They must not sleep, take a lock, allocate or panic.
pub(crate) trait Classifier: Send + Sync + 'static {
    /// For each new event with `addr_decode`, which fails if this does. It may sleep.
    fn prepare_decode(&self) -> Result;

    /// For a sample of such an event. The access, if there is one, gives the sample its address.
    fn decode(&self, interrupted: &Interrupted<'_>) -> Credit;

    /// For an event that asks for the first record alone. That comes with no type or name.
    #[cfg_attr(stock, expect(dead_code))]
    fn classify(&self, sample: Sample<'_>, record: &mut Record);

    /// For an event that asks for both.
    fn classify_in_detail(&self, sample: Sample<'_>, record: &mut Record, detail: &mut Detail);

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

/// A sample that has just been classified, on this CPU.
pub(crate) struct Observed<'a> {
    /// The data address.
    pub(crate) address: usize,
    /// The sample's instruction pointer.
    pub(crate) instruction: usize,
    /// The first record of the answer.
    pub(crate) record: &'a Record,
    /// The second.
    pub(crate) detail: &'a Detail,
    /// Its event and its period.
    pub(super) origin: &'a bindings::perf_addrinfo_origin,
}

/// Asks `classifier` what the sample's time went to, and flags `record` to suit.
#[inline(always)]
pub(super) fn decode(
    classifier: &impl Classifier,
    interrupted: &Interrupted<'_>,
    record: &mut Record,
) -> Option<bindings::perf_addrinfo_access> {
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
    Some(bindings::perf_addrinfo_access {
        addr: access.address,
        insn_offset,
        width: access.width,
    })
}
