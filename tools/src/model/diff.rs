// SPDX-License-Identifier: GPL-2.0

//! Compares two profiles by names, since offsets, sizes and even caches change with a layout.

use super::{
    sharing::{Finding, Verdict},
    tree::{name_label, type_label},
    Counts, Profile,
};
use crate::{answer::Answer, event_name};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Side<'a> {
    pub counts: Counts,
    /// Of its profile, from 0 to 1.
    pub share: f64,
    /// That of the hottest row, if it has any samples.
    pub answer: Option<&'a Answer>,
}

pub struct Change<'a> {
    pub label: String,
    pub sides: [Side<'a>; 2],
}

pub struct SharingChange {
    pub verdict: Verdict,
    /// What is in the line.
    pub labels: BTreeSet<String>,
    pub contended: [u64; 2],
    /// What those samples are of their profiles.
    pub shares: [f64; 2],
}

impl Change<'_> {
    pub fn growth(&self) -> f64 {
        self.sides[1].share - self.sides[0].share
    }
}

/// The places of the profiles to compare: those of one event, or the only ones.
pub fn pairs(before: &[Profile], after: &[Profile]) -> Vec<[usize; 2]> {
    if let ([_], [_]) = (before, after) {
        return vec![[0, 0]];
    }
    let mut pairs: Vec<[usize; 2]> = Vec::new();
    for (old, profile) in before.iter().enumerate() {
        let own = &profile.subject.event;
        let name = |new: &usize| &after[*new].subject.event;
        let free = (0..after.len()).filter(|&new| pairs.iter().all(|pair| pair[1] != new));
        let alike = free
            .filter(|new| event_name::means(own, name(new)) || event_name::means(name(new), own));
        pairs.extend(
            alike
                .min_by_key(|new| name(new) != own)
                .map(|new| [old, new]),
        );
    }
    pairs
}

/// The largest change first.
pub fn of_fields(profiles: [&Profile; 2]) -> Vec<Change<'_>> {
    let mut by_label: BTreeMap<String, [Side; 2]> = BTreeMap::new();
    for (index, profile) in profiles.into_iter().enumerate() {
        for (answer, row) in profile.rows() {
            let side = &mut by_label.entry(label(answer)).or_default()[index];
            side.counts.add(&row.counts);
            side.share = side.counts.share_of(&profile.totals.all);
            side.answer.get_or_insert(answer);
        }
    }
    let mut changes: Vec<_> = by_label
        .into_iter()
        .map(|(label, sides)| Change { label, sides })
        .collect();
    changes.sort_by(|a, b| b.growth().abs().total_cmp(&a.growth().abs()));
    changes
}

/// Lines that hold the same fields are added up, as no object outlives a reboot.
pub fn of_sharing(findings: [&[Finding]; 2]) -> Vec<SharingChange> {
    let mut changes: Vec<SharingChange> = Vec::new();
    for (index, findings) in findings.into_iter().enumerate() {
        for finding in findings {
            let labels: BTreeSet<_> = finding.uses.iter().map(|one| label(&one.answer)).collect();
            // Chance decides whether a rare field of a line is sampled, so one in common will do.
            let is_same = |change: &SharingChange| {
                change.verdict == finding.verdict && !change.labels.is_disjoint(&labels)
            };
            let position = changes.iter().position(is_same).unwrap_or_else(|| {
                changes.push(SharingChange {
                    verdict: finding.verdict,
                    labels: BTreeSet::new(),
                    contended: [0; 2],
                    shares: [0.0; 2],
                });
                changes.len() - 1
            });
            changes[position].labels.extend(labels);
            changes[position].contended[index] += finding.contended;
            changes[position].shares[index] += finding.share;
        }
    }
    let rank = |change: &SharingChange| change.shares[0].max(change.shares[1]);
    changes.sort_by(|a, b| a.verdict.cmp(&b.verdict).then(rank(b).total_cmp(&rank(a))));
    changes
}

fn label(answer: &Answer) -> String {
    match (&answer.field, &answer.symbol) {
        (Some(field), Some(symbol)) => format!("{field} in {symbol}"),
        (Some(field), None) => field.clone(),
        (None, _) if answer.has_no_address() => type_label(answer.category()).into(),
        (None, _) => format!("{} {}", type_label(answer.category()), name_label(answer)),
    }
}
