// SPDX-License-Identifier: GPL-2.0

//! Keeps what comes from outside, such as the name of a cache, from being anything but text.

use std::fmt::{self, Write as _};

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

/// With commas between the thousands.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// As in `1 wait` and `2,000 waits`.
pub fn counted(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(count),
        if count == 1 { "" } else { "s" }
    )
}

/// As in `a, b and 3 more`, with at most `most` of them named.
pub fn listed(items: &[String], most: usize) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        _ if items.len() > most => format!(
            "{} and {} more",
            items[..most].join(", "),
            items.len() - most
        ),
        [others @ .., last] => format!("{} and {last}", others.join(", ")),
    }
}

/// With three figures, and a unit.
pub fn duration(nanoseconds: u64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "us")];
    match units
        .into_iter()
        .find(|&(unit, _)| nanoseconds as f64 >= unit)
    {
        Some((unit, name)) => {
            let count = nanoseconds as f64 / unit;
            let decimals = 2usize.saturating_sub(count.log10() as usize);
            format!("{count:.decimals$} {name}")
        }
        None => format!("{nanoseconds} ns"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_in_a_name_reaches_the_terminal_raw() {
        let name = addrinfo::text_of(b"\x1b[2J\n\xff\xc2\x9b\xe2\x80\xae caf\xc3\xa9");
        let shown = ForTerminal(name).to_string();
        assert_eq!(shown, r"\u{1b}[2J\n\xff\u{9b}\u{202e} café");
    }
}
