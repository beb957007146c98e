// SPDX-License-Identifier: GPL-2.0

//! The kernel code that a sample interrupted: its registers, its text and its context.

use super::{
    access::{Code, Registers, Text},
    text,
};
use crate::abstractions::{arch, bindings, sync::rcu::ReadSection};
use core::ops::Range;
use kernel::bindings::{ktime_t, pt_regs, PF_IDLE};

/// Kernel code that was interrupted on this CPU, and stays so during `'a`.
///
/// # Invariants
///
/// `text` is the one byte at the instruction pointer, or else it is mapped during `'a`.
#[derive(Clone)]
pub(crate) struct Interrupted<'a> {
    registers: &'a pt_regs,
    due: ktime_t,
    /// Text that the instruction pointer is in, and that therefore stays.
    text: Range<usize>,
    /// What views of memory borrow from.
    pub(super) section: ReadSection<'a>,
}

impl<'a> Interrupted<'a> {
    /// Makes a view of the code, unless that was in user mode.
    ///
    /// `due` is when the sample's timer should have fired, or 0.
    ///
    /// # Safety
    ///
    /// `registers` are those of the code that this CPU has interrupted.
    #[inline(always)]
    pub(crate) unsafe fn in_kernel(
        registers: &'a pt_regs,
        due: ktime_t,
        section: ReadSection<'a>,
    ) -> Option<Self> {
        let here = arch::instruction_pointer(registers) as usize;
        // INVARIANT: `text` is the byte at the instruction pointer.
        arch::is_kernel_mode(registers).then_some(Self {
            registers,
            due,
            text: here..here.wrapping_add(1),
            section,
        })
    }

    /// Returns the same code, of which all of `text` can be read. The instruction pointer is in
    /// that.
    ///
    /// # Safety
    ///
    /// `text` is mapped during `'a`.
    #[inline(always)]
    pub(super) unsafe fn within(&self, text: Range<usize>) -> Self {
        // INVARIANT: The caller keeps `text` mapped.
        Self { text, ..*self }
    }

    /// Says whether it is the idle task itself, and not an interrupt that runs on its time.
    #[inline(always)]
    pub(crate) fn is_idle(&self) -> bool {
        // SAFETY: The current task is alive, and only it changes its flags.
        if unsafe { (*arch::current_task()).flags } & PF_IDLE == 0 {
            return false;
        }
        // SAFETY: The helper only reads the registers, which are a valid reference.
        unsafe { bindings::addrinfo_helper_interrupted_task(self.registers) }
    }

    /// Says whether it was an NMI that interrupted it.
    #[inline(always)]
    pub(crate) fn is_by_nmi(&self) -> bool {
        // SAFETY: The helper has no requirements.
        unsafe { bindings::addrinfo_helper_in_nmi() }
    }

    /// If a timer interrupted it, asks `judge` about the nanoseconds since that was due.
    ///
    /// `judge` also gets a number to keep for this CPU, which starts as 0.
    #[inline(always)]
    pub(crate) fn judge_delay<R>(&self, judge: impl FnOnce(i64, &mut u32) -> R) -> Option<R> {
        if self.due == 0 {
            return None;
        }
        // SAFETY: This clock can be read in any context.
        let now = unsafe { bindings::ktime_get_mono_fast_ns() };
        let delay = (now as ktime_t).wrapping_sub(self.due);
        // SAFETY: The helper has no requirements.
        let mut kept = unsafe { bindings::addrinfo_helper_usual_delay() };
        let verdict = judge(delay, &mut kept);
        // SAFETY: The helper takes any number.
        unsafe { bindings::addrinfo_helper_set_usual_delay(kept) };
        Some(verdict)
    }
}

impl Text for Interrupted<'_> {
    #[inline(always)]
    fn code(&self, address: u64) -> Option<Code> {
        // SAFETY: By the invariant, `text` is one byte or is mapped.
        unsafe { text::read_code(address as usize, &self.text) }
    }
}

impl Registers for Interrupted<'_> {
    #[inline]
    fn instruction_pointer(&self) -> u64 {
        arch::instruction_pointer(self.registers)
    }

    #[inline]
    fn general(&self, number: u8) -> u64 {
        arch::general_register(self.registers, number)
    }

    #[inline]
    fn flags(&self) -> u64 {
        arch::flags(self.registers)
    }

    #[inline]
    fn percpu_offset(&self) -> u64 {
        arch::this_cpu_offset() as u64
    }
}
