// SPDX-License-Identifier: GPL-2.0

//! A profile as text: each name, with its fields beneath it.

use super::{
    columns::Columns,
    grid::{Align, Grid},
    summary::{full_summary, write_each},
    tree::{Group, Level},
};
use addrinfo::profile::{Counts, Profile};
use std::{
    cmp::Reverse,
    io::{self, Write},
};

const NAMES: usize = 25;
const FIELDS: usize = 4;

pub fn write(out: &mut dyn Write, profiles: &[Profile], show_all: bool) -> io::Result<()> {
    write_each(out, profiles, full_summary, |out, place| {
        write_rows(out, &profiles[place], show_all)
    })
}

fn write_rows(out: &mut dyn Write, profile: &Profile, show_all: bool) -> io::Result<()> {
    let limit = |usual| if show_all { usize::MAX } else { usual };
    let (mut names, mut reasons, mut nameless) = (Vec::new(), Vec::new(), None);
    for ty in Group::whole(profile).split(Level::Type) {
        if ty.is_unexplained() {
            nameless = Some(ty);
        } else if ty.has_no_address() {
            reasons.push(("-".to_owned(), ty));
        } else {
            let each = ty.split(Level::Name).into_iter();
            names.extend(each.map(|name| (ty.label.clone(), name)));
        }
    }
    let hottest_first = |(_, group): &(String, Group)| Reverse(group.counts.period);
    names.sort_by_key(hottest_first);
    let rest = names.split_off(names.len().min(limit(NAMES)));
    // However small they are, they say how much of the picture is missing.
    names.append(&mut reasons);
    names.sort_by_key(hottest_first);

    let columns = Columns::for_total(&profile.totals.all);
    let words = ["type", "name, field", "hottest function"].map(|title| (title, Align::Left));
    let mut grid = Grid::new(columns.titles().chain(words));
    let mut add = |counts: &Counts, words: [&str; 3]| {
        let figures = columns.cells(counts).into_iter();
        grid.add(figures.chain(words.map(String::from)));
    };
    for (ty, name) in &names {
        if name.has_no_address() {
            add(&name.counts, [ty, &name.label, ""]);
            for function in name.split(Level::Function).iter().take(limit(FIELDS)) {
                let label = format!("  in {}", function.label);
                add(&function.counts, ["", &label, ""]);
            }
            continue;
        }
        let mut fields = name.split(Level::Field);
        // A plain variable has nothing more to show.
        if matches!(&fields[..], [only] if ["", "+0"].contains(&only.label.as_str())) {
            fields.clear();
        }
        let function = name.hottest_function().filter(|_| fields.is_empty());
        let function = function.unwrap_or_default();
        add(&name.counts, [ty, &name.label, &function]);
        for field in fields.iter().take(limit(FIELDS)) {
            let function = field.hottest_function().unwrap_or_default();
            let label = format!("  {}", field.title());
            add(&field.counts, ["", &label, &function]);
        }
    }
    if !rest.is_empty() {
        let counts = rest.iter().map(|(_, name)| &name.counts).sum();
        let label = format!("{} more names: see --all", rest.len());
        add(&counts, ["", &label, ""]);
    }
    if let Some(ty) = nameless.filter(|_| show_all) {
        for function in ty.split(Level::Function) {
            add(&function.counts, [&ty.label, "", &function.label]);
        }
    }
    if names.is_empty() && !show_all {
        return Ok(());
    }
    writeln!(out)?;
    grid.write(out)
}
