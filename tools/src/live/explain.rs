// SPDX-License-Identifier: GPL-2.0

//! Adds to the kernel's records the names that only user space knows.

use super::{
    boot_structures::{self, Structure},
    kallsyms::{Kallsyms, Symbol},
    kcore::Kcore,
    slab_aliases,
    vmallocinfo::Areas,
    vmlinux::SymbolSizes,
    LiveKernel,
};
use crate::{answer::Answer, record::Records};

impl LiveKernel {
    pub(super) fn explain(&self, address: u64, records: &Records) -> Answer {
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
