// SPDX-License-Identifier: GPL-2.0

//! `addrinfo doctor`: says what this machine lacks, and what to do about it.

use crate::{
    kernel::{Origin, Running},
    output::Output,
    sampling::{self, Counters, Mode, Reading, Target},
    text::ForTerminal,
};
use anyhow::{ensure, Result};
use std::{fs, process::ExitCode};

pub fn run() -> Result<ExitCode> {
    let kernel = Running::new();
    let (mode, sampling) = match Mode::detect() {
        Ok(mode) => (Some(mode), source(mode)),
        Err(error) => (None, Err(error)),
    };
    let status = if sampling.is_ok() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    };
    let mut checks = vec![("sampling", sampling)];
    checks.extend(mode.map(|mode| ("mode", Ok(describe(mode).into()))));
    checks.extend([
        (
            "struct fields",
            kernel.types().map(|_| "the kernel has BTF".into()),
        ),
        ("symbols", symbols(&kernel)),
        ("cache names", merging(&kernel, mode)),
    ]);
    checks.extend(mode.map(|mode| ("allocation sites", sites(mode))));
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

fn describe(mode: Mode) -> &'static str {
    match mode {
        Mode::Patched => "patched kernel: perf events carry the records",
        Mode::Stock => "stock kernel: the module owns the counters, and some answers are coarser",
    }
}

fn source(mode: Mode) -> Result<String> {
    let target = Target::new(&[], None, false)?;
    let (_, source) = Counters::open(mode, sampling::candidates(), &target, 1, Reading::Samples)?;
    let is_measured = source.events.iter().any(|event| event.is_measured);
    Ok(verdict(
        &source.description,
        is_measured,
        &source.passed_over,
    ))
}

fn verdict(source: &str, is_measured: bool, passed_over: &[String]) -> String {
    match passed_over {
        [] if is_measured => source.into(),
        [] => format!("{source}. Latency and cache misses would take x86's PEBS or IBS"),
        _ => format!("{source}, as there are {}", passed_over.join("; and ")),
    }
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

fn merging(kernel: &Running, mode: Option<Mode>) -> Result<String> {
    let merged: usize = kernel
        .merged_caches()?
        .iter()
        .map(Vec::len)
        .filter(|&names| names > 1)
        .sum();
    let otherwise = match mode {
        Some(Mode::Patched) => "rely on sites and --type",
        _ => "use --type",
    };
    ensure!(
        merged == 0,
        "{merged} caches are merged with others: boot with slab_nomerge, or {otherwise}"
    );
    Ok("no cache is merged".into())
}

fn sites(mode: Mode) -> Result<String> {
    ensure!(mode == Mode::Patched, "kmalloc objects get no type: sites take a kernel with the patches and CONFIG_MEM_ALLOC_PROFILING");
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_machine_whose_pebs_fails_is_told_why_and_not_that_it_has_none() {
        let said = verdict(
            "decoded cycles",
            false,
            &["no PEBS loads: it is busy".into()],
        );
        assert!(said.contains("it is busy") && !said.contains("would take"));
    }
}
