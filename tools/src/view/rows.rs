// SPDX-License-Identifier: GPL-2.0

//! A profile as JSON: the objects of `addrinfo lookup`, with counts in place of an address.

use super::json::write_line;
use crate::{
    answer::Answer,
    cpus::Cpus,
    model::{
        tree::{Group, Level},
        Counts, Profile,
    },
};
use serde::Serialize;
use std::io::{self, Write};

#[derive(Serialize)]
pub struct Figures<'a> {
    samples: u64,
    reads: u64,
    writes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    cpus: Option<&'a Cpus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    remote: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    latency: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    transfers: Option<u64>,
}

impl<'a> Figures<'a> {
    pub fn of(counts: &'a Counts) -> Self {
        Self {
            samples: counts.samples,
            reads: counts.reads,
            writes: counts.writes,
            cpus: Some(&counts.cpus).filter(|cpus| cpus.count() != 0),
            remote: counts.remote.mean().map(|_| counts.remote.sum),
            latency: counts.latency.mean(),
            transfers: counts.transfers.mean().map(|_| counts.transfers.sum),
        }
    }
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    answer: &'a Answer,
    #[serde(flatten)]
    figures: Figures<'a>,
    functions: Vec<Function>,
}

#[derive(Serialize)]
struct Function {
    function: String,
    samples: u64,
}

pub fn write(out: &mut dyn Write, profile: &Profile) -> io::Result<()> {
    profile.rows().into_iter().try_for_each(|(answer, row)| {
        let functions = Group::of(vec![(answer, row)])
            .split(Level::Function)
            .into_iter();
        let functions = functions.map(|one| Function {
            function: one.label,
            samples: one.counts.samples,
        });
        write_line(
            out,
            &Row {
                answer,
                figures: Figures::of(&row.counts),
                functions: functions.collect(),
            },
        )
    })
}
