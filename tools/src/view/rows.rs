// SPDX-License-Identifier: GPL-2.0

//! A profile as JSON: the objects of `addrinfo lookup`, with counts in place of an address.

use super::json::write_line;
use crate::{
    answer::Answer,
    cpus::Cpus,
    model::{
        tree::{Group, Level},
        Counts, Profile, Rule,
    },
};
use serde::Serialize;
use std::io::{self, Write};

#[derive(Serialize)]
pub struct Figures<'a> {
    samples: u64,
    reads: u64,
    writes: u64,
    period: u64,
    read_period: u64,
    write_period: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    share: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cpus: Option<&'a Cpus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    remote: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    remote_share: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    latency: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    transfers: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    transfer_share: Option<f64>,
}

impl<'a> Figures<'a> {
    pub fn of(counts: &'a Counts, whole: &Counts) -> Self {
        let transfer_share = counts.transfers.mean().filter(|_| whole.has_snoop_result);
        Self {
            samples: counts.samples,
            reads: counts.reads,
            writes: counts.writes,
            period: counts.period,
            read_period: counts.read_period,
            write_period: counts.write_period,
            share: Some(counts.share_of(whole)),
            cpus: Some(&counts.cpus).filter(|cpus| cpus.count() != 0),
            remote: counts.remote.mean().map(|_| counts.remote.sum),
            remote_share: counts.remote.mean(),
            latency: counts.latency.mean(),
            transfers: transfer_share.map(|_| counts.transfers.sum),
            transfer_share,
        }
    }
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    answer: &'a Answer,
    event: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<Rule>,
    #[serde(flatten)]
    figures: Figures<'a>,
    functions: Vec<Function>,
}

#[derive(Serialize)]
struct Function {
    function: String,
    samples: u64,
    period: u64,
}

pub fn write(out: &mut dyn Write, profile: &Profile) -> io::Result<()> {
    let mut rows = profile.rows().into_iter().chain(profile.idle_rows());
    rows.try_for_each(|(answer, row)| {
        let functions = Group::of(vec![(answer, row)])
            .split(Level::Function)
            .into_iter();
        let functions = functions.map(|one| Function {
            function: one.label,
            samples: one.counts.samples,
            period: one.counts.period,
        });
        let mut figures = Figures::of(&row.counts, &profile.totals.all);
        figures.share = figures.share.filter(|_| !answer.is_idle());
        write_line(
            out,
            &Row {
                answer,
                event: &profile.subject.event,
                rule: profile.rule,
                figures,
                functions: functions.collect(),
            },
        )
    })
}
