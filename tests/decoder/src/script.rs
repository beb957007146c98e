// SPDX-License-Identifier: GPL-2.0

//! Reads the output of `perf script -F cpu,addr,addrinfo,iregs`.

use crate::abstractions::code::access::{Access, Credit, Direction};

/// Such as `[001] ff110000034c1008 slab:dentry [decoded,read,credited] insn=-4 width=8 AX:0x1 ...`.
pub(crate) struct Line<'a> {
    pub(crate) cpu: u64,
    /// What the module credited, with its instruction as a distance from the sample's.
    credit: Credit,
    words: Vec<&'a str>,
}

impl<'a> Line<'a> {
    pub(crate) fn parse(line: &'a str) -> Option<Self> {
        let words: Vec<_> = line.split_whitespace().collect();
        let cpu = words.first()?.trim_matches(['[', ']']).parse().ok()?;
        let flags = words.get(3).and_then(|word| word.strip_prefix('['));
        let flags: Vec<_> = flags.unwrap_or("").split([',', ']']).collect();
        let has = |flag| flags.contains(&flag);
        let value = |key| words.iter().find_map(|word| word.strip_prefix(key));

        let credit = if has("credited") {
            let access = Access {
                address: hex(words.get(1)?)?,
                direction: match (has("read"), has("write")) {
                    (true, true) => Direction::ReadWrite,
                    (true, false) => Direction::Read,
                    (false, true) => Direction::Write,
                    (false, false) => return None,
                },
                width: value("width=")?.parse().ok()?,
            };
            let distance = value("insn=")?.parse::<i64>().ok()? as u64;
            match has("lost") {
                true => Credit::Lost(access, distance),
                false => Credit::Access(access, distance),
            }
        } else if has("idle") {
            Credit::Idle
        } else if has("held_back") {
            Credit::HeldBack
        } else {
            Credit::Nothing
        };
        Some(Self { cpu, credit, words })
    }

    /// What the module credited, in a sample at `ip`.
    pub(crate) fn credit(&self, ip: u64) -> Credit {
        match self.credit {
            Credit::Access(access, distance) => Credit::Access(access, ip.wrapping_add(distance)),
            Credit::Lost(access, distance) => Credit::Lost(access, ip.wrapping_add(distance)),
            other => other,
        }
    }

    pub(crate) fn register(&self, name: &str) -> Option<u64> {
        let value = |word: &&str| hex(word.strip_prefix(name)?.strip_prefix(':')?);
        self.words.iter().find_map(value)
    }
}

pub(crate) fn hex(word: &str) -> Option<u64> {
    u64::from_str_radix(word.trim_start_matches("0x"), 16).ok()
}
