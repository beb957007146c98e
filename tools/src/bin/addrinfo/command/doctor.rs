// SPDX-License-Identifier: GPL-2.0

//! `addrinfo doctor`: says what this machine lacks, and what to do about it.

use crate::{output::Output, text::ForTerminal};
use addrinfo::{
    kernel::Kernel,
    source::sampling::{self, Backend, Counters, Reading, Target},
};
use anyhow::{ensure, Context, Result};
use std::{fs, process::ExitCode};

pub fn run() -> Result<ExitCode> {
    let kernel = Kernel::running(&[]);
    let (backend, sampling) = match Backend::detect() {
        Ok(backend) => (Some(backend), event_set(backend)),
        Err(error) => (None, Err(error)),
    };
    let status = ExitCode::from(u8::from(sampling.is_err()));
    let mut checks = vec![("sampling", sampling)];
    checks.extend(backend.map(|backend| ("mode", Ok(describe(backend).into()))));
    checks.extend([
        (
            "struct fields",
            kernel.types().map(|_| "the kernel has BTF".into()),
        ),
        ("symbols", symbols(&kernel)),
        ("kernel code", code(&kernel)),
    ]);
    checks.extend(backend.map(|backend| ("allocation sites", sites(backend))));
    Output::Standard.write(|out| {
        checks.iter().try_for_each(|(topic, result)| {
            let (state, text) = match result {
                Ok(found) => ("ok", found.clone()),
                Err(lack) => ("missing", format!("{lack:#}")),
            };
            writeln!(out, "{state:7}  {topic:16}  {}", ForTerminal(text))
        })
    })?;
    Ok(status)
}

fn describe(backend: Backend) -> &'static str {
    match backend {
        Backend::Patched => "patched kernel: perf events carry the records",
        Backend::Stock => {
            "stock kernel: the module owns the counters, and some answers are coarser"
        }
    }
}

fn event_set(backend: Backend) -> Result<String> {
    let target = Target::new(&[], None, false)?;
    let sets = sampling::candidates();
    let (_, set) = Counters::open(backend, sets, &target, 1, Reading::Samples)?;
    let is_measured = set.is_measured();
    Ok(verdict(&set.description, is_measured, &set.passed_over))
}

fn verdict(set: &str, is_measured: bool, passed_over: &[String]) -> String {
    match passed_over {
        [] if is_measured => set.into(),
        [] => format!("{set}. Latency and cache misses would take x86's PEBS or IBS"),
        _ => format!("{set}, as there are {}", passed_over.join("; and ")),
    }
}

fn symbols(kernel: &Kernel) -> Result<String> {
    let symbols = kernel.symbols()?;
    ensure!(
        symbols.has_variables(),
        "variables have none: build the kernel with CONFIG_KALLSYMS_ALL"
    );
    Ok(match symbols.has_sizes() {
        true => "from kallsyms, with sizes from vmlinux".into(),
        false => "from kallsyms. More of the data would have them if vmlinux were installed".into(),
    })
}

fn code(kernel: &Kernel) -> Result<String> {
    let found = kernel.check_code();
    found.context("merged caches and kmalloc objects get no type")?;
    Ok("it can be read, to find the types in merged caches and kmalloc".into())
}

fn sites(backend: Backend) -> Result<String> {
    ensure!(
        backend == Backend::Patched,
        "they take a kernel with the patches and CONFIG_MEM_ALLOC_PROFILING"
    );
    let is_built = fs::exists("/proc/sys/vm/mem_profiling")?;
    ensure!(is_built, "build the kernel with CONFIG_MEM_ALLOC_PROFILING");
    let switch = fs::read_to_string("/proc/sys/vm/mem_profiling").unwrap_or_default();
    ensure!(switch.trim() != "0", "boot with sysctl.vm.mem_profiling=1");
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
