// SPDX-License-Identifier: GPL-2.0

//! The figures that go with each row, of which a profile shows those that its source can give.

use super::grid::Align;
use crate::text::{duration, grouped};
use addrinfo::profile::Counts;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Share,
    Samples,
    Reads,
    Writes,
    Cpus,
    Remote,
    Latency,
    Transfers,
    Waits,
    Total,
    Mean,
    Longest,
}

pub struct Columns<'a> {
    shown: Vec<Column>,
    all: &'a Counts,
}

impl<'a> Columns<'a> {
    pub fn for_total(all: &'a Counts) -> Self {
        let has_direction = all.reads + all.writes != 0;
        let is_waits = all.longest_wait.is_some();
        let columns = [
            (Column::Share, true),
            (Column::Samples, !is_waits),
            (Column::Waits, is_waits),
            (Column::Total, is_waits),
            (Column::Mean, is_waits),
            (Column::Longest, is_waits),
            (Column::Reads, has_direction),
            (Column::Writes, has_direction),
            (Column::Cpus, all.cpus.count() != 0),
            (Column::Remote, all.remote.mean().is_some()),
            (Column::Latency, all.latency.mean().is_some()),
            (Column::Transfers, all.has_snoop_result),
        ];
        let shown = columns
            .into_iter()
            .filter_map(|(column, is_shown)| is_shown.then_some(column));
        Self {
            shown: shown.collect(),
            all,
        }
    }

    pub fn without(mut self, hidden: &[Column]) -> Self {
        self.shown.retain(|column| !hidden.contains(column));
        self
    }

    pub fn titles(&self) -> impl Iterator<Item = (&'static str, Align)> + '_ {
        self.shown.iter().map(|column| {
            let title = match column {
                Column::Share => "share",
                Column::Samples => "samples",
                Column::Reads => "reads",
                Column::Writes => "writes",
                Column::Cpus => "CPUs",
                Column::Remote => "remote",
                Column::Latency => "latency",
                Column::Transfers => "transfers",
                Column::Waits => "waits",
                Column::Total => "  total",
                Column::Mean => "   mean",
                Column::Longest => "longest",
            };
            (title, Align::Right)
        })
    }

    pub fn cells(&self, counts: &Counts) -> Vec<String> {
        let or_dash = |cell: Option<String>| cell.unwrap_or("-".into());
        let whole_percent = |share: f64| format!("{:.0}%", 100.0 * share);
        let cell = |column: &Column| match column {
            Column::Share => percent(counts.share_of(self.all)),
            Column::Samples | Column::Waits => grouped(counts.samples),
            Column::Total => duration(counts.period),
            Column::Mean => duration(counts.mean_period()),
            Column::Longest => duration(counts.longest_wait.unwrap_or(0)),
            Column::Reads => grouped(counts.reads),
            Column::Writes => grouped(counts.writes),
            Column::Cpus => counts.cpus.count().to_string(),
            Column::Remote => or_dash(counts.remote.mean().map(whole_percent)),
            Column::Latency => or_dash(counts.latency.mean().map(|cycles| format!("{cycles:.0}"))),
            Column::Transfers => or_dash(counts.transfers.mean().map(whole_percent)),
        };
        self.shown.iter().map(cell).collect()
    }

    pub fn blanks(&self) -> Vec<String> {
        vec![String::new(); self.shown.len()]
    }
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}
