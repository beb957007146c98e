// SPDX-License-Identifier: GPL-2.0

//! What is particular to arm64: its address layout and saved registers, and the few instructions
//! that would cost the sample path a call if they came from C.

mod addresses;

use crate::abstractions::{
    abi::kinds::Kind,
    bindings,
    cpu::PossibleCpu,
    mm::layout::{KernelImage, Layout, Section},
};
use addresses::{is_in_kernel_half, without_tag, Descriptors, PhysicalBits};
use core::{arch::asm, mem::MaybeUninit, ops::Range};
use kernel::{
    bindings::{exception_table_entry, page, pt_regs, task_struct, user_pt_regs, MAX_ERRNO},
    page::{PAGE_SHIFT, PAGE_SIZE},
    static_assert,
};

/// Where modules and generated code can be.
///
/// Modules surround the image, wherever KASLR puts that, and BPF programs go anywhere in the
/// vmalloc area. Its end is not a constant, so this reaches over the descriptors that follow it.
pub(crate) const MODULE_AREA: Range<usize> =
    bindings::ADDRINFO_MODULES_START as usize..bindings::ADDRINFO_VMEMMAP_END as usize;

/// The physical address below which the linear map has devices. Here it has none.
pub(crate) const LEGACY_DEVICES_END: usize = 0;

pub(crate) const FIXED_INSTRUCTION_SIZE: Option<usize> = Some(4);

pub(crate) type TableFormat = Descriptors<{ PAGE_SHIFT as u32 }>;

fn bounds() -> bindings::addrinfo_arm64_layout {
    let mut bounds = MaybeUninit::uninit();
    // SAFETY: The helper writes every field.
    unsafe {
        bindings::addrinfo_helper_arm64_layout(bounds.as_mut_ptr());
        bounds.assume_init()
    }
}

/// Returns the layout of the running kernel, which KASLR and the CPU's address width decide at
/// boot.
pub(crate) fn layout(image: KernelImage) -> Layout {
    let bounds = bounds();
    let section = |range, kind| Section { range, kind };
    let half_size = 1usize.wrapping_shl(bounds.virtual_bits);

    Layout {
        user: PAGE_SIZE..half_size,
        kernel: half_size.wrapping_neg()..(MAX_ERRNO as usize).wrapping_neg(),
        linear: half_size.wrapping_neg()..bounds.linear_end,
        image: [
            section(image.text, Kind::Code),
            // The top-level page tables follow the constants, and are as read-only.
            section(image.rodata.start..image.init.start, Kind::Rodata),
            // All of the data comes after what is freed.
            section(image.init.start..image.init.start, Kind::Data),
            section(image.init.end..image.bss.end, Kind::Data),
        ],
        bss_start: image.bss.start,
        modules: MODULE_AREA.start..bounds.vmalloc_end,
        vmalloc: bounds.vmalloc_start..bounds.vmalloc_end,
        percpu_symbols: image.percpu,
        vmemmap: bounds.descriptors..MODULE_AREA.end,
        descriptor_size: size_of::<page>(),
        entry_areas: 0..0,
        exception_stacks: Default::default(),
        fixmap: bounds.fixmap_start..bounds.fixmap_end,
        kasan_shadow: bounds.kasan_start..bounds.kasan_end,
    }
}

/// Returns the address of physical address 0 in the linear map, and that of the descriptor of frame
/// 0.
///
/// Both ranges begin with the first section of memory, so these usually lie outside them.
pub(crate) fn memory_origins() -> (usize, usize) {
    let bounds = bounds();
    (bounds.linear_origin, bounds.descriptors)
}

/// Returns the address from which on no memory is mapped. `high_memory` stays behind when memory is
/// added.
#[inline]
pub(crate) fn end_of_memory() -> usize {
    MODULE_AREA.start
}

/// Returns the address without the tag in its top byte, if the CPU ignores that.
#[inline]
pub(crate) fn untagged(address: usize) -> usize {
    // What sets `TCR_EL1.TBI1`.
    without_tag(address, cfg!(any(CONFIG_ARM64_MTE, CONFIG_KASAN_SW_TAGS)))
}

/// Returns an empty range, since arm64 has no entry areas.
pub(crate) fn entry_area(_cpu: PossibleCpu) -> Range<usize> {
    0..0
}

pub(crate) fn table_format() -> TableFormat {
    let bounds = bounds();
    Descriptors {
        // Without LPA2, tables for 52 bits keep their shape on a CPU that has only 48.
        virtual_bits: if cfg!(CONFIG_ARM64_LPA2) {
            bounds.virtual_bits
        } else {
            bounds.configured_virtual_bits
        },
        physical_bits: physical_bits(),
    }
}

#[inline]
fn physical_bits() -> PhysicalBits {
    // SAFETY: The helper has no requirements.
    if unsafe { bindings::addrinfo_helper_arm64_has_lpa2() } {
        PhysicalBits::Lpa2
    } else if cfg!(all(CONFIG_ARM64_PA_BITS_52, CONFIG_ARM64_64K_PAGES)) {
        PhysicalBits::Lpa
    } else {
        PhysicalBits::Narrow
    }
}

/// Returns the physical address of the top-level page table that this CPU is using for `address`,
/// unless that is the kernel's own.
#[inline]
pub(crate) fn active_table(address: usize) -> Option<usize> {
    if is_in_kernel_half(address) {
        return None;
    }
    let ttbr;
    // SAFETY: The kernel may read this register at any time.
    unsafe { asm!("mrs {}, ttbr0_el1", out(reg) ttbr, options(nostack, preserves_flags, nomem)) };
    Some(physical_bits().table_in(ttbr))
}

#[inline]
fn saved(registers: &pt_regs) -> &user_pt_regs {
    // SAFETY: The members of the union are the same integers under different names.
    unsafe { &registers.__bindgen_anon_1.user_regs }
}

#[inline]
pub(crate) fn is_kernel_mode(registers: &pt_regs) -> bool {
    // It is 0 for a 32-bit task too.
    const EXCEPTION_LEVEL: u64 = 0b1100;
    saved(registers).pstate & EXCEPTION_LEVEL != 0
}

#[inline]
pub(crate) fn instruction_pointer(registers: &pt_regs) -> u64 {
    saved(registers).pc
}

#[inline]
pub(crate) fn flags(registers: &pt_regs) -> u64 {
    saved(registers).pstate
}

/// Returns a saved register. From 31 on it is the stack pointer.
#[inline]
pub(crate) fn general_register(registers: &pt_regs, number: u8) -> u64 {
    let saved = saved(registers);
    *saved.regs.get(usize::from(number)).unwrap_or(&saved.sp)
}

/// Orders earlier loads before later ones, as `smp_rmb()` does.
#[inline]
pub(crate) fn read_barrier() {
    // SAFETY: It only orders accesses.
    unsafe { asm!("dmb ishld", options(nostack, preserves_flags)) };
}

/// Returns the current task.
#[inline]
pub(crate) fn current_task() -> *const task_struct {
    let task;
    // SAFETY: The kernel keeps the current task in this register.
    unsafe {
        asm!("mrs {}, sp_el0", out(reg) task, options(nostack, preserves_flags, pure, nomem))
    };
    task
}

/// Returns `__my_cpu_offset`, which turns a per-CPU pointer into the address of this CPU's copy.
///
/// It is in `TPIDR_EL1` or `TPIDR_EL2`, as the kernel was booted. Only C can be patched to suit.
#[inline]
pub(crate) fn this_cpu_offset() -> usize {
    // SAFETY: The helper has no requirements.
    unsafe { bindings::addrinfo_helper_arm64_this_cpu_offset() }
}

/// Reads a word, in one load if it is aligned, or returns `fallback` if that faults.
///
/// # Safety
///
/// The requirements are those of [`super::read_word_nofault`].
#[inline]
pub(crate) unsafe fn read_word_or(address: usize, fallback: usize) -> usize {
    static_assert!(size_of::<exception_table_entry>() == size_of::<[u32; 3]>());
    /// Names the zero register both for the error and for the value, so a fault changes neither.
    const NO_REGISTERS: u16 = (31 << 5) | 31;

    let mut word = fallback;
    // SAFETY: By the safety requirements the load changes nothing, and a fault is one that the
    // entry in the exception table can skip, as for `__get_kernel_nofault()`, in any context. With
    // every bit of its tag set, an address matches memory of any tag, freed memory too.
    unsafe {
        asm!(
            "2: ldr {word}, [{address}]",
            "3:",
            ".pushsection __ex_table, \"a\"",
            ".balign 4",
            ".long 2b - ., 3b - .",
            ".short {handler}, {registers}",
            ".popsection",
            address = in(reg) untagged(address),
            word = inout(reg) word,
            handler = const bindings::ADDRINFO_EX_TYPE_KERNEL_ACCESS,
            registers = const NO_REGISTERS,
            options(nostack, preserves_flags, readonly),
        );
    }
    word
}
