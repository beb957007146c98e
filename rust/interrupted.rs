// SPDX-License-Identifier: GPL-2.0

//! The kernel code that a sample interrupted: its registers and its next instruction.

use super::{
    access::{Code, Registers},
    arch::{self, MODULE_AREA},
    image,
};
use core::ptr;
use kernel::{bindings::pt_regs, page::PAGE_SIZE};

/// Kernel code that was interrupted on this CPU, and stays so during `'a`.
pub(crate) struct Interrupted<'a>(&'a pt_regs);

impl<'a> Interrupted<'a> {
    /// Gives `None` for user mode.
    #[inline]
    pub(super) fn in_kernel(registers: &'a pt_regs) -> Option<Self> {
        arch::is_kernel_mode(registers).then_some(Self(registers))
    }

    /// Copies the text at the instruction pointer, or as much of it as is mapped.
    /// Gives `None` for firmware, whose text may border on a device.
    ///
    /// The copy is never part of an old instruction and part of a new one. One of a fixed size is
    /// written and read whole. Others are patched behind a breakpoint, in steps that each wait for
    /// this CPU to take an interrupt.
    #[inline(always)]
    pub(crate) fn read_code(&self) -> Option<Code> {
        let address = self.instruction_pointer() as usize;
        if let Some(size) = arch::FIXED_INSTRUCTION_SIZE {
            return read_aligned(address, size);
        }
        let image = image::bounds();
        let text = image.text.addr()..image.text_end.addr();
        if (text.start..text.end.wrapping_sub(Code::SIZE)).contains(&address) {
            let bytes = read_words(address, |word| {
                // SAFETY: The kernel's own text is never unmapped, and `Word` needs no alignment.
                Some(unsafe { ptr::with_exposed_provenance::<Word>(word).read_volatile() }.0)
            })?;
            return Some(Code::new(bytes, Code::SIZE));
        }

        if !text.contains(&address) && !MODULE_AREA.contains(&address) {
            return None;
        }
        if let Some(bytes) = read_words(address, arch::read_word_nofault) {
            return Some(Code::new(bytes, Code::SIZE));
        }
        // The next page may be unmapped, so read up to the end of this one.
        let length = PAGE_SIZE.wrapping_sub(address % PAGE_SIZE);
        let missing = Code::SIZE.checked_sub(length)?;
        let bytes = read_words(address.wrapping_sub(missing), arch::read_word_nofault)?;
        Some(Code::new(
            bytes.wrapping_shr((missing as u32).wrapping_mul(8)),
            length,
        ))
    }
}

/// Where instructions are of one size, the module area has the kernel's own text in it too.
#[inline(always)]
fn read_aligned(address: usize, size: usize) -> Option<Code> {
    if !MODULE_AREA.contains(&address) || address.checked_rem(size) != Some(0) {
        return None;
    }
    const WORD_SIZE: usize = size_of::<usize>();
    let skipped = address % WORD_SIZE;
    let word = usize::from_le(arch::read_word_nofault(address.wrapping_sub(skipped))?);
    let bytes = word.wrapping_shr((skipped as u32).wrapping_mul(8));
    Some(Code::new(bytes as u128, size))
}

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Word(usize);

#[inline(always)]
fn read_words(address: usize, read: impl Fn(usize) -> Option<usize>) -> Option<u128> {
    let low = usize::from_le(read(address)?);
    let high = usize::from_le(read(address.wrapping_add(size_of::<Word>()))?);
    Some(((high as u128) << usize::BITS) | low as u128)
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
        arch::this_cpu_offset() as u64
    }
}
