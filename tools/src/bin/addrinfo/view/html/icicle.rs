// SPDX-License-Identifier: GPL-2.0

//! The picture of memory: a column each for structs, their fields and the functions that use them.

use super::{safe, structs};
use crate::{
    text::{duration, grouped},
    view::{
        columns::percent,
        labels::{data_label, Section},
        tree::{Group, Level},
    },
};
use addrinfo::profile::{layout::Layout, Counts, Profile};
use maud::{html, Markup};

const COLUMNS: usize = 3;
/// A smaller share would be less than a pixel high.
const SMALLEST: f64 = 0.002;
/// And one smaller than this has no room for its label.
const SMALLEST_LABELLED: f64 = 0.017;

struct Picture<'a> {
    /// What the picture holds, and the whole profile.
    total: &'a Counts,
    all: &'a Counts,
    part: usize,
    layouts: &'a [Layout],
}

pub fn draw(profile: &Profile, layouts: &[Layout], part: usize) -> Markup {
    let mut rows = profile.rows();
    rows.retain(|(answer, _)| data_label(answer).0 <= Section::Named);
    let mut others = Group::whole(profile).data();
    others.retain(|group| group.section() > Section::Named && !group.is_unexplained());
    let whole = Group::of(rows);
    let picture = Picture {
        total: &whole.counts,
        all: &profile.totals.all,
        part,
        layouts,
    };
    html! {
        @if picture.total.samples != 0 { .icicle { (picture.column(&whole, Level::Data, 0)) } }
        ul.others {
            @for group in &others { li { (safe(&group.label)) ": " (percent(group.counts.share_of(picture.all))) } }
        }
    }
}

impl Picture<'_> {
    fn column(&self, parent: &Group, level: Level, depth: usize) -> Markup {
        let share = |group: &Group| group.counts.share_of(self.total);
        let groups = match level {
            Level::Data => parent.data(),
            _ => parent.split(level),
        };
        html! {
            @for group in groups.iter().filter(|group| share(group) >= SMALLEST && !group.label.is_empty()) {
                .band style={ "height:" (format!("{:.3}%", 100.0 * group.counts.share_of(&parent.counts))) } {
                    a class={ "box level" (depth) } title=(self.figures(group)) href=[self.link(group)]
                        style=(structs::colour(&group.counts, 0.45)) {
                        @if share(group) >= SMALLEST_LABELLED {
                            (safe(&group.label)) " " small { (percent(group.counts.share_of(self.all))) }
                        }
                    }
                    @if depth + 1 < COLUMNS && level != Level::Function {
                        .parts { (self.column(group, group.level_below(level), depth + 1)) }
                    }
                }
            }
        }
    }

    fn figures(&self, group: &Group) -> String {
        let counts = &group.counts;
        let [samples, reads, writes] = [counts.samples, counts.reads, counts.writes].map(grouped);
        if counts.longest_wait.is_some() {
            return safe(&format!(
                "{}: {samples} waits, {}",
                group.label,
                duration(counts.period)
            ));
        }
        let function = group.hottest_function().unwrap_or(group.label.clone());
        safe(&format!(
            "{}: {samples} samples, {reads} reads, {writes} writes, most in {function}",
            group.label
        ))
    }

    fn link(&self, group: &Group) -> Option<String> {
        let name = group.answer()?.struct_name.as_deref()?;
        let index = self.layouts.iter().position(|one| one.ty.name == name)?;
        Some(format!("#{}", structs::anchor(self.part, index)))
    }
}
