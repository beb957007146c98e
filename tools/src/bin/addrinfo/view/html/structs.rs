// SPDX-License-Identifier: GPL-2.0

//! Each struct as rows of cache lines, coloured by what happened to its fields.

use super::{as_text, safe};
use crate::{text::grouped, view};
use addrinfo::profile::{
    layout::{Entry, Layout},
    Counts, Profile,
};
use maud::{html, Markup};
use std::{collections::BTreeSet, ops::Range};

const STRUCTS: usize = 40;
/// Blue and orange, which all kinds of colour vision tell apart.
const READ: [f64; 3] = [56.0, 132.0, 222.0];
const WRITTEN: [f64; 3] = [240.0, 120.0, 30.0];
const NO_DIRECTION: [f64; 3] = [140.0; 3];

/// A run of bytes in one line that the same members cover.
struct Cell {
    bytes: Range<u64>,
    names: String,
    counts: Counts,
}

pub fn hottest(profile: &Profile) -> Vec<Layout> {
    let types = Layout::hottest(profile).into_iter().take(STRUCTS);
    types.map(|ty| Layout::of(ty, profile)).collect()
}

/// `part` is the place of the profile on the page.
pub fn anchor(part: usize, index: usize) -> String {
    format!("struct-{part}-{index}")
}

pub fn colour(counts: &Counts, strength: f64) -> String {
    let written = counts.share_for(counts.write_period);
    let [red, green, blue] = match counts.reads + counts.writes {
        0 => NO_DIRECTION,
        _ => [0, 1, 2].map(|channel| READ[channel] + written * (WRITTEN[channel] - READ[channel])),
    };
    format!("background:rgba({red:.0},{green:.0},{blue:.0},{strength:.2})")
}

pub fn draw(layouts: &[Layout], part: usize, line_size: u64) -> Markup {
    let key = |reads, writes| {
        let counts = Counts {
            period: 1,
            reads,
            writes,
            write_period: writes,
            ..Counts::default()
        };
        colour(&counts, 0.6)
    };
    html! {
        @if !layouts.is_empty() {
            h2 { "The hottest structs" }
            p.hint {
                span.key style=(key(1, 0)) { "read" } " " span.key style=(key(0, 1)) { "written" }
                " Stronger colour means a larger share. A row is " (line_size)
                " bytes: one cache line, if the object is aligned. Rows with no samples are left out."
            }
        }
        @for (index, layout) in layouts.iter().enumerate() {
            section id=(anchor(part, index)) {
                h3 {
                    (safe(&layout.ty.name)) " "
                    small {
                        (layout.ty.size) " bytes, " (grouped(layout.total().samples)) " samples"
                        @if layout.is_asserted { ", asserted" }
                    }
                }
                (lines(layout, line_size))
                details { summary { "As text" } pre { (as_text(|text| view::layout::write(text, layout, line_size))) } }
            }
        }
    }
}

fn lines(layout: &Layout, line_size: u64) -> Markup {
    let members = leaves(&layout.entries(), "");
    let offsets = layout.offsets().filter(|&offset| offset < layout.ty.size);
    let starts: BTreeSet<_> = offsets.map(|at| at / line_size * line_size).collect();
    let of_line = |start| {
        let line = start..layout.ty.size.min(start + line_size);
        (start, cells(layout, &members, line))
    };
    let lines: Vec<_> = starts.into_iter().map(of_line).collect();
    let all = lines.iter().flat_map(|(_, cells)| cells);
    let most = all.map(|cell| cell.counts.period).max().unwrap_or(0);
    html! {
        @for (start, cells) in &lines {
            .line {
                .offset { (start) }
                .bytes {
                    @for Cell { bytes, names, counts } in cells {
                        @let strength = if counts.samples == 0 { 0.0 } else { 0.2 + 0.65 * (counts.period as f64 / most as f64).sqrt() };
                        @let width = 100.0 * (bytes.end - bytes.start) as f64 / line_size as f64;
                        .cell.hole[names.is_empty()]
                            style={ "width:" (format!("{width:.3}%")) @if counts.samples != 0 { ";" (colour(counts, strength)) } }
                            title={ (if names.is_empty() { "hole" } else { names }) " at " (bytes.start) ": " (counts.reads) " reads, " (counts.writes) " writes" } {
                            (names)
                        }
                    }
                }
            }
        }
    }
}

/// The members, with those of an embedded struct in its place if that is opened up.
fn leaves(entries: &[Entry], prefix: &str) -> Vec<(String, Range<u64>)> {
    let of_entry = |entry: &Entry| match entry {
        Entry::Member(one) if !one.inner.is_empty() => {
            leaves(&one.inner, &format!("{prefix}{}.", one.member.name))
        }
        Entry::Member(one) if !one.bytes.is_empty() => {
            vec![(format!("{prefix}{}", one.member.name), one.bytes.clone())]
        }
        _ => Vec::new(),
    };
    entries.iter().flat_map(of_entry).collect()
}

fn cells(layout: &Layout, members: &[(String, Range<u64>)], line: Range<u64>) -> Vec<Cell> {
    let members = members.iter();
    let edges = members
        .clone()
        .flat_map(|(_, bytes)| [bytes.start, bytes.end])
        .filter(|edge| line.contains(edge));
    let edges = Vec::from_iter(BTreeSet::from_iter(edges.chain([line.start, line.end])));
    let cell = |pair: &[u64]| {
        let names = members
            .clone()
            .filter(|(_, bytes)| bytes.contains(&pair[0]))
            .map(|(name, _)| name.as_str());
        Cell {
            bytes: pair[0]..pair[1],
            names: safe(&names.collect::<Vec<_>>().join(" | ")),
            counts: layout.counts_in(pair[0]..pair[1]),
        }
    };
    edges.windows(2).map(cell).collect()
}
