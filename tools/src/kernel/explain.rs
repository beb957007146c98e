// SPDX-License-Identifier: GPL-2.0

//! Turns the records of an address into an answer, and an instruction's address into a function.

use super::{symbol_table::Symbol, Kernel, Symbols};
use crate::{
    answer::Answer,
    record::Records,
    types::{Choice, Chooser, Placement, Sites, Types},
};

impl Kernel {
    /// `address` matters only in the image and in modules, and is 0 if it is not known.
    pub fn explain(&self, address: u64, records: &Records) -> (Answer, Option<Placement>) {
        let mut answer = Answer::new(address, records);
        answer.site = records
            .site()
            .and_then(|handle| Some(self.sites()?.get(handle)?.to_owned()));
        if answer.flags.contains(&"merged") {
            self.add_aliases(&mut answer);
        }
        let placement = match self.choose_type(&mut answer) {
            Some(Choice::Certain(ty)) => {
                answer.offset.and_then(|offset| Placement::new(ty, offset))
            }
            Some(Choice::Asserted(ty)) => {
                answer.asserted = true;
                answer.offset.and_then(|offset| Placement::new(ty, offset))
            }
            Some(Choice::Unsure(candidates)) => {
                answer.candidates = candidates;
                None
            }
            None => None,
        };
        answer.field = placement.as_ref().and_then(Placement::field);
        answer.asserted &= answer.field.is_some();
        (answer, placement)
    }

    pub fn function_at(&self, ip: u64) -> Option<String> {
        let symbol = self.symbols()?.function_at(ip)?;
        let name = format!("{:#}", rustc_demangle::demangle(&symbol.name));
        Some(match &symbol.module {
            Some(module) => format!("{name} [{module}]"),
            None => name,
        })
    }

    /// Without its size, a symbol would lend its name to the string constants after it.
    pub fn is_doubtful(&self, answer: &Answer) -> bool {
        answer.kind == Some("rodata")
            && !(answer.name.is_none() && self.symbols().is_some_and(Symbols::has_sizes))
    }

    fn choose_type(&self, answer: &mut Answer) -> Option<Choice> {
        answer.offset?;
        match answer.kind? {
            "object" | "kfence" | "large_kmalloc" => {
                let sites = answer.site.as_ref().and_then(|_| self.sites());
                self.chooser
                    .of_allocation(self.types_if_any()?, sites, answer)
            }
            "vmemmap" => Chooser::of_page_descriptor(self.types_if_any()?, answer.size?),
            "percpu" => self.type_of(self.symbols()?.name_percpu(answer)?),
            "data" | "bss" | "rodata" => self.type_of(self.symbols()?.name_global(answer)?),
            "code" => self.symbols()?.name_global(answer).and(None),
            _ => None,
        }
    }

    fn type_of(&self, symbol: &Symbol) -> Option<Choice> {
        let (symbols, module) = (self.symbols()?, symbol.module.as_deref());
        let namesakes = symbols
            .table
            .named(&symbol.name)
            .filter(|other| other.module == symbol.module);
        let is_unique = namesakes.count() == 1;
        self.chooser.of_symbol(
            self.types_if_any()?,
            &symbol.name,
            module,
            symbols.room_at(symbol),
            is_unique,
        )
    }

    fn add_aliases(&self, answer: &mut Answer) -> Option<()> {
        let caches = self
            .merged_caches
            .get(|| self.origin.merged_caches())?
            .iter();
        let mut matching = caches.filter(|names| names.iter().any(|name| answer.is_named(name)));
        // A name that was cut may fit several.
        let names = matching.next().filter(|_| matching.next().is_none())?;
        let others = names
            .iter()
            .filter(|&name| answer.name.as_ref() != Some(name));
        answer.aliases = others.cloned().collect();
        Some(())
    }

    fn symbols(&self) -> Option<&Symbols> {
        self.symbols.get(|| self.origin.symbols())
    }

    fn types_if_any(&self) -> Option<&Types> {
        self.types.get(|| self.origin.types())
    }

    fn sites(&self) -> Option<&Sites> {
        self.sites.get(|| self.origin.sites())
    }
}
