// SPDX-License-Identifier: GPL-2.0

//! Splits input into words as it arrives, in bounded memory however long a line is.

use addrinfo::{source::lookup::Question, text_of};
use std::{fmt, mem};

/// Twice what the kernel allows a symbol.
const LONGEST_WORD: usize = 1024;
const SHOWN_OF_LONG_WORD: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    Argument(usize),
    Line(usize),
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Argument(number) => write!(f, "argument {number}"),
            Self::Line(number) => write!(f, "line {number}"),
        }
    }
}

/// A word, and what it asks or why that is not clear.
pub struct Item {
    pub position: Position,
    pub word: String,
    pub question: Result<Question, &'static str>,
}

pub struct Words {
    position: Position,
    partial: Vec<u8>,
    items: Vec<Item>,
    /// Whether the next word may still be the `[module]` of the last item.
    is_last_open: bool,
    after_return: bool,
}

impl Words {
    pub fn new() -> Self {
        Self {
            position: Position::Line(1),
            partial: Vec::new(),
            items: Vec::new(),
            is_last_open: false,
            after_return: false,
        }
    }

    pub fn add_argument(&mut self, number: usize, bytes: &[u8]) {
        self.position = Position::Argument(number);
        self.add(bytes);
        self.end_word();
    }

    pub fn add(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match byte {
                b'\n' if self.after_return => {}
                b'\n' | b'\r' => self.end_line(),
                b' ' | b'\t' | b',' | b';' => self.end_word(),
                _ if self.partial.len() > LONGEST_WORD => {}
                _ => self.partial.push(byte),
            }
            self.after_return = byte == b'\r';
        }
    }

    pub fn end_line(&mut self) {
        self.end_word();
        self.is_last_open = false;
        if let Position::Line(number) = &mut self.position {
            *number += 1;
        }
    }

    /// Takes the items that no later input can change.
    pub fn take(&mut self) -> Vec<Item> {
        let open = self
            .items
            .split_off(self.items.len() - usize::from(self.is_last_open));
        mem::replace(&mut self.items, open)
    }

    fn end_word(&mut self) {
        if self.partial.len() > LONGEST_WORD {
            let start = text_of(&self.partial[..SHOWN_OF_LONG_WORD]);
            self.push(start + "...", Err("is longer than 1024 bytes"));
        } else {
            // A web page has other spaces, and joined files have a BOM in the middle.
            let text = text_of(&self.partial);
            let words = text.split(|c: char| c.is_whitespace() || c == '\u{feff}');
            words
                .filter(|word| !word.is_empty())
                .for_each(|word| self.add_word(word));
        }
        self.partial.clear();
    }

    fn add_word(&mut self, word: &str) {
        if let Some(last) = self.items.last_mut().filter(|_| self.is_last_open) {
            if last.question.as_mut().is_ok_and(|one| one.qualify(word)) {
                last.word += &format!(" {word}");
                return;
            }
        }
        self.push(word.to_owned(), Question::parse(word));
    }

    fn push(&mut self, word: String, question: Result<Question, &'static str>) {
        self.items.push(Item {
            position: self.position,
            word,
            question,
        });
        self.is_last_open = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(input: &[u8], chunk_size: usize) -> Vec<String> {
        let mut words = Words::new();
        let mut items = Vec::new();
        for chunk in input.chunks(chunk_size) {
            words.add(chunk);
            items.extend(words.take());
        }
        words.end_line();
        items.extend(words.take());
        items
            .iter()
            .map(|item| format!("{}: {}", item.position, item.word))
            .collect()
    }

    #[test]
    fn words_and_lines_do_not_depend_on_how_the_input_arrives() {
        let input = "\u{feff}1, 2;3\r\n\r\n\tprobe+0x1/0x2 [xfs]\n[xfs]\r4\u{a0}5";
        let expected = [
            "line 1: 1",
            "line 1: 2",
            "line 1: 3",
            "line 3: probe+0x1/0x2 [xfs]",
            "line 4: [xfs]",
            "line 5: 4",
            "line 5: 5",
        ];
        for chunk_size in 1..=input.len() {
            assert_eq!(split(input.as_bytes(), chunk_size), expected);
        }
    }

    #[test]
    fn a_huge_word_is_one_short_error() {
        let input = "z".repeat(1 << 20) + " 1";
        let shown = format!("line 1: {}...", "z".repeat(32));
        assert_eq!(split(input.as_bytes(), 4096), [&shown, "line 1: 1"]);
    }
}
