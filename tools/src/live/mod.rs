// SPDX-License-Identifier: GPL-2.0

//! The running kernel: its own answers, and what `/proc` and `/sys` add to them.

mod boot_structures;
mod device;
mod explain;
mod kallsyms;
mod kcore;
mod resolve;
mod slab_aliases;
mod source;
mod vmallocinfo;
mod vmlinux;

use crate::answer::Answer;
use anyhow::Result;
use boot_structures::Structure;
use device::Device;
use kallsyms::Kallsyms;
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
