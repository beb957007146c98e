// SPDX-License-Identifier: GPL-2.0

//! Groups rows as people look at them: by type, name and field, then by function or object.

use super::labels::{field_label, name_label, type_label};
use addrinfo::{
    profile::{Counts, Profile, Row},
    Answer, Category,
};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Level {
    #[default]
    Type,
    Name,
    Field,
    Function,
    Object,
}

#[derive(Default)]
pub struct Group<'a> {
    pub label: String,
    pub counts: Counts,
    /// Empty for a function or an object.
    rows: Vec<(&'a Answer, &'a Row)>,
}

impl<'a> Group<'a> {
    pub fn of(rows: Vec<(&'a Answer, &'a Row)>) -> Self {
        Self {
            label: String::new(),
            counts: rows.iter().map(|(_, row)| &row.counts).sum(),
            rows,
        }
    }

    pub fn whole(profile: &'a Profile) -> Self {
        Self::of(profile.rows())
    }

    /// That of its hottest row.
    pub fn answer(&self) -> Option<&'a Answer> {
        self.rows.first().map(|&(answer, _)| answer)
    }

    /// Says whether the group is that of the samples that have no address, and no reason for it.
    pub fn is_unexplained(&self) -> bool {
        self.answer().map(Answer::category) == Some(Category::NoAddress)
    }

    /// Such a group has nothing to show but its functions.
    pub fn has_no_address(&self) -> bool {
        self.answer().is_some_and(Answer::has_no_address)
    }

    pub fn hottest_function(&self) -> Option<String> {
        Some(self.split(Level::Function).into_iter().next()?.label)
    }

    /// Lists its parts, the hottest first. A row with nothing to say here has the empty label.
    pub fn split(&self, level: Level) -> Vec<Self> {
        let mut groups: FxHashMap<String, Self> = FxHashMap::default();
        let mut add = |label, counts, row| {
            let group = groups.entry(label).or_default();
            group.counts.add(counts);
            group.rows.extend(row);
        };
        for &(answer, row) in &self.rows {
            let own = Some((answer, row));
            match level {
                Level::Type => add(type_label(answer.category()).into(), &row.counts, own),
                Level::Name => add(name_label(answer), &row.counts, own),
                Level::Field => add(field_label(answer), &row.counts, own),
                Level::Function => {
                    for (stack, counts) in &row.stacks {
                        add(stack[0].to_string(), counts, None);
                    }
                }
                Level::Object => {
                    let start = answer.symbol.as_ref().and(answer.offset).unwrap_or(0);
                    for (address, counts) in &row.objects.by_address {
                        add(format!("{:#x}", address.wrapping_sub(start)), counts, None);
                    }
                    if row.objects.others.samples != 0 {
                        add("[others]".into(), &row.objects.others, None);
                    }
                }
            }
        }
        let labelled = |(label, group)| Self { label, ..group };
        let mut groups: Vec<_> = groups.into_iter().map(labelled).collect();
        groups
            .sort_unstable_by(|a, b| (b.counts.period, &a.label).cmp(&(a.counts.period, &b.label)));
        groups
    }

    /// Returns its label, or a stand-in for an empty one.
    pub fn title(&self) -> &str {
        match self.label.as_str() {
            "" => "[other]",
            label => label,
        }
    }
}
