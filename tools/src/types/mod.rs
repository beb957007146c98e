// SPDX-License-Identifier: GPL-2.0

//! The kernel's C types, and which of them an object has.

mod assertion;
mod btf;
mod choice;
mod field;
mod known;
mod shape;
mod sites;

pub use assertion::{bare_name, Assertion};
pub use btf::{ModuleBtf, Types};
pub use choice::{Choice, Chooser};
pub use field::Placement;
#[cfg(test)]
pub use shape::build;
pub use shape::{CType, Member, Shape};
pub use sites::Sites;
