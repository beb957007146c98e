// SPDX-License-Identifier: GPL-2.0

//! The kernel code that a sample interrupted: its registers and its next instruction.

use super::{access::Registers, arch, bindings, nofault};
use kernel::{bindings::pt_regs, page::PAGE_SIZE};

/// Room for the longest instruction.
pub(crate) type CodeBuffer = [u8; arch::CODE_BUFFER_SIZE];

/// Kernel code that was interrupted on this CPU. A classifier only ever borrows one.
///
/// # Invariants
///
/// The instruction pointer is in the kernel's text or the module area, so what follows it is RAM or
/// unmapped.
pub(crate) struct Interrupted<'a>(&'a pt_regs);

impl<'a> Interrupted<'a> {
    /// Gives `None` for user mode, and for firmware, whose text may border on a device.
    #[inline]
    pub(super) fn in_kernel(registers: &'a pt_regs) -> Option<Self> {
        let address = arch::instruction_pointer(registers) as usize;
        // INVARIANT: It is checked here.
        (arch::is_kernel_mode(registers) && arch::has_room_for_code(address))
            .then_some(Self(registers))
    }

    /// Copies the text at the instruction pointer, or as much of it as is mapped.
    ///
    /// The copy is never part of an old instruction and part of a new one. Live text is patched
    /// behind a breakpoint, in steps that each wait for this CPU to take an interrupt.
    #[inline]
    pub(crate) fn read_code<'b>(&self, buffer: &'b mut CodeBuffer) -> &'b [u8] {
        let address = self.instruction_pointer() as usize;
        if nofault::read(address, buffer) {
            return buffer;
        }
        let rest_of_page = PAGE_SIZE.wrapping_sub(address % PAGE_SIZE);
        let buffer = buffer.get_mut(..rest_of_page).unwrap_or_default();
        if nofault::read(address, buffer) {
            buffer
        } else {
            &[]
        }
    }
}

impl Registers for Interrupted<'_> {
    #[inline]
    fn instruction_pointer(&self) -> u64 {
        arch::instruction_pointer(self.0)
    }

    #[inline]
    fn general(&self, number: u8) -> u64 {
        arch::general_register(self.0, number)
    }

    #[inline]
    fn percpu_offset(&self) -> u64 {
        // SAFETY: The helper has no requirements.
        unsafe { bindings::addrinfo_helper_this_cpu_offset() as u64 }
    }
}
