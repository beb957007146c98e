// SPDX-License-Identifier: GPL-2.0

//! The C declarations that `kernel::bindings` lacks, as bindgen reads them from `bindings.h`.

#![allow(
    clippy::all,
    clippy::undocumented_unsafe_blocks,
    dead_code,
    improper_ctypes,
    non_camel_case_types,
    non_snake_case,
    non_upper_case_globals,
    unreachable_pub,
    unused_imports
)]

use kernel::{
    bindings::{
        __s16, __s32, __u16, __u32, __u64, atomic_long_t, bool_, codetag, codetag_ref, hlist_node,
        kmem_cache, ktime_t, module, notifier_block, page, pt_regs, resource, s16, tracepoint,
        u16_, u32_, u64_,
    },
    ffi,
};

include!(env!("PERF_ADDRINFO_BINDINGS"));
