// SPDX-License-Identifier: GPL-2.0

//! Turns the records of an address into an answer, and an instruction's address into a function.

use super::Kernel;
use crate::{
    abi::{records::Records, Flags, Kind, Type},
    answer::Answer,
    symbols::{table::Symbol, Symbols},
    types::{Choice, Chooser, Placement, Sites, Types},
};

impl Kernel {
    /// `address` matters only in the image and in modules, and is 0 if it is not known.
    pub(crate) fn explain(&self, address: u64, records: &Records) -> (Answer, Option<Placement>) {
        let mut answer = Answer::new(records);
        answer.site = records
            .site()
            .and_then(|handle| Some(self.sites()?.get(handle)?.to_owned()));
        if answer.address_type == Some(Type::Slab) {
            self.add_aliases(&mut answer);
        }
        let choice = self.choose_type(address, &mut answer);
        answer.asserted = matches!(choice, Some(Choice::Asserted(_)));
        let placement = match choice {
            Some(Choice::Certain(ty) | Choice::Asserted(ty)) => {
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

    /// Names the function that an instruction is in, with its module if it has one.
    pub fn function_at(&self, ip: u64) -> Option<String> {
        let symbol = self.symbols_if_any()?.function_at(ip)?;
        let name = format!("{:#}", rustc_demangle::demangle(&symbol.name));
        Some(match &symbol.module {
            Some(module) => format!("{name} [{module}]"),
            None => name,
        })
    }

    /// Without its size, a symbol would lend its name to the string constants after it.
    pub(crate) fn is_doubtful(&self, answer: &Answer) -> bool {
        answer.kind == Some(Kind::Rodata)
            && !(answer.name.is_none() && self.symbols_if_any().is_some_and(Symbols::has_sizes))
    }

    fn choose_type(&self, address: u64, answer: &mut Answer) -> Option<Choice> {
        answer.offset?;
        match answer.kind? {
            Kind::Object | Kind::Kfence | Kind::LargeKmalloc => {
                let sites = answer.site.as_ref().and_then(|_| self.sites());
                let size = answer
                    .size
                    .or_else(|| self.facts.object_size(answer.name.as_ref()?));
                self.chooser
                    .of_allocation(self.types_if_any()?, sites, answer, size)
            }
            Kind::Vmemmap => Chooser::of_page_descriptor(self.types_if_any()?, answer.size),
            Kind::Percpu => self.type_of(self.symbols_if_any()?.name_percpu(answer)?),
            Kind::Data | Kind::Bss | Kind::Rodata => {
                self.type_of(self.symbols_if_any()?.name_global(address, answer)?)
            }
            Kind::Code => self
                .symbols_if_any()?
                .name_global(address, answer)
                .and(None),
            _ => None,
        }
    }

    fn type_of(&self, symbol: &Symbol) -> Option<Choice> {
        let (symbols, module) = (self.symbols_if_any()?, symbol.module.as_deref());
        let namesakes = symbols.table.named(&symbol.name);
        let is_unique = namesakes.filter(|one| one.module == symbol.module).count() == 1;
        let (types, room) = (self.types_if_any()?, symbols.room_at(symbol));
        self.chooser
            .of_symbol(types, &symbol.name, module, room, is_unique)
    }

    /// A stock kernel drops the flag when a cache is down to one user, who may not be its namesake.
    fn add_aliases(&self, answer: &mut Answer) -> Option<()> {
        let caches = self.merged_caches.get(|| self.facts.merged_caches())?;
        let is_own = |names: &&Vec<String>| names.iter().any(|name| answer.is_named(name));
        let mut matching = caches.iter().filter(is_own);
        // A name that was cut may fit several.
        let names = matching.next().filter(|_| matching.next().is_none())?;
        if names.len() > 1 {
            answer.flags |= Flags::MERGED;
        }
        answer.aliases = names.clone();
        answer
            .aliases
            .retain(|name| answer.name.as_ref() != Some(name));
        Some(())
    }

    fn symbols_if_any(&self) -> Option<&Symbols> {
        self.symbols.get(|| self.facts.symbols())
    }

    fn types_if_any(&self) -> Option<&Types> {
        self.types.get(|| self.facts.types())
    }

    fn sites(&self) -> Option<&Sites> {
        self.sites.get(|| self.facts.sites())
    }
}

#[cfg(test)]
mod tests {
    use super::{super::Facts, *};
    use crate::bytes::Bytes;
    use anyhow::{bail, Result};

    /// Has `struct dentry` and `struct widget`, each of the two words `first` and `second`.
    #[derive(Default)]
    struct Fake {
        aliases: &'static [&'static str],
        object_size: Option<u64>,
    }

    impl Facts for Fake {
        fn symbols(&self) -> Result<Symbols> {
            bail!("none")
        }

        /// The layout is that of Documentation/bpf/btf.rst.
        fn types(&self) -> Result<Types> {
            let names = b"\0u64\0dentry\0widget\0first\0second\0";
            let structure = |name| [name, (4 << 24) | 2, 16, 19, 1, 0, 25, 1, 64];
            let types = [&[1u32, 1 << 24, 8, 64][..], &structure(5), &structure(12)].concat();
            let size = 4 * types.len() as u32;
            let header = [0x1_eb9f, 24, 0, size, size, names.len() as u32];
            let words = header
                .iter()
                .chain(&types)
                .flat_map(|word| word.to_le_bytes());
            Types::new(&words.chain(*names).collect::<Vec<_>>(), Vec::new())
        }

        fn sites(&self) -> Result<Sites> {
            Ok(Sites::default())
        }

        fn merged_caches(&self) -> Result<Vec<Vec<String>>> {
            Ok(vec![self.aliases.iter().map(|&name| name.into()).collect()])
        }

        fn object_size(&self, _: &str) -> Option<u64> {
            self.object_size
        }

        fn has_changed(&mut self) -> bool {
            false
        }
    }

    /// For an object as `addrinfo:sample` gives it: with no size.
    fn explain(fake: Fake, cache: &str, offset: u64, flags: u32) -> Answer {
        let mut raw = [8u32.to_ne_bytes(), 30u32.to_ne_bytes()].concat();
        raw.extend(cache.bytes());
        raw.resize(40, 0);
        raw.extend(offset.to_ne_bytes());
        raw.extend(flags.to_ne_bytes());
        let records = Records::parse_traced(&mut Bytes::new(&raw, false)).unwrap();
        Kernel::new(fake, &[]).explain(0, &records).0
    }

    #[test]
    fn with_no_size_only_a_listed_cache_has_fields() {
        let field = |cache, offset, flags| explain(Fake::default(), cache, offset, flags).field;
        assert_eq!(field("dentry", 8, 0).unwrap(), "struct dentry.second");
        assert_eq!(field("dentry", 16, 0), None);
        assert_eq!(field("dentry", 8, 1 << 2), None);
        assert_eq!(field("widget", 8, 0), None);
    }

    #[test]
    fn the_size_in_sysfs_settles_any_other() {
        let field = |size| {
            let fake = Fake {
                object_size: Some(size),
                ..Fake::default()
            };
            explain(fake, "widget", 0, 0).field
        };
        assert_eq!(field(16).unwrap(), "struct widget.first");
        assert_eq!(field(24), None);
    }

    #[test]
    fn a_cache_with_aliases_is_merged_whatever_the_sample_says() {
        let with = |aliases| {
            explain(
                Fake {
                    aliases,
                    object_size: Some(16),
                },
                "widget",
                0,
                0,
            )
        };
        let shared = with(&["gadget", "widget"]);
        assert_eq!((shared.flags, shared.field), (Flags::MERGED, None));
        assert_eq!(shared.aliases, ["gadget"]);
        let alone = with(&["widget"]);
        assert!(alone.flags.is_empty() && alone.field.is_some());
    }
}
