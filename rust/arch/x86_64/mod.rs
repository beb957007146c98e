// SPDX-License-Identifier: GPL-2.0

//! What is particular to x86-64: its address layout, page tables and saved registers, and the few
//! instructions that would cost the sample path a call if they came from C.

use crate::abstractions::{
    abi::kinds::Kind,
    bindings,
    cpu::PossibleCpu,
    mm::{
        layout::{KernelImage, Layout, Section},
        page_walk::Format,
    },
};
use core::{
    arch::asm,
    mem::{offset_of, MaybeUninit},
    ops::Range,
    ptr,
};
use kernel::{
    bindings::{exception_table_entry, page, pt_regs, task_struct, MAX_ERRNO},
    page::{PAGE_SHIFT, PAGE_SIZE},
    static_assert,
};

pub(crate) const MODULE_AREA: Range<usize> =
    bindings::ADDRINFO_MODULES_START as usize..bindings::ADDRINFO_MODULES_END as usize;

/// The physical address below which the linear map has devices. The kernel allocates nothing there.
pub(crate) const LEGACY_DEVICES_END: usize = 1 << 20;

pub(crate) const FIXED_INSTRUCTION_SIZE: Option<usize> = None;

fn bounds() -> bindings::addrinfo_x86_layout {
    let mut bounds = MaybeUninit::uninit();
    // SAFETY: The helper writes every field.
    unsafe {
        bindings::addrinfo_helper_x86_layout(bounds.as_mut_ptr());
        bounds.assume_init()
    }
}

/// Returns the layout of the running kernel, which KASLR and the number of paging levels decide at
/// boot.
pub(crate) fn layout(image: KernelImage) -> Layout {
    let bounds = bounds();
    let section = |range, kind| Section { range, kind };
    let half_size = 1usize.wrapping_shl(bounds.virtual_mask_shift);

    // KASLR moves the linear map, the vmalloc area and the descriptors, but keeps their order.
    let linear = bounds.page_offset..bounds.vmalloc_start;
    let vmemmap_size = (linear.len() >> PAGE_SHIFT).saturating_mul(size_of::<page>());
    let vmemmap_end = bounds.vmemmap_start.saturating_add(vmemmap_size);

    Layout {
        user: PAGE_SIZE..half_size,
        kernel: half_size.wrapping_neg()..(MAX_ERRNO as usize).wrapping_neg(),
        linear,
        image: [
            section(image.text, Kind::Code),
            section(image.rodata, Kind::Rodata),
            section(image.data_start..image.init.start, Kind::Data),
            section(image.init.end..image.bss.end, Kind::Data),
        ],
        bss_start: image.bss.start,
        modules: MODULE_AREA,
        vmalloc: bounds.vmalloc_start..bounds.vmalloc_last.saturating_add(1),
        percpu_symbols: image.percpu,
        vmemmap: bounds.vmemmap_start..vmemmap_end.min(bounds.entry_start),
        descriptor_size: size_of::<page>(),
        entry_areas: bounds.entry_start..bounds.entry_end,
        exception_stacks: bounds
            .exception_stacks
            .map(|start| start..start.saturating_add(bounds.exception_stack_size)),
        fixmap: bounds.fixmap_start..bounds.fixmap_end,
        kasan_shadow: bounds.kasan_start..bounds.kasan_end,
    }
}

/// Returns the address of physical address 0 in the linear map, and that of the descriptor of frame
/// 0.
///
/// KASLR moves both by whole GiB.
pub(crate) fn memory_origins() -> (usize, usize) {
    let bounds = bounds();
    (bounds.page_offset, bounds.vmemmap_start)
}

/// Returns the address from which on no memory is mapped.
#[inline]
pub(crate) fn end_of_memory() -> usize {
    // SAFETY: It is a static that changes, when memory is added, by a single store.
    unsafe { (&raw const bindings::high_memory).read_volatile() }.addr()
}

/// Returns the address unchanged, since those of the kernel have no tags.
#[inline]
pub(crate) fn untagged(address: usize) -> usize {
    address
}

/// Returns the entry area of a CPU.
pub(crate) fn entry_area(cpu: PossibleCpu) -> Range<usize> {
    let mut area = 0..0;
    // SAFETY: The CPU has per-CPU variables, by the invariant of `PossibleCpu`.
    unsafe {
        bindings::addrinfo_helper_x86_entry_area(cpu.number(), &mut area.start, &mut area.end)
    };
    area
}

/// Returns the physical address of the top-level page table that this CPU is using, for any
/// address.
#[inline]
pub(crate) fn active_table(_address: usize) -> Option<usize> {
    // SAFETY: The helper has no requirements.
    Some(unsafe { bindings::addrinfo_helper_x86_active_table() })
}

const PRESENT: usize = 1 << 0;
/// The bit that marks a huge page. In the last level of the tables it has another meaning.
const HUGE: usize = 1 << 7;

/// How to read the page tables.
pub(crate) struct TableFormat {
    top_shift: u32,
    frame_mask: usize,
}

pub(crate) fn table_format() -> TableFormat {
    let bounds = bounds();
    TableFormat {
        top_shift: bounds.pgdir_shift,
        frame_mask: bounds.pte_pfn_mask,
    }
}

impl Format for TableFormat {
    const PAGE_SHIFT: u32 = PAGE_SHIFT as u32;

    #[inline]
    fn top_shift(&self) -> u32 {
        self.top_shift
    }

    #[inline]
    fn indices(&self, address: usize) -> usize {
        address
    }

    #[inline]
    fn is_table(&self, entry: usize) -> bool {
        entry & (PRESENT | HUGE) == PRESENT
    }

    #[inline]
    fn is_leaf(&self, entry: usize, _is_last_level: bool) -> bool {
        entry & PRESENT != 0
    }

    #[inline]
    fn physical(&self, entry: usize) -> usize {
        entry & self.frame_mask
    }

    /// Says yes, since nothing else is mapped in the module area.
    #[inline]
    fn is_for_code(&self, _leaf: usize) -> bool {
        true
    }
}

#[inline]
pub(crate) fn is_kernel_mode(registers: &pt_regs) -> bool {
    const PRIVILEGE_LEVEL: u16 = 3;
    // SAFETY: Every member of the union starts with the selector, and any value is valid.
    unsafe { registers.__bindgen_anon_1.cs & PRIVILEGE_LEVEL == 0 }
}

#[inline]
pub(crate) fn instruction_pointer(registers: &pt_regs) -> u64 {
    registers.ip as u64
}

#[inline]
pub(crate) fn flags(registers: &pt_regs) -> u64 {
    registers.flags as u64
}

/// Returns a saved register. Only the low four bits of `number` count.
#[inline]
pub(crate) fn general_register(registers: &pt_regs, number: u8) -> u64 {
    macro_rules! offsets {
        ($($name:ident)*) => { [$(offset_of!(pt_regs, $name) as u8),*] };
    }
    static OFFSETS: [u8; 16] = offsets!(ax cx dx bx sp bp si di r8 r9 r10 r11 r12 r13 r14 r15);

    let offset = OFFSETS
        .get(usize::from(number & 15))
        .map_or(0, |&offset| offset.into());
    // SAFETY: Each offset is that of a 64-bit field of `registers`, as is 0.
    unsafe {
        ptr::from_ref(registers)
            .byte_add(offset)
            .cast::<u64>()
            .read()
    }
}

/// Orders earlier loads before later ones, as `smp_rmb()` does.
///
/// These CPUs keep loads in order, so only the compiler has to be told.
#[inline]
pub(crate) fn read_barrier() {
    // SAFETY: It has no instructions.
    unsafe { asm!("", options(nostack, preserves_flags)) };
}

/// Returns the current task.
#[inline]
pub(crate) fn current_task() -> *const task_struct {
    #[cfg(not(CONFIG_SMP))]
    return kernel::task::Task::current_raw();

    #[cfg(CONFIG_SMP)]
    {
        let task;
        // SAFETY: In the kernel, GS leads to this CPU's copy of a per-CPU variable.
        unsafe {
            asm!("mov %gs:current_task(%rip), {}",
                out(reg) task, options(att_syntax, nostack, preserves_flags, pure, readonly));
        }
        task
    }
}

/// Returns `this_cpu_off`, which turns a per-CPU pointer into the address of this CPU's copy.
#[inline]
pub(crate) fn this_cpu_offset() -> usize {
    #[cfg(not(CONFIG_SMP))]
    return 0;

    #[cfg(CONFIG_SMP)]
    {
        let offset;
        // SAFETY: In the kernel, GS leads to this CPU's copy of a per-CPU variable.
        unsafe {
            asm!("mov %gs:this_cpu_off(%rip), {}",
                out(reg) offset, options(att_syntax, nostack, preserves_flags, readonly));
        }
        offset
    }
}

/// Reads a word, in one load if it is aligned, or returns `fallback` if that faults.
///
/// # Safety
///
/// The requirements are those of [`super::read_word_nofault`].
#[inline]
pub(crate) unsafe fn read_word_or(address: usize, fallback: usize) -> usize {
    static_assert!(size_of::<exception_table_entry>() == size_of::<[u32; 3]>());

    let mut word = fallback;
    // SAFETY: By the safety requirements the load changes nothing, and a fault is one that the
    // entry in the exception table can skip. `load_unaligned_zeropad()` relies on the same, in any
    // context.
    unsafe {
        asm!(
            "2: mov ({address}), {word}",
            "3:",
            ".pushsection __ex_table, \"a\"",
            ".balign 4",
            ".long 2b - ., 3b - ., {handler}",
            ".popsection",
            address = in(reg) address,
            word = inout(reg) word,
            handler = const bindings::ADDRINFO_EX_TYPE_DEFAULT,
            options(att_syntax, nostack, preserves_flags, readonly),
        );
    }
    word
}
