// SPDX-License-Identifier: GPL-2.0

//! What is particular to x86-64: its address layout, page tables and saved registers.

use super::{
    bindings,
    cpu::PossibleCpu,
    detail::Kind,
    layout::{Layout, Section},
    page_table::Entry,
};
use core::{
    mem::{offset_of, MaybeUninit},
    ops::Range,
    ptr,
};
use kernel::{
    bindings::{page, pt_regs, MAX_ERRNO},
    ffi::c_void,
    page::{PAGE_SHIFT, PAGE_SIZE},
};

const MODULE_AREA: Range<usize> =
    bindings::ADDRINFO_MODULES_START as usize..bindings::ADDRINFO_MODULES_END as usize;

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
    // SAFETY: It is a constant.
    let image = unsafe { bindings::perf_addrinfo_image };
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
            section(image.init_end, image.bss, Kind::Data),
            section(image.bss, image.end, Kind::Bss),
        ],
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

/// How to read the page tables.
pub(super) struct TableFormat {
    /// The lowest bit of an address that selects the entry of the top-level table.
    pub(super) top_shift: u32,
    frame_mask: usize,
}

impl TableFormat {
    const PRESENT: usize = 1 << 0;
    /// In the last level the same bit has another meaning.
    const HUGE: usize = 1 << 7;

    pub(super) fn new() -> Self {
        let bounds = bounds();
        Self {
            top_shift: bounds.pgdir_shift,
            frame_mask: bounds.pte_pfn_mask,
        }
    }

    #[inline]
    pub(super) fn decode(&self, entry: usize, is_last_level: bool) -> Entry {
        let physical = entry & self.frame_mask;
        if entry & Self::PRESENT == 0 {
            Entry::Absent
        } else if is_last_level || entry & Self::HUGE != 0 {
            Entry::Leaf(physical)
        } else {
            Entry::Table(physical)
        }
    }
}

/// The longest instruction has 15 bytes, but two words are quicker to copy.
pub(super) const CODE_BUFFER_SIZE: usize = 16;

/// Whether `address` is in the kernel's text, or where modules and generated code go.
#[inline]
pub(super) fn has_room_for_code(address: usize) -> bool {
    // SAFETY: It is a constant.
    let image = unsafe { &bindings::perf_addrinfo_image };
    (image.text.addr()..image.text_end.addr()).contains(&address) || MODULE_AREA.contains(&address)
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
