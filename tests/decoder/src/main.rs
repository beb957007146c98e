// SPDX-License-Identifier: GPL-2.0

//! Compares the module's decoder, or the samples that it made, with iced-x86, and prints the tally.

#![deny(unsafe_code)]

#[path = "../../../rust"]
mod abstractions {
    pub(crate) mod access;
}
#[path = "../../../src/decode/x86_64/mod.rs"]
mod decode;
#[expect(dead_code, reason = "only words are read here")]
#[path = "../../../tools/src/live/kcore.rs"]
mod kcore;

mod cpu;
mod image;
mod reference;
mod samples;
mod tally;

#[cfg(test)]
#[expect(unsafe_code)]
mod bit_tests;
#[cfg(test)]
mod encoding_tests;
#[cfg(test)]
mod rule_tests;

use anyhow::{bail, Result};

const USAGE: &str = "usage: decoder-oracle image ELF-FILE...
       perf script -F cpu,addr,addrinfo,ip,iregs | decoder-oracle samples";

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let tally = match arguments.split_first() {
        Some((mode, files)) if mode == "image" && !files.is_empty() => image::compare(files)?,
        Some((mode, [])) if mode == "samples" => samples::compare(std::io::stdin().lock())?,
        _ => bail!(USAGE),
    };
    println!("{:#}", tally.to_json());
    Ok(())
}
