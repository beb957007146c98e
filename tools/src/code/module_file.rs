// SPDX-License-Identifier: GPL-2.0

//! Links the code of a module's file as the kernel did when it loaded it.

use super::architecture;
use crate::{
    memory::Memory,
    symbols::{
        elf::{Elf, Parsed},
        table::SymbolTable,
    },
};
use anyhow::Result;
use object::{
    read::elf::FileHeader, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionIndex, SectionKind,
};
use rustc_hash::FxHashMap;

pub struct ModuleFile {
    pub code: Memory,
    /// The size of the symbol at each address.
    pub sizes: FxHashMap<u64, u64>,
}

impl ModuleFile {
    pub fn link(elf: &Elf, module: &str, table: &SymbolTable) -> Result<Self> {
        elf.read(|file| {
            let machine = file.elf_header().e_machine(file.endian());
            let architecture = architecture::of_machine(machine)?;
            let starts = starts_of_sections(file, module, table);
            let address_of = |section: Option<SectionIndex>, offset| {
                Some(starts.get(&section?)?.wrapping_add(offset))
            };
            let resolve = |target| {
                let RelocationTarget::Symbol(index) = target else {
                    return None;
                };
                let symbol = file.symbol_by_index(index).ok()?;
                match symbol.is_undefined() {
                    true => only_address(table, symbol.name().ok()?, |_| true),
                    false => address_of(symbol.section_index(), symbol.address()),
                }
            };

            let mut blocks = Vec::new();
            for section in file
                .sections()
                .filter(|one| one.kind() == SectionKind::Text)
            {
                let Some(&start) = starts.get(&section.index()) else {
                    continue;
                };
                let mut bytes = section.data()?.to_vec();
                for (offset, relocation) in section.relocations() {
                    let place = start.wrapping_add(offset);
                    // In the middle of an instruction there is no function and no variable.
                    let target = resolve(relocation.target()).map_or(place | 1, |symbol| {
                        symbol.wrapping_add_signed(relocation.addend())
                    });
                    if let (RelocationFlags::Elf { r_type }, Some(rest)) =
                        (relocation.flags(), bytes.get_mut(offset as usize..))
                    {
                        architecture.relocate(r_type, rest, place, target);
                    }
                }
                blocks.push((start, bytes));
            }
            let sized = file.symbols().filter(|symbol| symbol.size() != 0);
            let sizes = sized.filter_map(|symbol| {
                let address = address_of(symbol.section_index(), symbol.address())?;
                Some((address, symbol.size()))
            });
            Ok(Self {
                code: Memory::of_blocks(machine, blocks),
                sizes: sizes.collect(),
            })
        })
    }
}

/// Any one symbol tells where its whole section went.
fn starts_of_sections(
    file: &Parsed,
    module: &str,
    table: &SymbolTable,
) -> FxHashMap<SectionIndex, u64> {
    let mut starts = FxHashMap::default();
    for symbol in file.symbols() {
        let (Some(section), Ok(name)) = (symbol.section_index(), symbol.name()) else {
            continue;
        };
        let is_unique = || file.symbols().filter(|one| one.name() == Ok(name)).count() == 1;
        if !starts.contains_key(&section) {
            let address = only_address(table, name, |owner| owner == Some(module));
            let start = address.filter(|_| is_unique());
            starts.extend(start.map(|start| (section, start.wrapping_sub(symbol.address()))));
        }
    }
    starts
}

fn only_address(
    table: &SymbolTable,
    name: &str,
    is_owner: impl Fn(Option<&str>) -> bool,
) -> Option<u64> {
    let mut found = table
        .named(name)
        .filter(|one| is_owner(one.module.as_deref()));
    Some(found.next()?.address).filter(|_| found.next().is_none())
}
