// SPDX-License-Identifier: GPL-2.0

//! The sections around the samples of a `perf.data` file that was not written to a pipe.

use super::features::{self, Features};
use crate::bytes::Bytes;
use std::{fs::File, ops::Range, os::unix::fs::FileExt};

const HEADER_SIZE: u64 = 104;
const SECTION_SIZE: u64 = 16;
/// Of all that is read here. The table of sites, the largest part, has under a megabyte.
const MAX_READ: u64 = 64 << 20;

pub struct Header {
    pub data: Range<u64>,
    pub is_cut_off: bool,
    pub has_damaged_features: bool,
}

struct Sections<'a> {
    file: &'a File,
    file_size: u64,
    allowance: u64,
}

impl Sections<'_> {
    fn read(&mut self, range: Range<u64>) -> Option<Vec<u8>> {
        (range.end <= self.file_size).then_some(())?;
        self.allowance = self.allowance.checked_sub(range.end - range.start)?;
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.file.read_exact_at(&mut bytes, range.start).ok()?;
        Some(bytes)
    }
}

fn section(bytes: &mut Bytes) -> Option<Range<u64>> {
    let start = bytes.u64()?;
    Some(start..start.saturating_add(bytes.u64()?))
}

/// `None` if not even the events can be read.
pub fn read(file: &File, is_swapped: bool, into: &mut Features) -> Option<Header> {
    let file_size = file.metadata().ok()?.len();
    let mut sections = Sections {
        file,
        file_size,
        allowance: MAX_READ,
    };
    let header = sections.read(16..HEADER_SIZE)?;
    let header = &mut Bytes::new(&header, is_swapped);
    let (entry_size, attrs, data) = (header.u64()?, section(header)?, section(header)?);
    let (_event_types, present) = (section(header)?, header.u64()?);

    let attrs = sections.read(attrs)?;
    let mut attrs = Bytes::new(&attrs, is_swapped);
    let attr_size = entry_size
        .checked_sub(SECTION_SIZE)
        .filter(|&size| size >= 64)?;
    while let Some(attr) = attrs.take(attr_size) {
        let ids = sections.read(section(&mut attrs)?)?;
        let ids = Bytes::new(&ids, is_swapped).words();
        into.events.add(attr.rest(), is_swapped, ids);
    }

    // perf fills in the size as the last thing that it does.
    let mut header = Header {
        data: data.clone(),
        is_cut_off: data.is_empty() || data.end > file_size,
        has_damaged_features: false,
    };
    if header.is_cut_off {
        header.data = data.start.min(file_size)..file_size;
        return Some(header);
    }
    let is_present = |bit: &u64| (present >> bit) & 1 != 0;
    for feature in features::USED.into_iter().filter(is_present) {
        let position = u64::from((present & ((1 << feature) - 1)).count_ones());
        let at = data.end + position * SECTION_SIZE;
        let entry = sections.read(at..at + SECTION_SIZE);
        let range = entry.and_then(|entry| section(&mut Bytes::new(&entry, is_swapped)));
        match range.and_then(|range| sections.read(range)) {
            Some(bytes) => {
                header.has_damaged_features |=
                    into.add(feature, Bytes::new(&bytes, is_swapped)).is_none();
            }
            None => header.is_cut_off = true,
        }
    }
    Some(header)
}
