// SPDX-License-Identifier: GPL-2.0

//! Reads a kernel by its addresses: the running one through `/proc/kcore`, or one in a file.

use anyhow::{ensure, Context, Result};
use object::{
    elf::{FileHeader64, PT_LOAD},
    read::elf::{FileHeader, ProgramHeader},
    Endianness, ReadCache, ReadRef,
};
use std::{fs::File, ops::Range, os::unix::fs::FileExt, path::Path, sync::Arc};

const KCORE: &str = "/proc/kcore";
/// More than any table of a kernel. The bounds may be from a damaged file.
const LARGEST_READ: u64 = 64 << 20;

enum Contents {
    File(File),
    Unpacked(Arc<Vec<u8>>),
}

#[derive(Default)]
struct Headers {
    machine: u16,
    /// The addresses of each segment, and where in the file it starts.
    segments: Vec<(Range<u64>, u64)>,
    vmcoreinfo: String,
}

pub struct Memory {
    contents: Contents,
    headers: Headers,
}

impl Memory {
    pub fn running() -> Result<Self> {
        Self::of_file(Path::new(KCORE))
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        let open = || {
            let file = File::open(path)?;
            let headers = Headers::read(&ReadCache::new(&file))?;
            anyhow::Ok(Self {
                contents: Contents::File(file),
                headers,
            })
        };
        open().with_context(|| path.display().to_string())
    }

    pub fn of_elf(bytes: Arc<Vec<u8>>) -> Result<Self> {
        Ok(Self {
            headers: Headers::read(&bytes[..])?,
            contents: Contents::Unpacked(bytes),
        })
    }

    /// Takes blocks of bytes, each with its address.
    pub fn of_blocks(machine: u16, blocks: Vec<(u64, Vec<u8>)>) -> Self {
        let (mut all, mut segments) = (Vec::new(), Vec::new());
        for (start, bytes) in blocks {
            let end = start.saturating_add(bytes.len() as u64);
            segments.push((start..end, all.len() as u64));
            all.extend(bytes);
        }
        Self {
            contents: Contents::Unpacked(all.into()),
            headers: Headers {
                machine,
                segments,
                ..Headers::default()
            },
        }
    }

    /// Returns the architecture, as ELF numbers them.
    pub fn machine(&self) -> u16 {
        self.headers.machine
    }

    /// A decimal number that the kernel publishes for crash dumps, such as `SIZE(page)`.
    pub fn constant(&self, key: &str) -> Option<u64> {
        let mut lines = self.headers.vmcoreinfo.lines();
        lines.find_map(|line| line.strip_prefix(key)?.strip_prefix('=')?.parse().ok())
    }

    pub fn read_u64(&self, address: u64) -> Result<u64> {
        let mut bytes = [0; 8];
        self.fill(address, &mut bytes)?;
        Ok(u64::from_ne_bytes(bytes))
    }

    pub fn read_u32(&self, address: u64) -> Result<u32> {
        let mut bytes = [0; 4];
        self.fill(address, &mut bytes)?;
        Ok(u32::from_ne_bytes(bytes))
    }

    /// Stops at the end of the segment that the range starts in.
    pub fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let end = range.end.min(self.segment(range.start)?.0.end);
        ensure!(
            end.saturating_sub(range.start) <= LARGEST_READ,
            "too much is asked for"
        );
        let mut bytes = vec![0; end.saturating_sub(range.start) as usize];
        self.fill(range.start, &mut bytes)?;
        Ok(bytes)
    }

    fn segment(&self, address: u64) -> Result<&(Range<u64>, u64)> {
        let mut segments = self.headers.segments.iter();
        let segment = segments.find(|(range, _)| range.contains(&address));
        segment.with_context(|| format!("the kernel has nothing at {address:#x}"))
    }

    fn fill(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        let (range, offset) = self.segment(address)?;
        let place = offset.saturating_add(address - range.start);
        let failure = || format!("cannot read the kernel at {address:#x}");
        match &self.contents {
            Contents::File(file) => file.read_exact_at(bytes, place).with_context(failure)?,
            Contents::Unpacked(all) => {
                let found = all[..].read_bytes_at(place, bytes.len() as u64).ok();
                bytes.copy_from_slice(found.with_context(failure)?);
            }
        }
        Ok(())
    }
}

impl Headers {
    fn read<'a>(data: impl ReadRef<'a>) -> Result<Self> {
        let header = FileHeader64::<Endianness>::parse(data)?;
        let endian = header.endian()?;
        let mut headers = Self {
            machine: header.e_machine(endian),
            ..Self::default()
        };
        for segment in header.program_headers(endian, data)? {
            if segment.p_type(endian) == PT_LOAD {
                let start = segment.p_vaddr(endian);
                let end = start.saturating_add(segment.p_filesz(endian));
                (headers.segments).push((start..end, segment.p_offset(endian)));
            }
            let notes = segment.notes(endian, data)?.into_iter().flatten().flatten();
            for note in notes.filter(|note| note.name() == b"VMCOREINFO") {
                headers.vmcoreinfo = String::from_utf8_lossy(note.desc()).into_owned();
            }
        }
        Ok(headers)
    }
}
