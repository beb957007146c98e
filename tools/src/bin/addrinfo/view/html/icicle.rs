// SPDX-License-Identifier: GPL-2.0

//! The picture of memory: a column each for types, names and fields.

use super::{safe, structs};
use crate::{
    text::grouped,
    view::{
        columns::percent,
        tree::{Group, Level},
    },
};
use addrinfo::{
    profile::{layout::Layout, Counts, Profile},
    Category,
};
use maud::{html, Markup};

const LEVELS: [Level; 3] = [Level::Type, Level::Name, Level::Field];
/// A smaller share would be less than a pixel high.
const SMALLEST: f64 = 0.002;
/// And one smaller than this has no room for its label.
const SMALLEST_LABELLED: f64 = 0.017;

struct Picture<'a> {
    total: &'a Counts,
    part: usize,
    layouts: &'a [Layout],
}

pub fn draw(profile: &Profile, layouts: &[Layout], part: usize) -> Markup {
    let rows = profile.rows_of(|one| !matches!(one, Category::Idle | Category::NoAddress));
    let whole = Group::of(rows);
    let picture = Picture {
        total: &whole.counts,
        part,
        layouts,
    };
    html! { @if picture.total.samples != 0 { .icicle { (picture.column(&whole, 0)) } } }
}

impl Picture<'_> {
    fn column(&self, parent: &Group, depth: usize) -> Markup {
        let share = |group: &Group| group.counts.share_of(self.total);
        let groups = match depth != 0 && parent.has_no_address() {
            true => parent.split(Level::Function),
            false => parent.split(LEVELS[depth]),
        };
        html! {
            @for group in groups.iter().filter(|group| share(group) >= SMALLEST && !group.label.is_empty()) {
                .band style={ "height:" (format!("{:.3}%", 100.0 * group.counts.share_of(&parent.counts))) } {
                    a class={ "box level" (depth) } title=(self.figures(group)) href=[self.link(group, depth)]
                        style=(structs::colour(&group.counts, 0.45)) {
                        @if share(group) >= SMALLEST_LABELLED {
                            (safe(&group.label)) " " small { (percent(share(group))) }
                        }
                    }
                    @if depth + 1 < LEVELS.len() { .parts { (self.column(group, depth + 1)) } }
                }
            }
        }
    }

    fn figures(&self, group: &Group) -> String {
        let counts = &group.counts;
        let [samples, reads, writes] = [counts.samples, counts.reads, counts.writes].map(grouped);
        let function = group.hottest_function().unwrap_or(group.label.clone());
        safe(&format!(
            "{}: {samples} samples, {reads} reads, {writes} writes, most in {function}",
            group.label
        ))
    }

    fn link(&self, group: &Group, depth: usize) -> Option<String> {
        let answer = group.answer().filter(|_| depth != 0)?;
        let (name, _) = answer.field.as_ref()?.split_once('.')?;
        let index = self.layouts.iter().position(|one| one.ty.name == name)?;
        Some(format!("#{}", structs::anchor(self.part, index)))
    }
}
