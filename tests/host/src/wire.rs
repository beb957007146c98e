// SPDX-License-Identifier: GPL-2.0

//! The numbers of the types and flags, as `docs/reference.md` gives them.

pub(crate) const INVALID: u32 = 0;
pub(crate) const USER: u32 = 1;
pub(crate) const KERNEL: u32 = 2;
pub(crate) const LINEAR: u32 = 3;
pub(crate) const TEXT: u32 = 4;
pub(crate) const VMALLOC: u32 = 5;
pub(crate) const OWN_STACK: u32 = 6;
pub(crate) const MODULE: u32 = 7;
pub(crate) const SLAB: u32 = 8;

pub(crate) const RACED: u32 = 1;
pub(crate) const TRUNCATED: u32 = 2;
pub(crate) const MERGED: u32 = 4;
