// SPDX-License-Identifier: GPL-2.0

//! Safe abstractions over the kernel, written as if for the `kernel` crate.
//!
//! All of the module's `unsafe` is here. `layout`, `record` and `slab::protocol` need only `core`,
//! so that the host tests can use them.

#[cfg_attr(CONFIG_X86_64, path = "arch/x86_64.rs")]
pub(crate) mod arch;
mod bindings;
mod folio;
pub(crate) mod layout;
pub(crate) mod modules;
mod notifier;
pub(crate) mod page;
pub(crate) mod perf;
pub(crate) mod rcu;
pub(crate) mod record;
pub(crate) mod slab;
pub(crate) mod stack;
