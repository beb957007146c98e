// SPDX-License-Identifier: GPL-2.0

//! The table of allocation sites, as `/dev/perf_addrinfo` lists it.

use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Sites {
    by_handle: FxHashMap<u64, String>,
    /// For each `FILE:FUNCTION`, the first line that allocates.
    first_lines: FxHashMap<String, u32>,
}

impl Sites {
    pub fn parse(table: &str) -> Self {
        let mut sites = Self::default();
        for (handle, site) in table.lines().filter_map(|line| line.split_once(' ')) {
            sites
                .by_handle
                .extend(handle.parse().map(|handle| (handle, site.to_owned())));
            if let Some((function, line)) = split(site) {
                let first = sites.first_lines.entry(function).or_insert(line);
                *first = line.min(*first);
            }
        }
        sites
    }

    pub fn get(&self, handle: u64) -> Option<&str> {
        self.by_handle.get(&handle).map(String::as_str)
    }

    /// `FILE:FUNCTION`, if this is the function's first allocation. Lines change with each release.
    pub fn as_first_of_function(&self, site: &str) -> Option<String> {
        split(site)
            .filter(|(function, line)| self.first_lines.get(function) == Some(line))
            .map(|(function, _)| function)
    }
}

fn split(site: &str) -> Option<(String, u32)> {
    let mut parts = site.split(" [").next()?.rsplitn(3, ':');
    let (function, line, file) = (parts.next()?, parts.next()?, parts.next()?);
    Some((format!("{file}:{function}"), line.parse().ok()?))
}
