// SPDX-License-Identifier: GPL-2.0

//! A profile as text: each name, with its fields beneath it.

use super::{
    columns::Columns,
    grid::{Align, Grid},
    summary::{headline, where_no_address},
};
use crate::{
    model::{
        tree::{Group, Level, NO_ADDRESS},
        Counts, Profile,
    },
    text::ForTerminal,
};
use std::{
    cmp::Reverse,
    io::{self, Write},
};

const NAMES: usize = 25;
const FIELDS: usize = 4;

pub fn write(out: &mut dyn Write, profile: &Profile, show_all: bool) -> io::Result<()> {
    for line in [headline(profile)]
        .into_iter()
        .chain(where_no_address(profile))
    {
        writeln!(out, "{}", ForTerminal(line))?;
    }
    let types = Group::whole(profile).split(Level::Type);
    let (nameless, types): (Vec<_>, Vec<_>) = types.iter().partition(|ty| ty.label == NO_ADDRESS);
    let mut names: Vec<_> = types
        .iter()
        .flat_map(|ty| {
            ty.split(Level::Name)
                .into_iter()
                .map(|name| (&ty.label, name))
        })
        .collect();
    names.sort_by_key(|(_, name)| Reverse(name.counts.samples));

    let columns = Columns::for_total(&profile.totals.all);
    let words = ["type", "name, field", "hottest function"].map(|title| (title, Align::Left));
    let mut grid = Grid::new(columns.titles().chain(words));
    let mut add = |counts: &Counts, words: [&str; 3]| {
        grid.add(
            columns
                .cells(counts)
                .into_iter()
                .chain(words.map(String::from)),
        );
    };
    let (shown, rest) = names.split_at(if show_all {
        names.len()
    } else {
        names.len().min(NAMES)
    });
    for (ty, name) in shown {
        let mut fields = name.split(Level::Field);
        // A plain variable has nothing more to show.
        if matches!(&fields[..], [only] if ["", "+0"].contains(&only.label.as_str())) {
            fields.clear();
        }
        let function = name.hottest_function().filter(|_| fields.is_empty());
        add(
            &name.counts,
            [ty, &name.label, &function.unwrap_or_default()],
        );
        for field in fields
            .iter()
            .take(if show_all { usize::MAX } else { FIELDS })
        {
            let label = if field.label.is_empty() {
                "[other]"
            } else {
                &field.label
            };
            add(
                &field.counts,
                [
                    "",
                    &format!("  {label}"),
                    &field.hottest_function().unwrap_or_default(),
                ],
            );
        }
    }
    if !rest.is_empty() {
        let mut counts = Counts::default();
        rest.iter().for_each(|(_, name)| counts.add(&name.counts));
        add(
            &counts,
            ["", &format!("{} more names: see --all", rest.len()), ""],
        );
    }
    for function in nameless
        .iter()
        .filter(|_| show_all)
        .flat_map(|ty| ty.split(Level::Function))
    {
        add(&function.counts, [NO_ADDRESS, "", &function.label]);
    }
    if names.is_empty() && !show_all {
        return Ok(());
    }
    writeln!(out)?;
    grid.write(out)
}
