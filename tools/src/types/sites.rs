// SPDX-License-Identifier: GPL-2.0

//! The table of allocation sites, as `/dev/perf_addrinfo` lists it.

use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Sites(FxHashMap<u64, String>);

impl Sites {
    pub fn parse(table: &str) -> Self {
        let entry = |line: &str| {
            let (handle, site) = line.split_once(' ')?;
            Some((handle.parse().ok()?, site.to_owned()))
        };
        Self(table.lines().filter_map(entry).collect())
    }

    pub fn get(&self, handle: u64) -> Option<&str> {
        self.0.get(&handle).map(String::as_str)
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
