// SPDX-License-Identifier: GPL-2.0

//! The ways to show an answer or a profile.

pub mod annotation;
mod columns;
pub mod diff;
pub mod folded;
mod grid;
pub mod html;
pub mod json;
mod labels;
pub mod layout;
pub mod plain;
pub mod pprof;
pub mod rows;
pub mod sharing;
mod summary;
pub mod table;
pub mod terminal;
mod tree;

pub use summary::{summary, write_each};
