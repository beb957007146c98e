// SPDX-License-Identifier: GPL-2.0

//! Reads addresses as people paste them.

mod question;
mod words;

pub use question::{Question, Start};
pub use words::{Item, Words};
