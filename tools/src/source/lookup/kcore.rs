// SPDX-License-Identifier: GPL-2.0

//! Reads kernel variables through `/proc/kcore`.

use anyhow::{Context, Result};
use object::{
    elf::{FileHeader64, PT_LOAD},
    read::elf::{FileHeader, ProgramHeader},
    NativeEndian, ReadCache,
};
use std::{fs::File, ops::Range, os::unix::fs::FileExt};

const PATH: &str = "/proc/kcore";

pub struct Kcore {
    file: File,
    /// The addresses of each segment, and where in the file it starts.
    segments: Vec<(Range<u64>, u64)>,
    vmcoreinfo: String,
}

impl Kcore {
    pub fn open() -> Result<Self> {
        File::open(PATH)
            .map_err(Into::into)
            .and_then(Self::read_headers)
            .context(PATH)
    }

    fn read_headers(file: File) -> Result<Self> {
        let (data, endian) = (&ReadCache::new(&file), NativeEndian);
        let mut segments = Vec::new();
        let mut vmcoreinfo = String::new();
        for segment in FileHeader64::parse(data)?.program_headers(endian, data)? {
            if segment.p_type(endian) == PT_LOAD {
                let start: u64 = segment.p_vaddr(endian);
                let end = start.saturating_add(segment.p_memsz(endian));
                segments.push((start..end, segment.p_offset(endian)));
            }
            let notes = segment.notes(endian, data)?.into_iter().flatten().flatten();
            for note in notes.filter(|note| note.name() == b"VMCOREINFO") {
                vmcoreinfo = String::from_utf8_lossy(note.desc()).into_owned();
            }
        }
        Ok(Self {
            file,
            segments,
            vmcoreinfo,
        })
    }

    /// A decimal number that the kernel publishes for crash dumps, such as `SIZE(page)`.
    pub fn constant(&self, key: &str) -> Option<u64> {
        let mut lines = self.vmcoreinfo.lines();
        lines.find_map(|line| line.strip_prefix(key)?.strip_prefix('=')?.parse().ok())
    }

    pub fn read_u64(&self, address: u64) -> Result<u64> {
        self.read(address).map(u64::from_ne_bytes)
    }

    pub fn read_u32(&self, address: u64) -> Result<u32> {
        self.read(address).map(u32::from_ne_bytes)
    }

    fn read<const N: usize>(&self, address: u64) -> Result<[u8; N]> {
        let segment = self
            .segments
            .iter()
            .find(|(range, _)| range.contains(&address));
        let (range, offset) = segment.with_context(|| format!("{PATH} lacks {address:#x}"))?;
        let mut bytes = [0; N];
        self.file
            .read_exact_at(&mut bytes, offset + (address - range.start))
            .context(PATH)?;
        Ok(bytes)
    }
}
