// SPDX-License-Identifier: GPL-2.0

//! Reads a recording for a subcommand, and tells the user how that goes.

use crate::messages::complain;
use addrinfo::{source::recording::Input, Analysis, Settings};
use anyhow::{ensure, Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::{
    fs::File,
    io::{self, IsTerminal},
    os::fd::AsFd,
    path::Path,
};

/// A smaller file is done before anybody could read a bar.
const LONG_FILE: u64 = 200 << 20;

pub fn read(path: &Path, settings: &Settings) -> Result<Analysis> {
    let (name, input) = match path == Path::new("-") {
        true => ("standard input".into(), standard_input()),
        false => (path.display().to_string(), Input::open(path)),
    };
    let analysis = input.and_then(|input| Analysis::read(with_progress(input)?, settings));
    let analysis = analysis.with_context(|| name.clone())?;
    for warning in &analysis.recording.warnings {
        complain(format_args!("warning: {name}: {warning}"));
    }
    Ok(analysis)
}

fn standard_input() -> Result<Input> {
    let is_piped = !io::stdin().is_terminal();
    ensure!(
        is_piped,
        "is a terminal: pipe a recording in, or name a file"
    );
    Ok(File::from(io::stdin().as_fd().try_clone_to_owned()?).into())
}

fn with_progress(mut input: Input) -> Result<Input> {
    if let size @ LONG_FILE.. = input.size() {
        let style = ProgressStyle::with_template("reading {wide_bar} {bytes} of {total_bytes}")?;
        let bar = ProgressBar::new(size).with_finish(ProgressFinish::AndClear);
        bar.set_style(style);
        input.on_progress = Box::new(move |size| bar.inc(size));
    }
    Ok(input)
}
