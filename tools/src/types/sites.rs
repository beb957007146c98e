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

/// `FILE:LINE:FUNCTION`, followed by `[MODULE]` if it is in one.
pub struct Site<'a> {
    pub file: &'a str,
    pub line: &'a str,
    pub function: &'a str,
    pub module: Option<&'a str>,
}

impl<'a> Site<'a> {
    pub fn parse(site: &'a str) -> Option<Self> {
        let (place, module) = match site.split_once('[') {
            Some((place, module)) => (place, module.strip_suffix(']')),
            None => (site, None),
        };
        let mut parts = place.rsplitn(3, ':');
        Some(Self {
            function: parts.next()?,
            line: parts.next()?,
            file: parts.next()?,
            module,
        })
    }
}

fn split(site: &str) -> Option<(String, u32)> {
    let site = Site::parse(site)?;
    let function = format!("{}:{}", site.file, site.function);
    Some((function, site.line.parse().ok()?))
}
