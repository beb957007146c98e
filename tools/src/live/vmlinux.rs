// SPDX-License-Identifier: GPL-2.0

//! The sizes of the kernel's symbols, which kallsyms lacks, from its `vmlinux` if that is at hand.

use object::{
    read::elf::{ElfFile64, Sym},
    NativeEndian, Object, ObjectSection, ReadCache,
};
use std::fs::{self, File};

/// Where kernel builds and distributions put it. `*` is the release.
const PLACES: &[&str] = &[
    "/lib/modules/*/build/vmlinux",
    "/usr/lib/debug/boot/vmlinux-*",
    "/usr/lib/debug/lib/modules/*/vmlinux",
    "/boot/vmlinux-*",
];

/// The address and the size of each symbol that has one, sorted.
pub struct SymbolSizes(Vec<(u64, u64)>);

impl SymbolSizes {
    /// `text` is where KASLR has put the section `.text`.
    pub fn load(text: u64) -> Option<Self> {
        let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        let notes = fs::read("/sys/kernel/notes").unwrap_or_default();
        let mut files = PLACES
            .iter()
            .filter_map(|place| File::open(place.replace('*', release.trim())).ok());
        files.find_map(|file| Self::read(&file, &notes, text))
    }

    /// `None` unless the file is that of the running kernel, whose notes have its build id.
    fn read(file: &File, running_notes: &[u8], text: u64) -> Option<Self> {
        let (data, endian) = (&ReadCache::new(file), NativeEndian);
        let elf = ElfFile64::<NativeEndian, _>::parse(data).ok()?;
        let build_id = elf.build_id().ok()?.filter(|id| !id.is_empty())?;
        running_notes
            .windows(build_id.len())
            .find(|&bytes| bytes == build_id)?;

        let symbols = elf.elf_symbol_table();
        let linked_text = elf.section_by_name(".text")?.address();
        let slide = text.wrapping_sub(linked_text);
        let sized = symbols.iter().filter(|symbol| symbol.st_size(endian) != 0);
        let mut sizes: Vec<_> = sized
            .map(|symbol| {
                (
                    symbol.st_value(endian).wrapping_add(slide),
                    symbol.st_size(endian),
                )
            })
            .collect();
        sizes.sort_unstable();
        Some(Self(sizes))
    }

    /// The size of the largest symbol at `address`. Labels in assembly have none.
    pub fn at(&self, address: u64) -> Option<u64> {
        let after = self.0.partition_point(|&(start, _)| start <= address);
        let &(start, size) = self.0[..after].last()?;
        (start == address).then_some(size)
    }
}
