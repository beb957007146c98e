// SPDX-License-Identifier: GPL-2.0

//! Keeps what comes from outside, such as the name of a cache, from being anything but text.

use std::{
    fmt::{self, Write as _},
    io::{self, Write as _},
};

/// A name as a string, with `\xNN` for each byte that is not UTF-8.
pub fn from_bytes(bytes: &[u8]) -> String {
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
    let _ = writeln!(io::stderr(), "addrinfo: {}", ForTerminal(message));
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
