// SPDX-License-Identifier: GPL-2.0

//! Samples a static x86-64 program with a timer, and prints what the module would credit.

#![deny(unsafe_code)]

#[path = "../../../rust"]
mod abstractions {
    pub(crate) mod code {
        #[expect(dead_code, reason = "a program is never idle")]
        pub(crate) mod access;
    }
}
#[expect(dead_code, reason = "a program cannot tell when its timer was due")]
#[path = "../../../src/credit/mod.rs"]
mod credit;
#[path = "../../../src/decode/x86_64/mod.rs"]
mod decode;

#[expect(dead_code, reason = "only programs are read here")]
mod elf;
mod heap;
#[expect(unsafe_code)]
mod process;
mod sampler;
mod stopped;

use abstractions::code::access::Credit;
use anyhow::{bail, Context, Result};
use credit::{credit, Interrupt};
use decode::Native;
use elf::ElfImage;
use std::{
    io::{stdout, BufWriter, Write},
    os::unix::process::ExitStatusExt,
    process::ExitCode,
};
use stopped::Stopped;

/// As with `env`, this is unlikely to be the status of the program.
const FAILURE: u8 = 125;

fn main() -> ExitCode {
    ExitCode::from(run().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        FAILURE
    }))
}

fn run() -> Result<u8> {
    let command: Vec<_> = std::env::args_os().skip(1).collect();
    let Some(name) = command.first() else {
        bail!("usage: scripts/silicon PROGRAM [ARG...]");
    };
    let name = name.to_string_lossy();
    let mut process = process::Process::start(&command).with_context(|| format!("{name:?}"))?;
    let image = ElfImage::of_program(&process.executable()?, process.entry_point()?)
        .with_context(|| format!("{name:?}"))?;
    let index = heap::index_of::<Native>(&image);

    let mut sampler = sampler::Sampler::new(process.id())?;
    process.release()?;
    let mut output = BufWriter::new(stdout().lock());
    sampler.for_each(|registers| {
        let cpu = Stopped::new(&registers, &image);
        match credit(Some(&index), &cpu, Interrupt::Maskable) {
            Credit::Access(access, _) => writeln!(output, "{:#x}", access.address),
            Credit::Lost(..) => writeln!(output, "lost"),
            _ => writeln!(output, "none"),
        }
    })?;
    output.flush()?;

    let status = process.wait()?;
    let by_signal = status.signal().map(|signal| 128 + signal);
    Ok(status
        .code()
        .or(by_signal)
        .map_or(FAILURE, |code| code as u8))
}
