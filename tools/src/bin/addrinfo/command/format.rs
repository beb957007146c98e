// SPDX-License-Identifier: GPL-2.0

//! The choice of output for a profile, which `top`, `locks` and `report` share.

use crate::{messages::complain, output::Output, view};
use addrinfo::profile::Profile;
use anyhow::{ensure, Result};
use clap::ValueHint::FilePath;
use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
    Html,
    Folded,
    Pprof,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct FormatOptions {
    /// One JSON object on each line
    #[arg(long, group = "format")]
    json: bool,

    /// One web page that needs no other file
    #[arg(long, group = "format", value_name = "FILE", value_hint = FilePath)]
    html: Option<Option<PathBuf>>,

    /// Folded stacks, for flame graphs
    #[arg(long, group = "format", value_name = "FILE", value_hint = FilePath)]
    folded: Option<Option<PathBuf>>,

    /// A pprof profile, with the data as labels
    #[arg(long, group = "format", value_name = "FILE", value_hint = FilePath)]
    pprof: Option<Option<PathBuf>>,

    /// Write to this file, which is replaced only once the new one is complete
    #[arg(short, long, value_name = "FILE", value_hint = FilePath)]
    pub output: Option<PathBuf>,

    /// In text, show every row and not only the hottest
    #[arg(long)]
    pub all: bool,
}

impl FormatOptions {
    pub fn format(&self) -> Format {
        match self {
            Self { json: true, .. } => Format::Json,
            Self { html: Some(_), .. } => Format::Html,
            Self {
                folded: Some(_), ..
            } => Format::Folded,
            Self { pprof: Some(_), .. } => Format::Pprof,
            _ => Format::Text,
        }
    }

    /// As in `--html FILE`.
    pub fn file_after_flag(&self) -> Option<&Path> {
        let flags = [&self.html, &self.folded, &self.pprof];
        flags.into_iter().find_map(|flag| flag.as_ref()?.as_deref())
    }

    pub fn wants_callers(&self) -> bool {
        matches!(self.format(), Format::Folded | Format::Pprof)
    }

    pub fn open(&self, after_flag: Option<&Path>, inputs: &[&Path]) -> Result<Output> {
        ensure!(
            after_flag.is_none() || self.output.is_none(),
            "two files are named for the output"
        );
        let output = Output::new(after_flag.or(self.output.as_deref()), inputs)?;
        ensure!(
            self.format() != Format::Pprof || !output.is_terminal(),
            "a pprof profile is binary: name a file with -o"
        );
        Ok(output)
    }

    /// For a view that is text or JSON. `write` gets the place of each profile.
    pub fn with_summaries(
        &self,
        output: &Output,
        profiles: &[Profile],
        write: impl Fn(&mut dyn Write, usize) -> io::Result<()>,
    ) -> Result<()> {
        output.write(|out| {
            if self.format() != Format::Json {
                return view::write_each(out, profiles, view::summary, write);
            }
            profiles.iter().flat_map(view::summary).for_each(complain);
            (0..profiles.len()).try_for_each(|place| write(out, place))
        })
    }

    pub fn write(&self, output: &Output, profiles: &[Profile], line_size: u64) -> Result<()> {
        let profiles = match self.format() {
            Format::Folded => only_one(profiles),
            _ => profiles,
        };
        // These formats have no place for it.
        if matches!(self.format(), Format::Json | Format::Folded | Format::Pprof) {
            profiles.iter().flat_map(view::summary).for_each(complain);
        }
        let mut each = profiles.iter();
        output.write(|out| match self.format() {
            Format::Text => view::table::write(out, profiles, self.all),
            Format::Json => each.try_for_each(|profile| view::rows::write(out, profile)),
            Format::Html => view::html::write(out, profiles, line_size),
            Format::Folded => each.try_for_each(|profile| view::folded::write(out, profile)),
            Format::Pprof => view::pprof::write(out, profiles),
        })
    }
}

/// The first that has samples, since a flame graph adds up all that it is given.
fn only_one(profiles: &[Profile]) -> &[Profile] {
    let mut filled = profiles.iter().filter(|one| one.totals.all.samples != 0);
    let Some(first) = filled.next() else {
        return profiles;
    };
    for other in filled {
        complain(format_args!(
            "note: folded stacks hold one event, so {} is left out: choose it with -e",
            other.subject.event
        ));
    }
    std::slice::from_ref(first)
}
