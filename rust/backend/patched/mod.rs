// SPDX-License-Identifier: GPL-2.0

//! The back end for a kernel with `CONFIG_PERF_EVENTS_ADDRINFO`, whose perf core calls the module.
//!
//! C headers: `include/linux/perf_addrinfo.h` and `include/linux/alloc_tag_peek.h`.

mod hook;
mod percpu;
mod slab;
mod units;

use super::{Backend, ModuleVisitor};
use crate::abstractions::{
    bindings,
    cpu::PossibleCpu,
    mm::{
        layout::KernelImage,
        page::Page,
        snapshot::{KfenceObject, Raced},
    },
    perf::Classifier,
};
use core::ops::Range;
use kernel::prelude::*;

#[cfg(CONFIG_MEM_ALLOC_PROFILING)]
use {
    crate::abstractions::{arch::read_barrier, mm::sites::Tag},
    kernel::bindings::{mem_alloc_profiling_key, module},
};

/// A kernel that has the patches.
pub(crate) struct Patched;

// SAFETY: The bounds, the modules and the tags are the kernel's own word.
unsafe impl Backend for Patched {
    type Hook<T: Classifier> = hook::Registration<T>;
    type PercpuMap = percpu::ChunkMap;
    type Slab<'a> = slab::LabelledSlab<'a>;

    #[inline]
    fn image() -> KernelImage {
        // SAFETY: It is a constant.
        let image = unsafe { &bindings::perf_addrinfo_image };
        KernelImage {
            text: image.text.addr()..image.text_end.addr(),
            rodata: image.rodata.addr()..image.rodata_end.addr(),
            data_start: image.data.addr(),
            init: image.init.addr()..image.init_end.addr(),
            bss: image.bss.addr()..image.end.addr(),
            percpu: image.percpu.addr()..image.percpu_end.addr(),
            page_table: image.page_table.addr(),
        }
    }

    #[inline]
    fn slab<'a>(page: &Page<'a>) -> Result<Option<Self::Slab<'a>>, Raced> {
        slab::LabelledSlab::of(page)
    }

    #[inline]
    fn slab_sequence(head: &Page<'_>) -> usize {
        slab::sequence(head)
    }

    unsafe fn for_each_module(visit: ModuleVisitor, data: *mut c_void) {
        // SAFETY: The function calls `visit` under RCU, which the caller says is safe.
        unsafe { bindings::module_for_each_mod(Some(visit), data) };
    }

    fn kfence_object(page: &Page<'_>) -> Result<Option<KfenceObject>, Raced> {
        slab::kfence_object(page)
    }

    fn irq_stack(cpu: PossibleCpu) -> Range<usize> {
        let mut stack = 0..0;
        // SAFETY: The CPU has per-CPU variables, by the invariant of `PossibleCpu`.
        unsafe {
            bindings::addrinfo_helper_irq_stack(cpu.number(), &mut stack.start, &mut stack.end)
        };
        stack
    }

    #[cfg(CONFIG_MEM_ALLOC_PROFILING)]
    fn tag_array(module: *const module) -> Range<usize> {
        let (mut start, mut stop) = (core::ptr::null_mut(), core::ptr::null_mut());
        // SAFETY: The function only compares `module`, and may write to the other two.
        unsafe { bindings::alloc_tag_section(module, &mut start, &mut stop) };
        start.expose_provenance()..stop.addr()
    }

    #[cfg(CONFIG_MEM_ALLOC_PROFILING)]
    #[inline]
    fn folio_tag(head: &Page<'_>) -> Option<Tag> {
        // SAFETY: By the invariant of `Page` the head is online, and this is in a read section.
        let tag = unsafe { bindings::page_peek_alloc_tag(head.as_ptr()) };
        Some(Tag(tag.addr()))
    }

    #[cfg(CONFIG_MEM_ALLOC_PROFILING)]
    #[inline]
    fn tags_are_current() -> bool {
        // SAFETY: Both are statics that change by single stores.
        unsafe {
            read_barrier();
            let count = (&raw const mem_alloc_profiling_key.key.enabled.counter).read_volatile();
            read_barrier();
            count != 0 && !(&raw const bindings::alloc_tags_stale).read_volatile()
        }
    }
}
