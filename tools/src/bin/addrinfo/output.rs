// SPDX-License-Identifier: GPL-2.0

//! Where a result goes. A file is replaced only by a complete one, and a recording never is.

use anyhow::{bail, Context, Result};
use std::{
    fs::{self, File, Permissions},
    io::{self, BufWriter, IsTerminal, Read, Write},
    os::{
        fd::AsFd,
        unix::fs::{MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};
use tempfile::NamedTempFile;

pub enum Output {
    Standard,
    /// Such as a pipe or `/dev/null`, which must not be replaced.
    Special(PathBuf),
    File(PathBuf),
}

impl Output {
    /// Finds out now, before any long work, whether the result could be written.
    pub fn new(path: Option<&Path>, inputs: &[&Path]) -> Result<Self> {
        match path.filter(|&path| path != Path::new("-") && path != Path::new("/dev/stdout")) {
            Some(path) => {
                Self::file(path, inputs).with_context(|| format!("cannot write {}", path.display()))
            }
            None => Ok(Self::Standard),
        }
    }

    fn file(path: &Path, inputs: &[&Path]) -> Result<Self> {
        let path = match fs::metadata(path) {
            Ok(existing) if existing.is_dir() => bail!("it is a directory"),
            Ok(existing) if !existing.is_file() => return Ok(Self::Special(path.into())),
            Ok(existing) => {
                let path = path.canonicalize()?;
                let places = [Ok(existing), fs::metadata(path.parent().unwrap_or(&path))];
                let identity = |file: fs::Metadata| (file.dev(), file.ino());
                let places: Vec<_> = places.into_iter().flatten().map(identity).collect();
                let mut inputs = inputs.iter().flat_map(|input| metadata_of(input));
                if inputs.any(|input| places.contains(&identity(input))) {
                    bail!("it is an input");
                } else if is_recording(&path) {
                    bail!("it is a recording: choose another name");
                }
                path
            }
            Err(_) => std::path::absolute(path)?,
        };
        beside(&path)?;
        Ok(Self::File(path))
    }

    pub fn is_terminal(&self) -> bool {
        matches!(self, Self::Standard) && io::stdout().is_terminal()
    }

    pub fn write(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let buffered = |out: &mut dyn Write| {
            let mut out = BufWriter::new(out);
            write(&mut out).and_then(|()| out.flush())
        };
        let (path, result) = match self {
            Self::Standard => {
                return buffered(&mut io::stdout().lock()).context("cannot write the result")
            }
            Self::Special(path) => (
                path,
                File::create(path).and_then(|mut file| buffered(&mut file)),
            ),
            Self::File(path) => (path, replace(path, buffered)),
        };
        result.with_context(|| format!("cannot write {}", path.display()))
    }
}

fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut new = beside(path)?;
    if let Ok(old) = fs::metadata(path) {
        new.as_file().set_permissions(old.permissions())?;
    }
    write(new.as_file_mut())?;
    new.as_file().sync_all()?;
    new.persist(path)?;
    Ok(())
}

fn beside(path: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder
        .prefix(".addrinfo")
        .permissions(Permissions::from_mode(0o666));
    // The error would name a temporary file that the user never heard of.
    builder
        .tempfile_in(path.parent().unwrap_or(path))
        .map_err(|error| error.kind().into())
}

fn metadata_of(input: &Path) -> io::Result<fs::Metadata> {
    match input == Path::new("-") {
        true => File::from(io::stdin().as_fd().try_clone_to_owned()?).metadata(),
        false => fs::metadata(input),
    }
}

pub fn is_recording(path: &Path) -> bool {
    let mut magic = [0; 8];
    let is_read = File::open(path)
        .and_then(|mut file| file.read_exact(&mut magic))
        .is_ok();
    is_read && [b"PERFILE2", b"2ELIFREP"].contains(&&magic)
}
