// SPDX-License-Identifier: GPL-2.0

//! Mounts the module's own sources where they expect each other, and tests them.

#![cfg(test)]
#![forbid(unsafe_code)]

mod abstractions;
#[path = "../../../src/classify.rs"]
mod classify;

mod classify_tests;
mod fake_machine;
mod protocol_tests;
