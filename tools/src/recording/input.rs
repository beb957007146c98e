// SPDX-License-Identifier: GPL-2.0

//! Opens what the user named, and shows how much of it has been read.

use anyhow::{bail, Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::{
    fs::{self, File},
    io::{self, IsTerminal},
    os::fd::AsFd,
    path::{Path, PathBuf},
};

/// A smaller file is done before anybody could read a bar.
const LONG_FILE: u64 = 200 << 20;

pub struct Input {
    pub file: File,
    /// Of `perf record --threads`, which leaves one for each thread.
    pub more_data: Vec<PathBuf>,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let mut more_data = Vec::new();
        let file = if path == Path::new("-") {
            if io::stdin().is_terminal() {
                bail!("is a terminal: pipe a recording in, or name a file");
            }
            io::stdin().as_fd().try_clone_to_owned()?.into()
        } else if path.is_dir() {
            for entry in fs::read_dir(path)? {
                let part = entry?.path();
                if part.file_stem().is_some_and(|stem| stem == "data") && part.extension().is_some()
                {
                    more_data.push(part);
                }
            }
            File::open(path.join("data")).context("is a directory, but not one of perf's")?
        } else {
            File::open(path).map_err(explain)?
        };
        Ok(Self { file, more_data })
    }

    pub fn progress(&self) -> ProgressBar {
        let parts = self.more_data.iter().map(fs::metadata);
        let size = parts
            .chain([self.file.metadata()])
            .flatten()
            .map(|file| file.len())
            .sum();
        match ProgressStyle::with_template("reading {wide_bar} {bytes} of {total_bytes}") {
            Ok(style) if size >= LONG_FILE => ProgressBar::new(size)
                .with_style(style)
                .with_finish(ProgressFinish::AndClear),
            _ => ProgressBar::hidden(),
        }
    }
}

fn explain(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::NotFound => {
            anyhow::anyhow!("no such file: make a recording with 'perf record --addr-decode', or see 'addrinfo sample --help'")
        }
        io::ErrorKind::PermissionDenied => {
            anyhow::anyhow!("permission denied: perf lets only the user who recorded it read it")
        }
        _ => error.into(),
    }
}
