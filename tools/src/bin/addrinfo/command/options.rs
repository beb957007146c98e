// SPDX-License-Identifier: GPL-2.0

//! The options that several subcommands have.

use addrinfo::{kernel::Files, types::Assertion};
use anyhow::{Context, Result};
use clap::ValueHint::FilePath;
use std::{
    fs::File,
    path::{Path, PathBuf},
};

#[derive(clap::Args)]
pub struct Assertions {
    /// Take the objects of a cache, an allocation site or a symbol to be of this struct
    #[arg(long = "type", value_name = "CACHE|SITE|SYMBOL=STRUCT")]
    pub types: Vec<Assertion>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The recorded kernel")]
pub struct KernelFiles {
    /// Its vmlinux or vmlinuz, for types and code. May be repeated: the build id picks one
    #[arg(short = 'k', long, value_name = "FILE", value_hint = FilePath)]
    vmlinux: Vec<PathBuf>,

    /// One of its modules, plain or compressed. May be repeated likewise
    #[arg(long, value_name = "FILE", value_hint = FilePath)]
    module: Vec<PathBuf>,

    /// A copy of its /proc/kallsyms
    #[arg(long, value_name = "FILE", value_hint = FilePath)]
    kallsyms: Option<PathBuf>,

    /// A copy of its /sys/kernel/btf/vmlinux
    #[arg(long, value_name = "FILE", value_hint = FilePath)]
    btf: Option<PathBuf>,
}

impl KernelFiles {
    pub fn open(&self) -> Result<Files> {
        for path in self.kallsyms.iter().chain(&self.btf) {
            File::open(path).with_context(|| path.display().to_string())?;
        }
        let mut files = Files::open(&self.vmlinux, &self.module)?;
        (files.kallsyms, files.btf) = (self.kallsyms.clone(), self.btf.clone());
        Ok(files)
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let built = self.vmlinux.iter().chain(&self.module);
        let copied = self.kallsyms.iter().chain(&self.btf);
        built.chain(copied).map(PathBuf::as_path)
    }
}
