// SPDX-License-Identifier: GPL-2.0

//! `addrinfo doctor`: says what this machine lacks, and what to do about it.

use crate::{
    kernel::{Origin, Running},
    output::Output,
    sampling::{self, Counters, Target},
    text::ForTerminal,
};
use anyhow::{ensure, Result};
use std::{fs, process::ExitCode};

pub fn run() -> Result<ExitCode> {
    let kernel = Running::new();
    let sampling = source();
    let status = if sampling.is_ok() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    };
    let checks = [
        ("sampling", sampling),
        (
            "struct fields",
            kernel.types().map(|_| "the kernel has BTF".into()),
        ),
        ("symbols", symbols(&kernel)),
        ("cache names", merging(&kernel)),
        ("allocation sites", sites()),
    ];
    Output::Standard.write(|out| {
        checks.iter().try_for_each(|(topic, result)| match result {
            Ok(found) => writeln!(out, "ok       {topic:16}  {}", ForTerminal(found)),
            Err(lack) => writeln!(
                out,
                "missing  {topic:16}  {}",
                ForTerminal(format_args!("{lack:#}"))
            ),
        })
    })?;
    Ok(status)
}

fn source() -> Result<String> {
    sampling::probe()?;
    let (_, source) = Counters::open(
        sampling::candidates(),
        &Target::new(&[], None, false)?,
        1,
        false,
    )?;
    Ok(match source.events.iter().any(|event| event.is_measured) {
        true => source.description,
        false => format!(
            "{}. Latency and cache misses would take x86's PEBS or IBS",
            source.description
        ),
    })
}

fn symbols(kernel: &Running) -> Result<String> {
    let symbols = kernel.symbols()?;
    ensure!(
        symbols.table.address_of("init_task").is_some(),
        "variables have none: build the kernel with CONFIG_KALLSYMS_ALL"
    );
    Ok(match symbols.has_sizes() {
        true => "from kallsyms, with sizes from vmlinux".into(),
        false => {
            "from kallsyms. Read-only data would have them too if vmlinux were installed".into()
        }
    })
}

fn merging(kernel: &Running) -> Result<String> {
    let merged: usize = kernel
        .merged_caches()?
        .iter()
        .map(Vec::len)
        .filter(|&names| names > 1)
        .sum();
    ensure!(merged == 0, "{merged} caches are merged with others: boot with slab_nomerge, or rely on sites and --type");
    Ok("no cache is merged".into())
}

fn sites() -> Result<String> {
    let is_built = fs::exists("/proc/sys/vm/mem_profiling")?;
    ensure!(
        is_built,
        "kmalloc objects get no type: build the kernel with CONFIG_MEM_ALLOC_PROFILING"
    );
    let switch = fs::read_to_string("/proc/sys/vm/mem_profiling").unwrap_or_default();
    ensure!(
        switch.trim() != "0",
        "kmalloc objects get no type: boot with sysctl.vm.mem_profiling=1"
    );
    Ok("the kernel tags allocations".into())
}
