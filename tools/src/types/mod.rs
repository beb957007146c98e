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
pub use btf::Types;
pub use field::Placement;
pub use shape::{CType, Member, Shape};

#[cfg(test)]
use shape::build;
pub(crate) use {
    btf::ModuleBtf,
    choice::{Choice, Chooser},
    sites::Sites,
};
