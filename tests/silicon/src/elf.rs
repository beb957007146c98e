// SPDX-License-Identifier: GPL-2.0

//! Shows the module's code an ELF file, as it would be in memory.

use crate::abstractions::code::access::{Code, Image, Text};
use anyhow::{ensure, Context, Result};
use gimli::{BaseAddresses, CieOrFde, EhFrame, LittleEndian, UnwindSection};
use object::{
    elf, Architecture, File, Object, ObjectSection, ObjectSymbol, RelocationFlags, SectionFlags,
    SymbolKind,
};
use std::{collections::BTreeSet, ops::Range};

struct Section {
    start: u64,
    bytes: Vec<u8>,
    is_text: bool,
}

impl Section {
    fn range(&self) -> Range<u64> {
        self.start..self.start + self.bytes.len() as u64
    }
}

pub(crate) struct ElfImage {
    sections: Vec<Section>,
    text: Range<u64>,
    constants: Vec<Range<u64>>,
    detour_tables: Vec<Range<u64>>,
    /// Where functions start and end.
    bounds: BTreeSet<u64>,
}

impl ElfImage {
    /// A static x86-64 program whose entry point has been loaded at `entry`. It may be stripped.
    pub(crate) fn of_program(data: &[u8], entry: u64) -> Result<Self> {
        let file = File::parse(data)?;
        ensure!(
            file.architecture() == Architecture::X86_64,
            "it is not for x86-64"
        );
        let is_static = file.section_by_name(".interp").is_none();
        ensure!(
            is_static,
            "it is not a static program: link it with -static"
        );

        let bias = entry.wrapping_sub(file.entry());
        let sections = load(&file, bias)?;
        let ranges = |is_text| {
            let chosen = sections.iter().filter(move |each| each.is_text == is_text);
            chosen.map(Section::range)
        };
        let mut bounds: BTreeSet<_> = ranges(true).flat_map(|r| [r.start, r.end]).collect();
        let (start, end) = Option::zip(bounds.first(), bounds.last()).context("it has no text")?;
        let text = *start..*end;

        let functions = file.symbols().filter(|s| s.kind() == SymbolKind::Text);
        let starts = functions.map(|symbol| symbol.address());
        bounds.extend(
            starts
                .chain(unwound(&file)?)
                .map(|at| at.wrapping_add(bias)),
        );
        Ok(Self {
            constants: ranges(false).collect(),
            detour_tables: Vec::new(),
            sections,
            text,
            bounds,
        })
    }

    /// A `vmlinux`, of which the module would index and scan these same parts.
    pub(crate) fn of_kernel(data: &[u8]) -> Result<Self> {
        let file = File::parse(data)?;
        let symbol = |name| {
            let found = file.symbol_by_name(name).map(|symbol| symbol.address());
            found.with_context(|| format!("it has no {name}: give the kernel's vmlinux"))
        };
        let constants = symbol("__start_rodata")?..symbol("__end_rodata")?;
        let is_in_kallsyms = |name: &str| !name.is_empty() && !name.starts_with(['$', '.']);
        let symbols = file
            .symbols()
            .filter(|s| s.name().is_ok_and(is_in_kallsyms));
        Ok(Self {
            sections: load(&file, 0)?,
            text: symbol("_stext")?..symbol("_etext")?,
            constants: vec![constants.clone()],
            detour_tables: vec![constants],
            bounds: symbols.map(|symbol| symbol.address()).collect(),
        })
    }

    /// From `address` to the end of its section.
    pub(crate) fn bytes(&self, address: u64) -> Option<&[u8]> {
        let rest = |section: &'_ Section| usize::try_from(address.checked_sub(section.start)?).ok();
        let mut rests = self.sections.iter().filter_map(|s| s.bytes.get(rest(s)?..));
        rests.find(|rest| !rest.is_empty())
    }
}

/// The sections that have contents in memory, with the pointers that loading would adjust.
fn load(file: &File, bias: u64) -> Result<Vec<Section>> {
    let mut sections = Vec::new();
    for section in file.sections() {
        let SectionFlags::Elf { sh_flags } = section.flags() else {
            continue;
        };
        let (has, bytes) = (|flag| sh_flags & u64::from(flag) != 0, section.data()?);
        if has(elf::SHF_ALLOC) && !bytes.is_empty() {
            sections.push(Section {
                start: section.address().wrapping_add(bias),
                bytes: bytes.to_vec(),
                is_text: has(elf::SHF_EXECINSTR),
            });
        }
    }

    for (place, relocation) in file.dynamic_relocations().into_iter().flatten() {
        let RelocationFlags::Elf {
            r_type: elf::R_X86_64_RELATIVE | elf::R_AARCH64_RELATIVE,
        } = relocation.flags()
        else {
            continue;
        };
        let (place, pointer) = (place + bias, bias.wrapping_add_signed(relocation.addend()));
        let section = sections.iter_mut().find(|s| s.range().contains(&place));
        let slot = section.and_then(|s| s.bytes[(place - s.start) as usize..].first_chunk_mut());
        if let Some(slot) = slot {
            *slot = pointer.to_le_bytes();
        }
    }
    Ok(sections)
}

/// The starts of the functions that can be unwound, which stripping leaves.
fn unwound(file: &File) -> Result<Vec<u64>> {
    let Some(section) = file.section_by_name(".eh_frame") else {
        return Ok(Vec::new());
    };
    let frames = EhFrame::new(section.data()?, LittleEndian);
    let bases = BaseAddresses::default().set_eh_frame(section.address());
    let (mut entries, mut starts) = (frames.entries(&bases), Vec::new());
    while let Some(entry) = entries.next()? {
        if let CieOrFde::Fde(function) = entry {
            starts.push(function.parse(EhFrame::cie_from_offset)?.initial_address());
        }
    }
    Ok(starts)
}

impl Text for ElfImage {
    fn code(&self, address: u64) -> Option<Code> {
        let bytes = self
            .bytes(address)
            .filter(|_| self.text.contains(&address))?;
        let (mut window, length) = ([0; Code::SIZE], bytes.len().min(Code::SIZE));
        window[..length].copy_from_slice(&bytes[..length]);
        Some(Code::new(u128::from_le_bytes(window), length))
    }
}

impl Image for ElfImage {
    fn range(&self) -> Range<u64> {
        self.text.clone()
    }

    fn constants(&self) -> impl Iterator<Item = Range<u64>> {
        self.constants.iter().cloned()
    }

    fn detour_tables(&self) -> impl Iterator<Item = Range<u64>> {
        self.detour_tables.iter().cloned()
    }

    fn word(&self, address: u64) -> Option<u64> {
        Some(u64::from_le_bytes(*self.bytes(address)?.first_chunk()?))
    }

    fn for_each_symbol(&self, take: impl FnMut(u64)) {
        self.bounds.iter().copied().for_each(take);
    }

    fn function_at(&self, address: u64) -> Option<Range<u64>> {
        let start = self.bounds.range(..=address).next_back()?;
        Some(*start..*self.bounds.range(address + 1..).next()?)
    }
}
