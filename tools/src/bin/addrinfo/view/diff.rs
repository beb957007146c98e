// SPDX-License-Identifier: GPL-2.0

//! The changes between two recordings, as text or as JSON.

use super::{
    columns::percent,
    grid::{Align, Grid},
    json::Object,
    labels::{name_label, type_label, verdict_label, with_assertion},
};
use crate::text::grouped;
use addrinfo::{
    profile::{
        diff::{Change, SharingChange, Side},
        Profile,
    },
    Answer,
};
use std::io::{self, Write};

const FIELDS: usize = 25;
const LINES: usize = 10;

pub fn write(
    out: &mut dyn Write,
    changes: &[Change],
    sharing: &[SharingChange],
    show_all: bool,
) -> io::Result<()> {
    let limit = |usual| if show_all { usize::MAX } else { usual };
    let add_rest = |grid: &mut Grid, count: usize, usual| {
        if let Some(more @ 1..) = count.checked_sub(limit(usual)) {
            grid.add_text(&format!("{more} more: see --all"));
        }
    };

    let figures = ["before", "after", "change", "offset"].map(|title| (title, Align::Right));
    let mut grid = Grid::new(figures.into_iter().chain([("field or name", Align::Left)]));
    for (label, change) in ranked(changes).iter().take(limit(FIELDS)) {
        let [before, after] = change.sides.each_ref().map(|side| percent(side.share));
        let offset = match change.sides.each_ref().map(offset_of) {
            [Some(old), Some(new)] if old != new => format!("{old} -> {new}"),
            [Some(offset), _] | [_, Some(offset)] => offset.to_string(),
            [None, None] => String::new(),
        };
        let mut answers = change.sides.iter().filter_map(|side| side.answer);
        let label = with_assertion(label, answers.any(|answer| answer.asserted));
        let growth = format!("{:+.1}%", 100.0 * change.growth());
        grid.add([before, after, growth, offset, label]);
    }
    add_rest(&mut grid, changes.len(), FIELDS);
    writeln!(out)?;
    grid.write(out)?;

    if !sharing.is_empty() {
        let words = ["sharing", "now", "cache lines with"].map(|title| (title, Align::Left));
        let mut grid = Grid::new(figures.into_iter().take(2).chain(words));
        for section in sharing.chunk_by(|a, b| a.verdict == b.verdict) {
            for change in section.iter().take(limit(LINES)) {
                let [before, after] = [0, 1].map(|side| {
                    let (contended, share) = (change.contended[side], change.shares[side]);
                    format!("{} ({})", grouped(contended), percent(share))
                });
                let (verdict, labels) = (verdict_label(change.verdict), labels(change).join(", "));
                grid.add([before, after, verdict.into(), state(change).into(), labels]);
            }
            add_rest(&mut grid, section.len(), LINES);
        }
        writeln!(out, "\nContended samples:")?;
        grid.write(out)?;
    }
    Ok(())
}

/// Labels the changes, and puts the largest first.
fn ranked<'a>(changes: &'a [Change]) -> Vec<(String, &'a Change<'a>)> {
    let mut all: Vec<_> = changes.iter().map(|one| (label(one.answer), one)).collect();
    let size = |change: &Change| change.growth().abs();
    all.sort_by(|a, b| size(b.1).total_cmp(&size(a.1)).then_with(|| a.0.cmp(&b.0)));
    all
}

fn labels(change: &SharingChange) -> Vec<String> {
    let mut labels: Vec<_> = change.contents().map(label).collect();
    labels.sort();
    labels
}

fn label(answer: &Answer) -> String {
    let ty = type_label(answer.category());
    match (&answer.field, &answer.symbol) {
        (Some(field), Some(symbol)) => format!("{field} in {symbol}"),
        (Some(field), None) => field.clone(),
        (None, _) if answer.has_no_address() => ty.into(),
        (None, _) => format!("{ty} {}", name_label(answer)),
    }
}

fn offset_of(side: &Side) -> Option<u64> {
    let answer = side.answer.filter(|answer| answer.field.is_some())?;
    answer.struct_offset.or(answer.offset)
}

fn state(change: &SharingChange) -> &'static str {
    match change.contended {
        [_, 0] => "gone",
        [0, _] => "new",
        _ => "remains",
    }
}

pub fn write_json(
    out: &mut dyn Write,
    profiles: [&Profile; 2],
    changes: &[Change],
    sharing: &[SharingChange],
) -> io::Result<()> {
    let half = |side: &Side, profile: &Profile| {
        let mut half = Object::default();
        if let Some(mut answer) = side.answer.cloned() {
            // The rows of one change may differ in these.
            (answer.offset, answer.struct_offset, answer.site) = (offset_of(side), None, None);
            half = half.with_answer(&answer);
        }
        half.with("event", &profile.subject.event).with_counts(
            &side.counts,
            &profile.totals.all,
            true,
        )
    };
    for (label, change) in ranked(changes) {
        Object::default()
            .with("label", label)
            .with_object("before", half(&change.sides[0], profiles[0]))
            .with_object("after", half(&change.sides[1], profiles[1]))
            .write(out)?;
    }
    sharing.iter().try_for_each(|change| {
        Object::default()
            .with("sharing", verdict_label(change.verdict))
            .with("state", state(change))
            .with("labels", labels(change))
            .with("event", &profiles[1].subject.event)
            .with("before", change.contended[0])
            .with("after", change.contended[1])
            .with("before_share", change.shares[0])
            .with("after_share", change.shares[1])
            .write(out)
    })
}
