// SPDX-License-Identifier: GPL-2.0

//! What user space adds to a kernel's records: symbols, sites, aliases and struct fields.

mod elf;
mod explain;
mod recorded;
mod running;
mod slab_caches;
mod source;
mod symbol_table;
mod symbols;

pub use recorded::{Files, Recorded};
pub use running::Running;
pub use source::Source;
pub use symbol_table::SymbolTable;
pub use symbols::Symbols;

use crate::types::{Assertion, Chooser, Sites, Types};
use anyhow::{Context, Result};

/// Where the facts about one kernel come from.
pub trait Origin: Send {
    fn symbols(&self) -> Result<Symbols>;
    fn types(&self) -> Result<Types>;
    fn sites(&self) -> Result<Sites>;
    /// For each cache that can be merged, all the names that it has had.
    fn merged_caches(&self) -> Result<Vec<Vec<String>>>;
    /// The size of a cache's objects, for a sample that does not give it.
    fn object_size(&self, cache: &str) -> Option<u64>;
    /// Whether modules have come or gone since the last call.
    fn has_changed(&mut self) -> bool;
}

pub struct Kernel {
    origin: Box<dyn Origin>,
    symbols: Source<Symbols>,
    types: Source<Types>,
    sites: Source<Sites>,
    merged_caches: Source<Vec<Vec<String>>>,
    chooser: Chooser,
}

impl Kernel {
    pub fn new(origin: impl Origin + 'static, assertions: &[Assertion]) -> Self {
        Self {
            origin: Box::new(origin),
            symbols: Source::new("symbols"),
            types: Source::new("struct fields"),
            sites: Source::new("allocation sites"),
            merged_caches: Source::new("aliases of merged caches"),
            chooser: Chooser::new(assertions),
        }
    }

    /// Does the slow reading now, and keeps any complaint until the thing is needed.
    pub fn prepare(&self) {
        let _ = (
            self.symbol_table(),
            self.types(),
            self.sites.require(|| self.origin.sites()),
        );
    }

    pub fn check_assertions(&self) -> Result<()> {
        if self.chooser.has_assertions() {
            self.chooser
                .check_assertions(self.types().context("--type needs the kernel's types")?)?;
        }
        Ok(())
    }

    pub fn remarks_on_assertions(&self) -> Vec<String> {
        self.chooser.remarks()
    }

    pub fn forget_what_has_changed(&mut self) {
        if self.origin.has_changed() {
            self.symbols.forget();
            self.types.forget();
            self.sites.forget();
            self.merged_caches.forget();
        }
    }

    pub fn symbol_table(&self) -> Result<&SymbolTable> {
        Ok(&self.symbols.require(|| self.origin.symbols())?.table)
    }

    pub fn types(&self) -> Result<&Types> {
        self.types.require(|| self.origin.types())
    }
}
