// SPDX-License-Identifier: GPL-2.0

//! `addrinfo diff`: compares two recordings, each with the types of its own kernel.

use super::{
    analysis::{lack_for_sharing, Analysis},
    options::{Assertions, KernelFiles},
};
use crate::{
    model::{diff, Detail},
    output::Output,
    text::{self, ForTerminal},
    view,
};
use anyhow::{ensure, Result};
use clap::ValueHint::{AnyPath, FilePath};
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  addrinfo diff before.data after.data
  addrinfo diff before.data after.data --vmlinux old/vmlinux --vmlinux new/vmlinux";

/// Compare two recordings, field by field
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// The recording from before the change
    #[arg(value_hint = AnyPath)]
    before: PathBuf,

    /// The one from after it
    #[arg(value_hint = AnyPath)]
    after: PathBuf,

    /// Count this event only. Without it, all are added up, and each sample counts once
    #[arg(short, long = "event", value_name = "NAME")]
    events: Vec<String>,

    #[command(flatten)]
    assertions: Assertions,

    /// One JSON object on each line
    #[arg(long)]
    json: bool,

    /// Write to this file, which is replaced only once the new one is complete
    #[arg(short, long, value_name = "FILE", value_hint = FilePath)]
    output: Option<PathBuf>,

    /// In text, show every row and not only the largest changes
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    kernel: KernelFiles,
}

pub fn run(options: &Options) -> Result<()> {
    let paths = [options.before.as_path(), &options.after];
    let output = Output::new(
        options.output.as_deref(),
        &options.kernel.paths().chain(paths).collect::<Vec<_>>(),
    )?;
    let files = options.kernel.open()?;
    let detail = Detail {
        accesses: true,
        ..Detail::default()
    };
    let read = |path| {
        Analysis::of(
            path,
            &options.events,
            detail,
            &files,
            &options.assertions.types,
        )
    };
    let both = [read(paths[0])?, read(paths[1])?];

    let provenances = both
        .each_ref()
        .map(|analysis| &analysis.recording.provenance);
    files.check_against(&provenances)?;
    ensure!(
        provenances[0].kernel.build_id == provenances[1].kernel.build_id || files.kallsyms.is_none() && files.btf.is_none(),
        "the recordings are of two kernels, and --kallsyms or --btf fits only one: pass --vmlinux for each"
    );
    // A struct may be new, or gone.
    both[0]
        .kernel
        .check_assertions()
        .or_else(|_| both[1].kernel.check_assertions())?;
    let profiles = both.each_ref().map(|analysis| analysis.profile(&[]));
    super::remark_on_assertions(&both.each_ref().map(|analysis| &analysis.kernel));

    let changes = diff::of_fields(profiles.each_ref());
    let sharing = match profiles.iter().find_map(lack_for_sharing) {
        Some(lack) => {
            text::complain(format_args!("note: sharing is not compared, since {lack}"));
            Vec::new()
        }
        None => diff::of_sharing([&both[0].sharing(), &both[1].sharing()]),
    };
    let headlines = [("before:", &profiles[0]), ("after: ", &profiles[1])]
        .map(|(when, profile)| format!("{when} {}", view::headline(profile)));
    output.write(|out| {
        if options.json {
            headlines.iter().for_each(text::complain);
            return view::diff::write_json(out, &changes, &sharing);
        }
        headlines
            .iter()
            .try_for_each(|line| writeln!(out, "{}", ForTerminal(line)))?;
        view::diff::write(out, &changes, &sharing, options.all)
    })
}
