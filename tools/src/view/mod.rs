// SPDX-License-Identifier: GPL-2.0

//! The ways to print an answer.

pub mod json;
pub mod plain;
