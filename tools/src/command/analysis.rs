// SPDX-License-Identifier: GPL-2.0

//! Reads a recording and finds its kernel, for `report` and `diff`.

use crate::{
    kernel::{Files, Kernel, Recorded},
    model::{
        sharing::{self, Finding},
        Detail, Profile, Tally,
    },
    record,
    recording::{self, Provenance, Recording},
    text,
    types::Assertion,
};
use anyhow::{Context, Result};
use std::{path::Path, thread};

pub const USUAL_LINE_SIZE: u64 = 64;

pub struct Analysis {
    pub recording: Recording,
    pub kernel: Kernel,
    tally: Tally,
    is_decoded: bool,
    pub has_callers: bool,
}

impl Analysis {
    pub fn of(
        path: &Path,
        events: &[String],
        detail: Detail,
        files: &Files,
        assertions: &[Assertion],
    ) -> Result<Self> {
        let name = if path == Path::new("-") {
            "standard input".into()
        } else {
            path.display().to_string()
        };
        let kernel_of = |provenance: Provenance| {
            let kernel = Kernel::new(Recorded::new(provenance.clone(), files.clone()), assertions);
            kernel.prepare();
            (provenance, kernel)
        };
        let (mut tally, mut is_decoded, mut has_callers) = (Tally::new(detail), false, false);
        // The kernel is described before the first sample, so its files are read meanwhile.
        let (recording, early) = thread::scope(|scope| {
            let mut loading = None;
            let recording = recording::read(path, events, |sample, provenance| {
                loading.get_or_insert_with(|| {
                    let provenance = provenance.clone();
                    scope.spawn(|| kernel_of(provenance))
                });
                is_decoded |= sample.records.has_flag(record::DECODED);
                has_callers |= sample.callchain.is_some();
                tally.count(sample);
            });
            (recording, loading.and_then(|loading| loading.join().ok()))
        });
        let recording = recording.with_context(|| name.clone())?;
        for warning in &recording.warnings {
            text::complain(format_args!("warning: {name}: {warning}"));
        }
        let early = early.filter(|(provenance, _)| *provenance == recording.provenance);
        let (_, kernel) = early.unwrap_or_else(|| kernel_of(recording.provenance.clone()));
        tally.lost = recording.lost;
        Ok(Self {
            recording,
            kernel,
            tally,
            is_decoded,
            has_callers,
        })
    }

    pub fn line_size(&self) -> u64 {
        self.recording.line_size.unwrap_or(USUAL_LINE_SIZE)
    }

    pub fn profile(&self, functions: &[String]) -> Profile {
        let how = if self.is_decoded { "decoded " } else { "" };
        let mut profile = Profile::new(format!("{how}{}", self.recording.events.join(", ")));
        profile.add(&self.tally, &self.kernel, functions);
        profile
    }

    pub fn sharing(&self) -> Vec<Finding> {
        sharing::find(&self.tally, &self.kernel, self.line_size())
    }
}

/// Why sharing cannot be judged, if so.
pub fn lack_for_sharing(profile: &Profile) -> Option<&'static str> {
    let all = &profile.totals.all;
    if all.cpus.count() == 0 {
        Some("the samples do not have their CPU: record with --sample-cpu")
    } else if all.reads + all.writes == 0 {
        Some("the samples do not tell reads from writes: record with --addr-decode, or with perf mem")
    } else {
        None
    }
}
