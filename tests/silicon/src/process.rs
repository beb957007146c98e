// SPDX-License-Identifier: GPL-2.0

//! Starts a program, and holds it before its first instruction.

use anyhow::{ensure, Context, Result};
use nix::{
    libc::AT_ENTRY,
    sys::{
        ptrace,
        wait::{waitpid, WaitStatus},
    },
    unistd::Pid,
};
use std::{
    ffi::OsString,
    fs, io,
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus},
};

/// It is killed if this is dropped first.
pub(crate) struct Process(Child);

impl Process {
    /// Its standard output goes to standard error.
    pub(crate) fn start(command: &[OsString]) -> Result<Self> {
        let mut builder = Command::new(&command[0]);
        builder.args(&command[1..]).stdout(io::stderr());
        // SAFETY: It makes one system call, and touches no lock and no heap.
        unsafe { builder.pre_exec(|| Ok(ptrace::traceme()?)) };
        let process = Self(builder.spawn().context("cannot run it")?);
        let status = waitpid(process.id(), None)?;
        ensure!(
            matches!(status, WaitStatus::Stopped(..)),
            "it ended at once"
        );
        Ok(process)
    }

    pub(crate) fn id(&self) -> Pid {
        Pid::from_raw(self.0.id() as i32)
    }

    pub(crate) fn executable(&self) -> Result<Vec<u8>> {
        fs::read(format!("/proc/{}/exe", self.id())).context("cannot read the program")
    }

    /// Where the kernel has put the entry point of its file.
    pub(crate) fn entry_point(&self) -> Result<u64> {
        let vector = fs::read(format!("/proc/{}/auxv", self.id()))?;
        let entry = |pair: &[u8]| pair.strip_prefix(&AT_ENTRY.to_ne_bytes())?.try_into().ok();
        let found = vector.chunks(16).find_map(entry);
        Ok(u64::from_ne_bytes(
            found.context("it is not a 64-bit program")?,
        ))
    }

    /// Lets it run freely.
    pub(crate) fn release(&self) -> Result<()> {
        Ok(ptrace::detach(self.id(), None)?)
    }

    pub(crate) fn wait(&mut self) -> Result<ExitStatus> {
        Ok(self.0.wait()?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if it has gone already.
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
