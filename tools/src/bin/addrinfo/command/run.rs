// SPDX-License-Identifier: GPL-2.0

//! One run of sampling, from the start of its command to whatever ends it first.

use super::workload::{Signals, Streams, Workload};
use addrinfo::source::sampling::Target;
use anyhow::Result;
use std::{
    ffi::OsString,
    process::ExitCode,
    time::{Duration, Instant},
};

/// How often to ask whether it is over.
pub const TICK: Duration = Duration::from_millis(50);

pub struct Run {
    pub signals: Signals,
    target: Target,
    workload: Option<Workload>,
    deadline: Option<Instant>,
}

impl Run {
    /// `command` may be empty.
    pub fn start(
        signals: Signals,
        target: Target,
        command: &[OsString],
        streams: Streams,
        duration: Option<Duration>,
    ) -> Result<Self> {
        Ok(Self {
            signals,
            target,
            workload: command
                .split_first()
                .map(|(program, rest)| Workload::start(program, rest, streams))
                .transpose()?,
            deadline: duration.and_then(|duration| Instant::now().checked_add(duration)),
        })
    }

    pub fn is_over(&mut self) -> bool {
        self.signals.have_come()
            || self.deadline.is_some_and(|end| Instant::now() >= end)
            || self.workload.as_mut().and_then(Workload::status).is_some()
            || self.target.has_ended()
    }

    /// Ends the command. The status is its own only if it had ended by itself.
    pub fn finish(&mut self) -> ExitCode {
        let status = self.workload.as_mut().and_then(Workload::status);
        self.workload.iter_mut().for_each(Workload::stop);
        status
            .filter(|_| !self.signals.have_come())
            .unwrap_or(ExitCode::SUCCESS)
    }
}
