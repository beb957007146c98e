// SPDX-License-Identifier: GPL-2.0

//! Safe abstractions over the kernel, written as if for the `kernel` crate.
//!
//! All of the module's `unsafe` is here. `access`, `detail`, `layout`, `page_walk`, `record`,
//! `snapshot`, `percpu::units` and `slab::protocol` need only `core`, so that the host tests can
//! use them. For a kernel without the patches, `stock/` replaces what needs them.

pub(crate) mod access;
#[cfg_attr(CONFIG_ARM64, path = "arch/arm64.rs")]
#[cfg_attr(CONFIG_X86_64, path = "arch/x86_64.rs")]
pub(crate) mod arch;
mod bindings;
mod cpu;
pub(crate) mod cpu_areas;
pub(crate) mod detail;
pub(crate) mod device;
pub(crate) mod folio;
#[cfg_attr(stock, path = "stock/hook.rs")]
pub(crate) mod hook;
#[cfg_attr(stock, path = "stock/image.rs")]
mod image;
pub(crate) mod interrupted;
pub(crate) mod layout;
pub(crate) mod memory_map;
pub(crate) mod modules;
mod notifier;
mod online;
pub(crate) mod page;
pub(crate) mod page_table;
mod page_walk;
#[cfg_attr(stock, path = "stock/percpu.rs")]
pub(crate) mod percpu;
pub(crate) mod perf;
mod range_map;
pub(crate) mod rcu;
pub(crate) mod record;
pub(crate) mod sites;
#[cfg_attr(stock, path = "stock/slab.rs")]
pub(crate) mod slab;
pub(crate) mod snapshot;
pub(crate) mod stack;
#[cfg(stock)]
pub(crate) mod stock;
pub(crate) mod text;
pub(crate) mod trace;
pub(crate) mod uapi;
