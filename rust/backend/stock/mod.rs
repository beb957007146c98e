// SPDX-License-Identifier: GPL-2.0

//! The back end for a kernel without the patches, which uses only what that exports.
//!
//! It sets no kprobe, looks up no symbol by name, and touches no perf event but its own.

mod check;
mod client;
mod counter;
mod hook;
mod image;
mod page_frees;
mod peek;
mod percpu;
mod request;
mod slab;

/// Offsets and sizes from the kernel's BTF, as `read_btf.c` prints them.
#[allow(dead_code, reason = "rustc 1.85 overlooks a use in an assertion")]
mod layouts {
    include!(env!("PERF_ADDRINFO_LAYOUTS"));
}

use super::{Backend, ModuleVisitor};
use crate::abstractions::{
    bindings,
    mm::{layout::KernelImage, page::Page, snapshot::Raced},
    perf::Classifier,
};
use kernel::prelude::*;

/// A kernel that lacks the patches, or has their option off.
pub(crate) struct Stock;

// SAFETY: `image::find` accepts only bounds that have known symbols in them, and the helper walks
// the kernel's own list of modules. There are no tags.
unsafe impl Backend for Stock {
    type Hook<T: Classifier> = hook::CounterHook<T>;
    type PercpuMap = percpu::StaticUnits;
    type Slab<'a> = slab::CopiedSlab;

    #[inline]
    fn image() -> KernelImage {
        image::bounds()
    }

    #[inline]
    fn slab(page: &Page<'_>) -> Result<Option<slab::CopiedSlab>, Raced> {
        slab::CopiedSlab::of(page)
    }

    #[inline]
    fn slab_sequence(head: &Page<'_>) -> usize {
        page_frees::count(head.as_ptr())
    }

    unsafe fn for_each_module(visit: ModuleVisitor, data: *mut c_void) {
        // SAFETY: The helper calls `visit` under RCU, which the caller says is safe.
        unsafe { bindings::addrinfo_helper_walk_modules(Some(visit), data) };
    }
}
