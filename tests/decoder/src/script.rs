// SPDX-License-Identifier: GPL-2.0

//! Reads the output of `perf script -F cpu,addr,addrinfo,iregs`.

use crate::abstractions::access::{Access, Direction};

/// Such as `[001] ff110000034c1008 slab:dentry [decoded,read] ... AX:0x1 ...`.
pub(crate) struct Line<'a> {
    pub(crate) cpu: u64,
    /// What the module decoded.
    pub(crate) access: Option<Access>,
    words: Vec<&'a str>,
}

impl<'a> Line<'a> {
    pub(crate) fn parse(line: &'a str) -> Option<Self> {
        let words: Vec<_> = line.split_whitespace().collect();
        let cpu = words.first()?.trim_matches(['[', ']']).parse().ok()?;
        let address = hex(words.get(1)?)?;
        let direction = match words.get(3).and_then(|flags| flags.split_once("decoded")) {
            None => None,
            Some((_, ",read]")) => Some(Direction::Read),
            Some((_, ",write]")) => Some(Direction::Write),
            Some((_, ",read,write]")) => Some(Direction::ReadWrite),
            Some(_) => return None,
        };
        let access = direction.map(|direction| Access { address, direction });
        Some(Self { cpu, access, words })
    }

    pub(crate) fn register(&self, name: &str) -> Option<u64> {
        let value = |word: &&str| hex(word.strip_prefix(name)?.strip_prefix(':')?);
        self.words.iter().find_map(value)
    }
}

pub(crate) fn hex(word: &str) -> Option<u64> {
    u64::from_str_radix(word.trim_start_matches("0x"), 16).ok()
}
