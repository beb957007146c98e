// SPDX-License-Identifier: GPL-2.0

//! What `known.txt` says of caches, sites and globals.

use super::CType;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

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

/// `section` is `cache`, `site` or `global`.
pub fn find(section: &str, name: &str) -> Option<Known> {
    TABLE.get(&(section, name)).copied()
}
