// SPDX-License-Identifier: GPL-2.0

//! The ways to show an answer or a profile.

mod columns;
pub mod diff;
pub mod folded;
mod grid;
pub mod html;
pub mod json;
pub mod layout;
pub mod plain;
pub mod pprof;
pub mod rows;
pub mod sharing;
mod summary;
pub mod table;
pub mod terminal;

pub use summary::{summary, write_each};
