// SPDX-License-Identifier: GPL-2.0

//! Who asked for each vmalloc area, from `/proc/vmallocinfo`.

use crate::{abi::records::TAG, bytes::text_of};
use anyhow::{ensure, Context, Result};
use std::{fs, ops::Range};

const PATH: &str = "/proc/vmallocinfo";

#[derive(Debug, PartialEq, Eq)]
pub struct Area {
    /// Without the guard page.
    pub range: Range<u64>,
    pub owner: String,
}

/// In order of their addresses.
pub struct Areas(Vec<Area>);

impl Areas {
    pub fn load() -> Result<Self> {
        // SAFETY: The function has no requirements.
        let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
        Self::parse(&text_of(&fs::read(PATH).context(PATH)?), page_size)
    }

    fn parse(listing: &str, guard_size: u64) -> Result<Self> {
        let areas = listing
            .lines()
            .filter_map(|line| parse_line(line, guard_size));
        // By default the kernel shows hashes, which have 32 bits.
        let mut areas: Vec<Area> = areas.filter(|area| area.range.start >> 32 != 0).collect();
        ensure!(
            !areas.is_empty(),
            "{PATH} hides its addresses: run 'sysctl kernel.kptr_restrict=1'"
        );
        for Area { range, .. } in &mut areas {
            *range = (range.start | TAG)..(range.end | TAG);
        }
        areas.sort_by_key(|area| area.range.start);
        Ok(Self(areas))
    }

    pub fn find(&self, address: u64) -> Option<&Area> {
        let after = self.0.partition_point(|area| area.range.start <= address);
        self.0[..after]
            .last()
            .filter(|area| area.range.contains(&address))
    }
}

/// `None` for an area that names no caller, as one that is being freed does not.
fn parse_line(line: &str, guard_size: u64) -> Option<Area> {
    let hex = |text: &str| u64::from_str_radix(text.strip_prefix("0x")?, 16).ok();
    let mut words = line.split_ascii_whitespace();
    let (start, end) = words.next()?.split_once('-')?;
    let (function, _offset) = words.nth(1)?.split_once('+')?;
    let module = words.next().filter(|word| word.starts_with('['));
    Some(Area {
        range: hex(start)?..hex(end)?.checked_sub(guard_size)?,
        owner: [function, module.unwrap_or_default()].concat(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_area_has_its_owner_but_not_its_guard_page() {
        let listing = "\
0xffffc90000010000-0xffffc90000013000   12288 probe+0x1a/0x40 [xfs] pages=2 vmalloc N0=2
0xffffc90000000000-0xffffc90000005000   20480 copy_process+0x1b7/0x1a50 pages=4 vmalloc N0=4
0xffffc90000020000-0xffffc90000022000    8192 unpurged vm_area
0xf3ff8000810a5000-0xf3ff8000810ae000   36864 tagged+0x1b7/0x1a50 pages=8 vmalloc N0=8
";
        let areas = Areas::parse(listing, 4096).unwrap();
        let owner = |address| areas.find(address).map(|area| area.owner.as_str());
        assert_eq!(owner(0xffffc90000003fff), Some("copy_process"));
        assert_eq!(owner(0xffffc90000004000), None);
        assert_eq!(owner(0xffffc90000010000), Some("probe[xfs]"));
        assert_eq!(owner(0xffffc90000020000), None);
        assert_eq!(owner(0xffff8000810a5000), Some("tagged"));
    }

    #[test]
    fn hashed_addresses_are_an_error() {
        let listing = "0x00000000a3f1c2d4-0x00000000b96e01aa 8192 probe+0x1/0x2 pages=1 vmalloc\n";
        assert!(Areas::parse(listing, 4096).is_err());
    }
}
