// SPDX-License-Identifier: GPL-2.0

//! Views of memory that take neither a lock nor a reference.
//!
//! An address is narrowed to a page, and that to a folio or a slab. Each view borrows from an RCU
//! read-side critical section, and gives out copies of what was true a moment ago.

mod check;
pub(crate) mod folio;
pub(crate) mod layout;
pub(crate) mod memory_map;
mod online;
pub(crate) mod page;
pub(crate) mod page_table;
pub(crate) mod page_walk;
pub(crate) mod sites;
pub(crate) mod slab;
pub(crate) mod snapshot;
pub(crate) mod stack;
