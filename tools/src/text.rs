// SPDX-License-Identifier: GPL-2.0

//! Keeps what comes from outside, such as the name of a cache, from being anything but text.

use std::{
    fmt::{self, Write as _},
    io::{self, Write as _},
    sync::{Mutex, PoisonError},
};

/// `Some` while the screen is in use.
static HELD: Mutex<Option<Vec<String>>> = Mutex::new(None);

/// A name as a string, with `\xNN` for each byte that is not UTF-8.
pub fn from_bytes(bytes: &[u8]) -> String {
    if let Ok(valid) = std::str::from_utf8(bytes) {
        return valid.into();
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

/// Shows a value with escapes for the characters that a terminal would obey or hide.
pub struct ForTerminal<T>(pub T);

impl<T: fmt::Display> fmt::Display for ForTerminal<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|c| match c {
            ' '..='~' => f.write_char(c),
            _ => c.escape_debug().fmt(f),
        })
    }
}

/// Writes a line to standard error. If that is closed, the answers still go out.
pub fn complain(message: impl fmt::Display) {
    let line = format!("addrinfo: {}\n", ForTerminal(message));
    match &mut *HELD.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(held) => held.push(line),
        None => _ = io::stderr().write_all(line.as_bytes()),
    }
}

/// Keeps complaints off the screen until it is dropped.
pub struct HeldComplaints(());

impl HeldComplaints {
    pub fn new() -> Self {
        *HELD.lock().unwrap_or_else(PoisonError::into_inner) = Some(Vec::new());
        Self(())
    }

    pub fn latest(&self) -> Option<String> {
        HELD.lock()
            .unwrap_or_else(PoisonError::into_inner)
            .as_ref()?
            .last()
            .cloned()
    }
}

impl Drop for HeldComplaints {
    fn drop(&mut self) {
        let held = HELD.lock().unwrap_or_else(PoisonError::into_inner).take();
        let _ = io::stderr().write_all(held.unwrap_or_default().concat().as_bytes());
    }
}

/// With commas between the thousands.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_a_name_reaches_the_terminal_raw() {
        let name = from_bytes(b"\x1b[2J\n\xff\xc2\x9b\xe2\x80\xae caf\xc3\xa9");
        let shown = ForTerminal(name).to_string();
        assert_eq!(shown, r"\u{1b}[2J\n\xff\u{9b}\u{202e} café");
    }
}
