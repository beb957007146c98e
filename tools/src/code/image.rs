// SPDX-License-Identifier: GPL-2.0

//! Finds the code of the kernel itself.

use crate::{
    memory::Memory,
    symbols::{elf::Elf, unpack::unpack, Symbols},
};
use anyhow::{Context, Result};
use object::elf::EM_AARCH64;
use std::{fs, ops::Range, path::PathBuf};

/// Where distributions put the kernel that they boot. `*` is the release.
const PLACES: &[&str] = &["/boot/vmlinuz-*", "/lib/modules/*/vmlinuz", "/boot/Image-*"];
/// See `Documentation/arch/arm64/booting.rst`.
const ARM64_MAGIC: (Range<usize>, &[u8]) = (56..60, b"ARM\x64");

/// Holds the kernel's code and data, which may be of another boot than its symbols.
pub struct Image {
    pub memory: Memory,
    /// What to add to an address in `memory` to get that of the symbols.
    pub slide: u64,
}

impl Image {
    /// `text` is where `_stext` is in `memory`.
    pub fn new(memory: Memory, text: u64, symbols: &Symbols) -> Result<Self> {
        let wanted = symbols.table.address_of("_stext");
        let slide = wanted.context("no symbol is _stext")?.wrapping_sub(text);
        Ok(Self { memory, slide })
    }

    pub fn of_elf(elf: &Elf, symbols: &Symbols) -> Result<Self> {
        Self::new(elf.memory()?, elf.text_address()?, symbols)
    }

    /// Looks for the file that a boot loader would take, with this build id.
    pub fn installed(release: &str, build_id: &[u8], symbols: &Symbols) -> Option<Self> {
        let paths = PLACES.iter().map(|place| place.replace('*', release));
        let open = |path: PathBuf| {
            let bytes = unpack(fs::read(&path).ok()?).ok()?;
            if bytes.get(ARM64_MAGIC.0) != Some(ARM64_MAGIC.1) {
                let elf = Elf::of_unpacked(&path, bytes).ok()?;
                (elf.build_id.as_deref() == Some(build_id)).then_some(())?;
                return Self::of_elf(&elf, symbols).ok();
            }
            // It has no sections, but its notes are somewhere in it.
            memchr::memmem::find(&bytes, build_id)?;
            let start = symbols.table.address_of("_text")?;
            let memory = Memory::of_blocks(EM_AARCH64, vec![(start, bytes)]);
            Some(Self { memory, slide: 0 })
        };
        let files = paths.map(PathBuf::from).filter(|path| path.is_file());
        files.filter_map(open).next()
    }

    /// `range` has the addresses of the symbols.
    pub fn read(&self, range: &Range<u64>) -> Option<Vec<u8>> {
        self.memory.read(self.own(range)).ok()
    }

    /// Gives the addresses in `memory` of a range.
    pub fn own(&self, range: &Range<u64>) -> Range<u64> {
        range.start.wrapping_sub(self.slide)..range.end.wrapping_sub(self.slide)
    }
}
