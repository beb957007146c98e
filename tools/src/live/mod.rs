// SPDX-License-Identifier: GPL-2.0

//! The running kernel: its own answers, and what `/proc` and `/sys` add to them.

mod boot_structures;
mod device;
mod kallsyms;
mod kcore;
mod resolve;
mod slab_aliases;
mod source;
mod vmallocinfo;
mod vmlinux;

use crate::{answer::Answer, record::Records};
use anyhow::Result;
use boot_structures::Structure;
use device::Device;
use kallsyms::{Kallsyms, Symbol};
use kcore::Kcore;
use source::Source;
use std::{cell::OnceCell, collections::HashMap, fs, os::unix::fs::MetadataExt};
use vmallocinfo::Areas;
use vmlinux::SymbolSizes;

pub struct LiveKernel {
    device: Device,
    modules: Vec<(u64, bool)>,
    kallsyms: Source<Kallsyms>,
    symbol_sizes: OnceCell<Option<SymbolSizes>>,
    sites: Source<HashMap<u64, String>>,
    merged_caches: Source<Vec<Vec<String>>>,
    areas: Source<Areas>,
    structures: Source<Vec<Structure>>,
    kcore: Source<Kcore>,
}

impl LiveKernel {
    pub fn open() -> Result<Self> {
        Ok(Self {
            device: Device::open()?,
            modules: Vec::new(),
            kallsyms: Source::new("symbols"),
            symbol_sizes: OnceCell::new(),
            sites: Source::new("allocation sites"),
            merged_caches: Source::new("aliases of merged caches"),
            areas: Source::new("owners of vmalloc areas"),
            structures: Source::new("names for boot-time structures"),
            kcore: Source::new("kernel variables"),
        })
    }

    /// For use before each batch, since input may go on for days.
    pub fn forget_what_may_have_changed(&mut self) {
        self.areas.forget();
        let modules = loaded_modules();
        if modules != self.modules {
            self.modules = modules;
            self.kallsyms.forget();
            self.sites.forget();
            self.merged_caches.forget();
        }
    }

    pub fn look_up<'a>(
        &'a self,
        addresses: &'a [u64],
    ) -> Result<impl Iterator<Item = Answer> + 'a> {
        let records = self.device.classify(addresses)?;
        Ok(addresses
            .iter()
            .zip(records)
            .map(|(&address, records)| self.explain(address, &records)))
    }

    fn explain(&self, address: u64, records: &Records) -> Answer {
        let mut answer = Answer::new(address, records);
        answer.site = records.site().and_then(|handle| self.site(handle));
        match (answer.address_type, answer.kind.unwrap_or_default()) {
            ("text" | "module", _) => self.add_symbol(&mut answer),
            ("slab", _) => self.add_aliases(&mut answer),
            (_, "percpu") => self.add_percpu_symbol(&mut answer),
            (_, "reserved" | "kernel_page") => self.add_structure(&mut answer),
            (_, "vmalloc") => {
                self.add_owner(&mut answer);
                self.add_structure(&mut answer)
            }
            _ => None,
        };
        answer
    }

    fn site(&self, handle: u64) -> Option<String> {
        self.sites
            .get(|| self.device.sites())?
            .get(&handle)
            .cloned()
    }

    fn add_symbol(&self, answer: &mut Answer) -> Option<()> {
        let section = answer.addr.wrapping_sub(answer.offset?);
        let symbol = self
            .kallsyms
            .get(Kallsyms::load)?
            .at(answer.addr, section)?;
        let is_same_owner = match &symbol.module {
            Some(module) => answer.is_named(module),
            None => answer.name.is_none(),
        };
        let offset = answer.addr - symbol.address;
        (is_same_owner && self.may_reach(symbol, offset)).then(|| {
            answer.symbol = Some(symbol.name.clone());
            answer.relative_to(symbol.address, None);
        })
    }

    fn add_percpu_symbol(&self, answer: &mut Answer) -> Option<()> {
        let in_area = answer.offset?;
        let (symbol, offset) = self.kallsyms.get(Kallsyms::load)?.percpu_at(in_area)?;
        self.may_reach(symbol, offset).then_some(())?;
        answer.symbol = Some(symbol.name.clone());
        answer.module = symbol.module.clone();
        answer.offset = Some(offset);
        Some(())
    }

    /// String constants and padding have no symbol, and are not part of the one before them.
    fn may_reach(&self, symbol: &Symbol, offset: u64) -> bool {
        if offset == 0 || symbol.module.is_some() {
            return true;
        }
        let load = || SymbolSizes::load(self.kallsyms.get(Kallsyms::load)?.address_of("_stext")?);
        match self
            .symbol_sizes
            .get_or_init(load)
            .as_ref()
            .map(|sizes| sizes.at(symbol.address))
        {
            Some(Some(size)) => offset < size,
            Some(None) => symbol.is_function || symbol.name.starts_with("__start_"),
            None => true,
        }
    }

    fn add_aliases(&self, answer: &mut Answer) -> Option<()> {
        answer.flags.contains(&"merged").then_some(())?;
        let caches = self.merged_caches.get(slab_aliases::load)?.iter();
        let mut matching = caches.filter(|names| names.iter().any(|name| answer.is_named(name)));
        // A name that was cut may fit several.
        let names = matching.next().filter(|_| matching.next().is_none())?;
        let others = names
            .iter()
            .filter(|&name| answer.name.as_ref() != Some(name));
        answer.aliases = others.cloned().collect();
        Some(())
    }

    fn add_owner(&self, answer: &mut Answer) -> Option<()> {
        let area = self.areas.get(Areas::load)?.find(answer.addr)?;
        answer.owner = Some(area.owner.clone());
        answer.relative_to(area.range.start, Some(area.range.end - area.range.start));
        Some(())
    }

    fn add_structure(&self, answer: &mut Answer) -> Option<()> {
        let structures = self.structures.get(|| {
            let kcore = self.kcore.require(Kcore::open)?;
            boot_structures::find(self.kallsyms.require(Kallsyms::load)?, kcore)
        })?;
        let Structure { name, range } =
            structures.iter().find(|s| s.range.contains(&answer.addr))?;
        answer.structure = Some(name.clone());
        answer.relative_to(range.start, Some(range.end - range.start));
        Some(())
    }
}

/// Changes when a module comes, becomes live or goes, but not when it gains a user.
fn loaded_modules() -> Vec<(u64, bool)> {
    let listing = fs::read_to_string("/proc/modules").unwrap_or_default();
    let identity = |line: &str| {
        // A module that is loaded again may get the same address, but not the same inode.
        let directory = fs::metadata(format!("/sys/module/{}", line.split(' ').next()?));
        Some((directory.ok()?.ino(), line.contains(" Live ")))
    };
    listing.lines().filter_map(identity).collect()
}
