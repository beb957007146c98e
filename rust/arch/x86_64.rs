// SPDX-License-Identifier: GPL-2.0

//! What is particular to x86-64: its address layout, page tables and saved registers, and the few
//! instructions that would cost the sample path a call if they came from C.

use super::{
    bindings,
    cpu::PossibleCpu,
    detail::Kind,
    image,
    layout::{Layout, Section},
    page_walk::{Entry, Format},
};
use core::{
    arch::asm,
    mem::{offset_of, MaybeUninit},
    ops::Range,
    ptr,
};
use kernel::{
    bindings::{exception_table_entry, page, pt_regs, task_struct, MAX_ERRNO},
    ffi::c_void,
    page::{PAGE_SHIFT, PAGE_SIZE},
    static_assert,
};

pub(super) const MODULE_AREA: Range<usize> =
    bindings::ADDRINFO_MODULES_START as usize..bindings::ADDRINFO_MODULES_END as usize;

pub(super) const FIXED_INSTRUCTION_SIZE: Option<usize> = None;

fn bounds() -> bindings::addrinfo_x86_layout {
    let mut bounds = MaybeUninit::uninit();
    // SAFETY: The helper writes every field.
    unsafe {
        bindings::addrinfo_helper_x86_layout(bounds.as_mut_ptr());
        bounds.assume_init()
    }
}

/// The layout of the running kernel, which KASLR and the number of paging levels decide at boot.
pub(crate) fn layout() -> Layout {
    let bounds = bounds();
    let image = image::bounds();
    let section = |start: *const c_void, end: *const c_void, kind| Section {
        range: start.addr()..end.addr(),
        kind,
    };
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
            section(image.text, image.text_end, Kind::Code),
            section(image.rodata, image.rodata_end, Kind::Rodata),
            section(image.data, image.init, Kind::Data),
            section(image.init_end, image.end, Kind::Data),
        ],
        bss_start: image.bss.addr(),
        modules: MODULE_AREA,
        vmalloc: bounds.vmalloc_start..bounds.vmalloc_last.saturating_add(1),
        percpu_symbols: image.percpu.addr()..image.percpu_end.addr(),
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

/// The address of physical address 0 in the linear map, and that of the descriptor of frame 0.
///
/// KASLR moves both by whole GiB.
pub(super) fn memory_origins() -> (usize, usize) {
    let bounds = bounds();
    (bounds.page_offset, bounds.vmemmap_start)
}

/// No memory is mapped from here on.
#[inline]
pub(super) fn end_of_memory() -> usize {
    // SAFETY: It is a static that changes, when memory is added, by a single store.
    unsafe { (&raw const bindings::high_memory).read_volatile() }.addr()
}

/// The same address: those of the kernel have no tags.
#[inline(always)]
pub(crate) fn untagged(address: usize) -> usize {
    address
}

/// The entry area and the IRQ stack of a CPU. The second is empty until the CPU first comes up.
pub(super) fn cpu_areas(cpu: PossibleCpu) -> [Range<usize>; 2] {
    [
        bindings::addrinfo_helper_x86_entry_area,
        bindings::addrinfo_helper_x86_irq_stack,
    ]
    .map(|find| {
        let mut area = 0..0;
        // SAFETY: The CPU has per-CPU variables, by the invariant of `PossibleCpu`.
        unsafe { find(cpu.number(), &mut area.start, &mut area.end) };
        area
    })
}

/// The physical address of the top-level page table that this CPU is using, for any address.
#[inline]
pub(super) fn active_table(_address: usize) -> Option<usize> {
    // SAFETY: The helper has no requirements.
    Some(unsafe { bindings::addrinfo_helper_x86_active_table() })
}

/// How to read the page tables.
pub(super) struct TableFormat {
    top_shift: u32,
    frame_mask: usize,
}

pub(super) fn table_format() -> TableFormat {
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
    fn decode(&self, entry: usize, is_last_level: bool) -> Entry {
        const PRESENT: usize = 1 << 0;
        /// In the last level the same bit has another meaning.
        const HUGE: usize = 1 << 7;

        let physical = entry & self.frame_mask;
        if entry & PRESENT == 0 {
            Entry::Absent
        } else if is_last_level || entry & HUGE != 0 {
            Entry::Leaf(physical)
        } else {
            Entry::Table(physical)
        }
    }

    /// Nothing else is mapped in the module area.
    #[inline]
    fn is_for_code(&self, _leaf: usize) -> bool {
        true
    }
}

#[inline]
pub(super) fn is_kernel_mode(registers: &pt_regs) -> bool {
    const PRIVILEGE_LEVEL: u16 = 3;
    // SAFETY: Every member of the union starts with the selector, and any value is valid.
    unsafe { registers.__bindgen_anon_1.cs & PRIVILEGE_LEVEL == 0 }
}

#[inline]
pub(super) fn instruction_pointer(registers: &pt_regs) -> u64 {
    registers.ip as u64
}

#[inline]
pub(super) fn flags(registers: &pt_regs) -> u64 {
    registers.flags as u64
}

/// Only the low four bits of `number` count.
#[inline]
pub(super) fn general_register(registers: &pt_regs, number: u8) -> u64 {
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

/// `smp_rmb()`. These CPUs keep loads in order, so only the compiler has to be told.
#[inline(always)]
pub(super) fn read_barrier() {
    // SAFETY: It has no instructions.
    unsafe { asm!("", options(nostack, preserves_flags)) };
}

/// `current`.
#[inline(always)]
pub(super) fn current_task() -> *const task_struct {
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

/// `this_cpu_off`, which turns a per-CPU pointer into the address of this CPU's copy.
#[inline(always)]
pub(super) fn this_cpu_offset() -> usize {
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

/// Reads RAM that may have been freed or unmapped, in one load if the address is aligned.
///
/// It may be garbage: validate it.
#[inline(always)]
pub(super) fn read_word_nofault(address: usize) -> Option<usize> {
    static_assert!(size_of::<exception_table_entry>() == size_of::<[u32; 3]>());
    // A fault in the user half or in the vsyscall page is not one that the table below can fix.
    if address as isize > bindings::ADDRINFO_LAST_KERNEL_WORD {
        return None;
    }

    let (word, is_read): (usize, u32);
    // SAFETY: It only loads, and the entry in the exception table takes a fault past the `mov` that
    // reports success. `load_unaligned_zeropad()` relies on the same, in any context.
    unsafe {
        asm!(
            "2: mov ({address}), {word}",
            "mov $1, {is_read:e}",
            "3:",
            ".pushsection __ex_table, \"a\"",
            ".balign 4",
            ".long 2b - ., 3b - ., {handler}",
            ".popsection",
            address = in(reg) address,
            word = lateout(reg) word,
            is_read = inout(reg) 0 => is_read,
            handler = const bindings::ADDRINFO_EX_TYPE_DEFAULT,
            options(att_syntax, nostack, preserves_flags, readonly),
        );
    }
    (is_read != 0).then_some(word)
}
