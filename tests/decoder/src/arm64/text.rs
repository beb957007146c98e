// SPDX-License-Identifier: GPL-2.0

//! Reads the instructions of an arm64 ELF file, and what a kernel may patch them to as it boots.

use anyhow::{ensure, Context, Result};
use object::{Architecture, File, Object, ObjectSection, SectionKind};
use std::collections::HashMap;

pub(crate) const NOP: u32 = 0xd503_201f;
/// The size of the kernel's `struct alt_instr`.
const ALTERNATIVE_SIZE: usize = 12;

/// Each address and its word. Data amid the code is kept, since `$d` symbols cover some code too.
pub(crate) fn instructions(file: &File) -> Result<Vec<(u64, u32)>> {
    ensure!(
        file.architecture() == Architecture::Aarch64,
        "not for arm64"
    );
    let mut all = Vec::new();
    for section in file.sections().filter(|s| s.kind() == SectionKind::Text) {
        let addresses = (section.address()..).step_by(4);
        for (address, bytes) in addresses.zip(section.data()?.chunks_exact(4)) {
            all.push((address, u32::from_le_bytes(bytes.try_into()?)));
        }
    }
    Ok(all)
}

/// The text of a kernel that runs at the addresses that it was linked for.
pub(crate) struct Text {
    words: HashMap<u64, u32>,
    replacements: HashMap<u64, Vec<u32>>,
}

impl Text {
    pub(crate) fn read(vmlinux: &str) -> Result<Self> {
        let data = std::fs::read(vmlinux)?;
        let file = File::parse(&*data)?;
        let words = instructions(&file)?;
        let table = file.section_by_name(".altinstructions");
        let table = table.context("it has no alternatives: give the kernel's vmlinux")?;
        Self::new(words, table.address(), table.data()?)
    }

    pub(crate) fn new(words: Vec<(u64, u32)>, address: u64, table: &[u8]) -> Result<Self> {
        let mut text = Self {
            words: words.into_iter().collect(),
            replacements: HashMap::new(),
        };
        let addresses = (address..).step_by(ALTERNATIVE_SIZE);
        for (address, entry) in addresses.zip(table.chunks(ALTERNATIVE_SIZE)) {
            let entry = entry.try_into().context("struct alt_instr has changed")?;
            text.add_alternative(address, entry)
                .context("an alternative is not in the text")?;
        }
        Ok(text)
    }

    fn add_alternative(&mut self, address: u64, entry: [u8; ALTERNATIVE_SIZE]) -> Option<()> {
        let target = |field: usize| {
            let distance = i32::from_le_bytes(std::array::from_fn(|n| entry[field + n]));
            (address + field as u64).wrapping_add_signed(distance.into())
        };
        let [.., length, replacement_length] = entry;
        for offset in (0..u64::from(length)).step_by(4) {
            let word = match replacement_length {
                // A function writes these, and none of them writes a load or a store.
                0 => NOP,
                _ => self.original(target(4) + offset)?,
            };
            let place = self.replacements.entry(target(0) + offset);
            place.or_default().push(word);
        }
        Some(())
    }

    fn original(&self, address: u64) -> Option<u32> {
        self.words.get(&address).copied()
    }

    /// Every word that may be at `address`. There is none outside the file.
    pub(crate) fn candidates(&self, address: u64) -> Vec<u32> {
        let replacements = self.replacements.get(&address).into_iter().flatten();
        let original = self.original(address).into_iter();
        original.chain(replacements.copied()).collect()
    }
}
