// SPDX-License-Identifier: GPL-2.0

//! Compares a decoder, or the samples that it made, with a disassembler or a CPU.

#![deny(unsafe_code)]

#[path = "../../../rust"]
mod abstractions {
    pub(crate) mod code {
        pub(crate) mod access;
    }
}
#[cfg_attr(not(test), expect(dead_code, reason = "only tests have a clock"))]
#[path = "../../../src/credit/mod.rs"]
mod credit;
#[expect(dead_code, reason = "only words are read here")]
#[path = "../../../tools/src/memory.rs"]
mod memory;

#[path = "../../silicon/src/elf.rs"]
mod elf;
#[path = "../../silicon/src/heap.rs"]
mod heap;
#[expect(dead_code, reason = "a program is never let run freely")]
#[expect(unsafe_code)]
#[path = "../../silicon/src/process.rs"]
mod process;
#[path = "../../silicon/src/stopped.rs"]
mod stopped;

mod arm64;
mod arrival;
mod before;
mod evaluate;
#[cfg(test)]
mod lateness_tests;
mod script;
mod tally;
mod x86_64;

use anyhow::{bail, Context, Result};
use object::elf::{EM_AARCH64, EM_X86_64};
use serde_json::Value;
use std::{fs::File, io::Read};

const USAGE: &str = "usage: decoder-oracle image ELF-FILE...
       decoder-oracle before VMLINUX
       decoder-oracle step MOST-STEPS STATIC-PROGRAM [ARG...]
       perf script -F cpu,addr,addrinfo,iregs | decoder-oracle samples [--vmlinux ARM64-FILE]";

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let script = std::io::stdin().lock();
    let tally = match arguments.split_first() {
        Some((mode, files)) if mode == "image" && !files.is_empty() => compare_images(files)?,
        Some((mode, [vmlinux])) if mode == "before" => {
            compare_ways(vmlinux).with_context(|| vmlinux.clone())?
        }
        Some((mode, [most, command @ ..])) if mode == "step" && !command.is_empty() => {
            let most = most.parse().context(USAGE)?;
            x86_64::steps::compare(most, command)?
        }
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

fn compare_ways(vmlinux: &str) -> Result<Value> {
    let data = std::fs::read(vmlinux)?;
    match machine(vmlinux)? {
        EM_X86_64 => before::compare::<x86_64::flow::Disassembly>(&data),
        EM_AARCH64 => before::compare::<arm64::flow::Disassembly>(&data),
        _ => bail!("give a vmlinux for x86-64 or arm64"),
    }
}

/// The `e_machine` of an ELF header.
fn machine(path: &str) -> Result<u16> {
    let mut header = [0; 20];
    File::open(path)?.read_exact(&mut header)?;
    let [.., low, high] = header;
    Ok(u16::from_le_bytes([low, high]))
}
