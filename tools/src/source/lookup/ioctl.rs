// SPDX-License-Identifier: GPL-2.0

//! `/dev/perf_addrinfo`, as `uapi/perf_addrinfo_lookup.h` defines it.

use crate::abi::{
    device::{self, PATH},
    records::Records,
};
use anyhow::Result;
use std::{fs, io, os::fd::AsRawFd};

const LOOKUP_MAX: usize = 65536;
const IOC_LOOKUP: libc::Ioctl = libc::_IOW::<Batch>(b'$' as u32, 0x10);

#[repr(C)]
struct Batch {
    addrs: u64,
    answers: u64,
    count: u32,
    flags: u32,
}

/// While this is open the module stays, and so do the meanings of its site handles.
pub struct Device(fs::File);

impl Device {
    pub fn open() -> Result<Self> {
        let device = Self(fs::File::open(PATH).map_err(explain)?);
        // A refusal should come before anybody types.
        device.ask(&[], &mut []).map_err(explain)?;
        Ok(device)
    }

    pub fn classify(&self, addresses: &[u64]) -> Result<Vec<Records>> {
        let mut answers = vec![Records::default(); addresses.len()];
        let mut done = 0;
        while done < addresses.len() {
            match self.ask(&addresses[done..], &mut answers[done..]) {
                Ok(count) => done += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(explain(error)),
            }
        }
        Ok(answers)
    }

    /// Returns how many of the addresses were answered.
    fn ask(&self, addresses: &[u64], answers: &mut [Records]) -> io::Result<usize> {
        let batch = Batch {
            addrs: addresses.as_ptr() as u64,
            answers: answers.as_mut_ptr() as u64,
            count: addresses.len().min(answers.len()).min(LOOKUP_MAX) as u32,
            flags: 0,
        };
        // SAFETY: Both arrays have `count` items or more, and any bytes make `Records`.
        let answered = unsafe { libc::ioctl(self.0.as_raw_fd(), IOC_LOOKUP, &raw const batch) };
        usize::try_from(answered).map_err(|_| io::Error::last_os_error())
    }
}

fn explain(error: io::Error) -> anyhow::Error {
    device::explain(error, "looking up addresses")
}
