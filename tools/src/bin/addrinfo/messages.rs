// SPDX-License-Identifier: GPL-2.0

//! Writes to standard error what the command and the library have to say.

use crate::text::ForTerminal;
use std::{
    fmt,
    io::{self, Write},
    sync::{Mutex, MutexGuard, PoisonError},
};

/// `Some` while the screen is in use.
static HELD: Mutex<Option<Vec<String>>> = Mutex::new(None);

fn held() -> MutexGuard<'static, Option<Vec<String>>> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes a line to standard error. If that is closed, the answers still go out.
pub fn complain(message: impl fmt::Display) {
    let line = format!("addrinfo: {}\n", ForTerminal(message));
    match &mut *held() {
        Some(held) => held.push(line),
        None => _ = io::stderr().write_all(line.as_bytes()),
    }
}

/// Keeps complaints off the screen until it is dropped.
pub struct HeldComplaints(());

impl HeldComplaints {
    pub fn new() -> Self {
        *held() = Some(Vec::new());
        Self(())
    }

    pub fn latest(&self) -> Option<String> {
        held().as_ref()?.last().cloned()
    }
}

impl Drop for HeldComplaints {
    fn drop(&mut self) {
        let held = held().take();
        let _ = io::stderr().write_all(held.unwrap_or_default().concat().as_bytes());
    }
}

/// Shows what the library logs: why its answers are poorer than they could be.
pub struct Notes;

impl log::Log for Notes {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target().starts_with("addrinfo")
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            complain(format_args!("note: {}", record.args()));
        }
    }

    fn flush(&self) {}
}
