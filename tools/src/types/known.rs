// SPDX-License-Identifier: GPL-2.0

//! What `known.txt` says of caches, members and globals.

use super::CType;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// Stands for the bytes of a packet, where a struct would be named.
pub const PACKET: &str = "[packet]";

#[derive(Clone, Copy)]
pub struct Known {
    pub struct_name: &'static str,
    /// The object starts with the struct, and may have more after it.
    pub is_prefix: bool,
}

impl Known {
    /// What follows a prefix is not its own, even if it ends in a flexible array.
    pub fn reaches(self, ty: &CType, offset: u64) -> bool {
        !self.is_prefix || offset < ty.size
    }
}

static TABLE: LazyLock<FxHashMap<(&str, &str), Known>> = LazyLock::new(|| {
    let entry = |line: &'static str| {
        let mut words = line.split_whitespace();
        let key = (words.next().filter(|&word| word != "#")?, words.next()?);
        let known = Known {
            struct_name: words.next()?,
            is_prefix: words.next() == Some("+"),
        };
        Some((key, known))
    };
    let lines = include_str!("known.txt").lines();
    lines.filter_map(entry).collect()
});

/// The members of a struct that point to more than their types say.
pub fn members_of(name: &str) -> impl Iterator<Item = (&'static str, Known)> + '_ {
    static MEMBERS: LazyLock<Vec<((&str, &str), Known)>> = LazyLock::new(|| {
        let members = TABLE
            .iter()
            .filter(|((section, _), _)| *section == "member");
        let split = members.filter_map(|((_, path), &known)| Some((path.split_once('.')?, known)));
        split.collect()
    });
    let own = MEMBERS.iter().filter(move |((whole, _), _)| *whole == name);
    own.map(|&((_, member), known)| (member, known))
}

pub fn is_packet_cache(cache: &str) -> bool {
    find("cache", cache).is_some_and(|known| known.struct_name == PACKET)
}

/// `section` is `cache`, `member`, `offset` or `global`.
pub fn find(section: &str, name: &str) -> Option<Known> {
    TABLE.get(&(section, name)).copied()
}
