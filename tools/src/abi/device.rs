// SPDX-License-Identifier: GPL-2.0

//! Where the module's device is, and what its refusals mean.

use anyhow::{anyhow, Error};
use std::{io, path::Path};

pub const PATH: &str = "/dev/perf_addrinfo";
pub const NOT_LOADED: &str = "perf_addrinfo is not loaded: run 'modprobe perf_addrinfo'";

/// `purpose` is what it was opened for, such as "looking up addresses".
pub fn explain(error: io::Error, purpose: &str) -> Error {
    match error.raw_os_error() {
        Some(libc::ENOENT) if Path::new("/sys/module/perf_addrinfo").exists() => {
            anyhow!("perf_addrinfo is loaded, but {PATH} is missing: in a container, pass it in")
        }
        Some(libc::ENOENT | libc::ENODEV) => anyhow!(NOT_LOADED),
        Some(libc::EACCES) => anyhow!("{purpose} needs CAP_PERFMON: run it with sudo"),
        Some(libc::EPERM) => anyhow!(
            "{PATH}: not permitted. Kernel lockdown forbids it, if that is on: see kernel_lockdown(7)"
        ),
        _ => Error::new(error).context(PATH),
    }
}
