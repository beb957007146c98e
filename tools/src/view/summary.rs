// SPDX-License-Identifier: GPL-2.0

//! What every view says first: the source, and the samples that tell nothing.

use super::columns::percent;
use crate::{
    model::{
        tree::{Group, Level},
        Profile,
    },
    text::grouped,
};

const FUNCTIONS: usize = 3;

pub fn headline(profile: &Profile) -> String {
    let totals = &profile.totals;
    format!(
        "{} samples of {}: {} with no address, {} raced, {} lost",
        grouped(totals.all.samples),
        profile.source,
        grouped(totals.no_address),
        grouped(totals.raced),
        grouped(totals.lost),
    )
}

pub fn where_no_address(profile: &Profile) -> Option<String> {
    let mut rows = profile.rows();
    rows.retain(|(answer, _)| answer.has_no_address());
    let functions = Group::of(rows).split(Level::Function);
    let shown = functions.iter().take(FUNCTIONS);
    let shown: Vec<_> = shown
        .map(|one| {
            format!(
                "{} {}",
                one.label,
                percent(one.counts.samples, profile.totals.all.samples)
            )
        })
        .collect();
    let more = if functions.len() > FUNCTIONS {
        ", ..."
    } else {
        ""
    };
    (!shown.is_empty()).then(|| format!("No address in: {}{more}", shown.join(", ")))
}
