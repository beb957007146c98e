// SPDX-License-Identifier: GPL-2.0

//! Compares a decoder, or the samples that it made, with a disassembler, and prints the tally.

#![deny(unsafe_code)]

#[path = "../../../rust"]
mod abstractions {
    pub(crate) mod access;
}
#[expect(dead_code, reason = "only words are read here")]
#[path = "../../../tools/src/live/kcore.rs"]
mod kcore;

mod arm64;
mod script;
mod tally;
mod x86_64;

use anyhow::{bail, Context, Result};
use object::elf::{EM_AARCH64, EM_X86_64};
use serde_json::Value;
use std::{fs::File, io::Read};

const USAGE: &str = "usage: decoder-oracle image ELF-FILE...
       perf script -F cpu,addr,addrinfo,iregs | decoder-oracle samples [--vmlinux ARM64-FILE]";

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let script = std::io::stdin().lock();
    let tally = match arguments.split_first() {
        Some((mode, files)) if mode == "image" && !files.is_empty() => compare_images(files)?,
        Some((mode, [])) if mode == "samples" => x86_64::samples::compare(script)?.to_json(),
        Some((mode, [option, vmlinux])) if mode == "samples" && option == "--vmlinux" => {
            let text = arm64::text::Text::read(vmlinux).with_context(|| vmlinux.clone())?;
            arm64::samples::compare(script, &text)?.to_json()
        }
        _ => bail!(USAGE),
    };
    println!("{tally:#}");
    Ok(())
}

fn compare_images(paths: &[String]) -> Result<Value> {
    let first = &paths[0];
    match machine(first).with_context(|| first.clone())? {
        EM_X86_64 => Ok(x86_64::image::compare(paths)?.to_json()),
        EM_AARCH64 => Ok(arm64::image::compare(paths)?.to_json()),
        _ => bail!("{first}: give ELF files for x86-64 or arm64"),
    }
}

/// The `e_machine` of an ELF header.
fn machine(path: &str) -> Result<u16> {
    let mut header = [0; 20];
    File::open(path)?.read_exact(&mut header)?;
    let [.., low, high] = header;
    Ok(u16::from_le_bytes([low, high]))
}
