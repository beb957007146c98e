// SPDX-License-Identifier: GPL-2.0

//! Has the module time the waits for locks: see `uapi/perf_addrinfo_locks.h`.

use super::{
    collector::Feed,
    refusal,
    target::{Target, Tasks},
};
use crate::{
    abi::{
        device,
        waits::{self, Waits},
    },
    bytes::Bytes,
    profile::Tally,
};
use anyhow::{anyhow, ensure, Error, Result};
use std::{fs::File, io, os::fd::AsRawFd, thread, time::Duration};

const WATCH_MAX: usize = 65536;
const WAITS_MAX: usize = 512;
const WATCH_CHILDREN: u32 = 1 << 0;
const WATCH_CGROUP: u32 = 1 << 1;
const IOC_WATCH_LOCKS: libc::Ioctl = libc::_IOW::<Watch>(b'$' as u32, 0x13);
const IOC_TAKE_WAITS: libc::Ioctl = libc::_IOW::<Take>(b'$' as u32, 0x14);
const PURPOSE: &str = "watching locks";
/// A table is busy for a microsecond, unless the task that has it is preempted.
const RETRY: Duration = Duration::from_millis(1);

/// `struct perf_addrinfo_watch`.
#[repr(C)]
struct Watch {
    pids: u64,
    cpus: u64,
    pid_count: u32,
    cpu_count: u32,
    flags: u32,
    cgroup_fd: i32,
}

/// `struct perf_addrinfo_take`.
#[repr(C)]
struct Take {
    waits: u64,
    table: u32,
    flags: u32,
}

/// Takes the waits that the module adds up. Dropping it ends the watching.
pub struct LockWatch {
    file: File,
    tables: u32,
    rows: Vec<u8>,
}

impl LockWatch {
    /// Opens the device. Nothing is watched before the collector starts.
    pub fn open() -> Result<Self> {
        Ok(Self {
            file: File::open(device::PATH).map_err(|error| device::explain(error, PURPOSE))?,
            tables: 0,
            rows: vec![0; WAITS_MAX * waits::SIZE],
        })
    }

    /// Returns the number of rows.
    fn take(&mut self, table: u32) -> io::Result<usize> {
        let request = Take {
            waits: self.rows.as_mut_ptr() as u64,
            table,
            flags: 0,
        };
        // SAFETY: The buffer has room for as many rows as the request may write.
        let rows =
            unsafe { libc::ioctl(self.file.as_raw_fd(), IOC_TAKE_WAITS, &raw const request) };
        usize::try_from(rows).map_err(|_| io::Error::last_os_error())
    }

    /// Empties every table, and calls `meanwhile` for as long as one is busy.
    fn drain_with(&mut self, tally: &mut Tally, mut meanwhile: impl FnMut(&mut Tally)) {
        tally.has_watched_locks |= self.tables != 0;
        for table in 0..self.tables {
            let rows = loop {
                match self.take(table) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                        thread::sleep(RETRY);
                        meanwhile(tally);
                    }
                    Err(error) => {
                        log::warn!("no more waits: {:#}", explain(error));
                        return self.tables = 0;
                    }
                    Ok(rows) => break rows,
                }
            };
            let rows = self.rows.chunks_exact(waits::SIZE).take(rows);
            rows.filter_map(|row| Waits::parse(Bytes::new(row, false)))
                .for_each(|waits| tally.count_waits(waits));
        }
    }
}

impl Feed for LockWatch {
    fn start(&mut self, target: &Target) -> Result<()> {
        let (pids, flags, cgroup_fd) = match &target.tasks {
            Tasks::All => (Vec::new(), 0, 0),
            Tasks::Cgroup(cgroup) => (Vec::new(), WATCH_CGROUP, cgroup.directory.as_raw_fd()),
            Tasks::Processes(_) => (target.pids(), 0, 0),
            Tasks::Children(_) => (Vec::new(), WATCH_CHILDREN, 0),
        };
        // An empty list would stand for every task.
        let has_ended = pids.is_empty() && matches!(target.tasks, Tasks::Processes(_));
        ensure!(!has_ended, refusal::NOTHING_TO_SAMPLE);
        let cpus: Vec<u32> = target
            .cpus
            .iter()
            .filter(|_| !target.has_all_cpus)
            .collect();
        let request = Watch {
            pids: pids.as_ptr() as u64,
            cpus: cpus.as_ptr() as u64,
            pid_count: pids.len() as u32,
            cpu_count: cpus.len() as u32,
            flags,
            cgroup_fd,
        };
        // SAFETY: The request only reads itself and the two arrays, which are as long as it says.
        let tables =
            unsafe { libc::ioctl(self.file.as_raw_fd(), IOC_WATCH_LOCKS, &raw const request) };
        self.tables = u32::try_from(tables).map_err(|_| explain(io::Error::last_os_error()))?;
        Ok(())
    }

    fn wait(&self, milliseconds: i32) {
        thread::sleep(Duration::from_millis(milliseconds.unsigned_abs().into()));
    }

    fn drain(&mut self, tally: &mut Tally) {
        self.drain_with(tally, |_| ());
    }

    fn finish(mut self, tally: &mut Tally) {
        self.drain(tally);
    }
}

/// Samples, and beside them the waits for locks if the kernel can give those.
impl<Samples: Feed> Feed for (Samples, Option<LockWatch>) {
    fn name_tasks(&mut self, target: &Target) -> Result<()> {
        self.0.name_tasks(target)
    }

    fn start(&mut self, target: &Target) -> Result<()> {
        if let Some(Err(error)) = self.1.as_mut().map(|locks| locks.start(target)) {
            log::warn!("no waits for locks: {error:#}");
        }
        self.0.start(target)
    }

    fn wait(&self, milliseconds: i32) {
        self.0.wait(milliseconds);
    }

    fn drain(&mut self, tally: &mut Tally) {
        self.0.drain(tally);
        if let Some(locks) = &mut self.1 {
            locks.drain_with(tally, |tally| self.0.drain(tally));
        }
    }

    fn finish(self, tally: &mut Tally) {
        self.0.finish(tally);
        self.1.into_iter().for_each(|locks| locks.finish(tally));
    }
}

fn explain(error: io::Error) -> Error {
    match error.raw_os_error() {
        Some(libc::ENOTTY) => {
            anyhow!("this perf_addrinfo is too old for {PURPOSE}: load the new one")
        }
        Some(libc::EOPNOTSUPP) => {
            anyhow!("this kernel has no tracepoints for locks: build it with CONFIG_EVENT_TRACING")
        }
        Some(libc::ESRCH) => anyhow!(refusal::NOTHING_TO_SAMPLE),
        Some(libc::E2BIG) => anyhow!("-p takes at most {WATCH_MAX} threads: leave it out"),
        _ => device::explain(error, PURPOSE),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_requests_are_those_of_the_header() {
        assert_eq!(
            (IOC_WATCH_LOCKS, IOC_TAKE_WAITS),
            (0x4020_2413, 0x4010_2414)
        );
    }
}
