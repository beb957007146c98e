// SPDX-License-Identifier: GPL-2.0

//! Which caches have been merged, and the sizes of their objects, from `/sys/kernel/slab`.

use crate::bytes::text_of;
use anyhow::{Context, Result};
use std::{collections::HashMap, fs, os::unix::ffi::OsStrExt};

const PATH: &str = "/sys/kernel/slab";

/// For each cache that can be merged, all the names that it has had, sorted.
pub fn aliases() -> Result<Vec<Vec<String>>> {
    let mut caches: HashMap<_, Vec<String>> = HashMap::new();
    for entry in fs::read_dir(PATH).context(PATH)? {
        let entry = entry.context(PATH)?;
        // Such a cache has a made-up name, and the real ones are links to it.
        if let Ok(cache) = fs::read_link(entry.path()) {
            let name = text_of(entry.file_name().as_bytes());
            caches.entry(cache).or_default().push(name);
        }
    }
    caches.values_mut().for_each(|names| names.sort());
    Ok(caches.into_values().collect())
}

/// Only root may read it.
pub fn object_size(cache: &str) -> Option<u64> {
    // The name is from a recording, which may hold anything.
    (!cache.contains('/')).then_some(())?;
    let size = fs::read_to_string(format!("{PATH}/{cache}/object_size")).ok()?;
    size.trim().parse().ok()
}
