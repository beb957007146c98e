// SPDX-License-Identifier: GPL-2.0

//! The changes between two recordings, as text or as JSON.

use super::{
    columns::percent,
    grid::{Align, Grid},
    json::Object,
};
use crate::{
    model::{
        diff::{Change, SharingChange, Side},
        Profile,
    },
    text::grouped,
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
    for change in changes.iter().take(limit(FIELDS)) {
        let [before, after] = change.sides.each_ref().map(|side| percent(side.share));
        let offset = match change.sides.each_ref().map(offset_of) {
            [Some(old), Some(new)] if old != new => format!("{old} -> {new}"),
            [old, new] => old
                .or(new)
                .map(|offset| offset.to_string())
                .unwrap_or_default(),
        };
        let is_asserted = change
            .sides
            .iter()
            .any(|side| side.answer.is_some_and(|answer| answer.asserted));
        let label = change.label.clone() + if is_asserted { " (asserted)" } else { "" };
        grid.add([
            before,
            after,
            format!("{:+.1}%", 100.0 * change.growth()),
            offset,
            label,
        ]);
    }
    add_rest(&mut grid, changes.len(), FIELDS);
    writeln!(out)?;
    grid.write(out)?;

    if !sharing.is_empty() {
        let words = ["sharing", "now", "cache lines with"].map(|title| (title, Align::Left));
        let mut grid = Grid::new(
            [("before", Align::Right), ("after", Align::Right)]
                .into_iter()
                .chain(words),
        );
        for section in sharing.chunk_by(|a, b| a.verdict == b.verdict) {
            for change in section.iter().take(limit(LINES)) {
                let labels: Vec<_> = change.labels.iter().map(String::as_str).collect();
                let words = [
                    change.verdict.word().into(),
                    state(change).into(),
                    labels.join(", "),
                ];
                let figures = [0, 1].map(|side| {
                    format!(
                        "{} ({})",
                        grouped(change.contended[side]),
                        percent(change.shares[side])
                    )
                });
                grid.add(figures.into_iter().chain(words));
            }
            add_rest(&mut grid, section.len(), LINES);
        }
        writeln!(out, "\nContended samples:")?;
        grid.write(out)?;
    }
    Ok(())
}

fn offset_of(side: &Side) -> Option<u64> {
    side.answer.filter(|answer| answer.field.is_some())?.offset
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
            (answer.offset, answer.site) = (offset_of(side), None);
            half = half.with_answer(&answer);
        }
        half.with("event", &profile.subject.event).with_counts(
            &side.counts,
            &profile.totals.all,
            true,
        )
    };
    for change in changes {
        Object::default()
            .with("label", &change.label)
            .with_object("before", half(&change.sides[0], profiles[0]))
            .with_object("after", half(&change.sides[1], profiles[1]))
            .write(out)?;
    }
    sharing.iter().try_for_each(|change| {
        Object::default()
            .with("sharing", change.verdict.word())
            .with("state", state(change))
            .with("labels", &change.labels)
            .with("event", &profiles[1].subject.event)
            .with("before", change.contended[0])
            .with("after", change.contended[1])
            .with("before_share", change.shares[0])
            .with("after_share", change.shares[1])
            .write(out)
    })
}
