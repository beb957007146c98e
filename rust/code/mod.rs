// SPDX-License-Identifier: GPL-2.0

//! The kernel's code, as a decoder sees it: the text, its indices and the interrupted registers.

pub(crate) mod access;
pub(crate) mod interrupted;
pub(crate) mod text;
pub(crate) mod text_map;
