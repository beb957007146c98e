// SPDX-License-Identifier: GPL-2.0

//! What the kernel gives to user space: the records of an address, and the samples that carry them.

#[macro_use]
mod macros;
mod kinds;

pub use kinds::{Flags, Kind, Type};
