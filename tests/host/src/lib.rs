// SPDX-License-Identifier: GPL-2.0

//! Mounts the module's own sources where they expect each other, and tests them.

#![cfg(test)]
#![forbid(unsafe_code)]

mod abstractions;
#[path = "../../../src/classify/mod.rs"]
mod classify;
#[path = "../../../src/machine.rs"]
mod machine;
#[path = "../../../src/locks/table.rs"]
mod wait_table;

mod arm64_tests;
mod classify_tests;
mod describe_tests;
mod fake_machine;
mod percpu_tests;
mod protocol_tests;
mod wait_table_tests;
mod weak_memory_tests;
mod wire;
