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

/// What a section says of the members of a struct or a variable.
pub fn members_of(section: &str, whole: &str) -> impl Iterator<Item = (&'static str, Known)> {
    type Members = Vec<(&'static str, Known)>;
    static BY_WHOLE: LazyLock<FxHashMap<(&str, &str), Members>> = LazyLock::new(|| {
        let mut all: FxHashMap<_, Members> = FxHashMap::default();
        for (&(section, path), &known) in TABLE.iter() {
            if let Some((whole, member)) = path.split_once('.') {
                all.entry((section, whole))
                    .or_default()
                    .push((member, known));
            }
        }
        all
    });
    let members = BY_WHOLE.get(&(section, whole)).cloned();
    members.into_iter().flatten()
}

pub fn is_packet_cache(cache: &str) -> bool {
    find("cache", cache).is_some_and(|known| known.struct_name == PACKET)
}

/// `section` is `cache`, `member`, `offset` or `global`.
pub fn find(section: &str, name: &str) -> Option<Known> {
    TABLE.get(&(section, name)).copied()
}
