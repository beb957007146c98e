// SPDX-License-Identifier: GPL-2.0

//! The means by which tables are kept up to date, and read from any context.

pub(super) mod notifier;
pub(super) mod range_map;
pub(crate) mod rcu;
pub(crate) mod try_cell;
