// SPDX-License-Identifier: GPL-2.0

//! Groups rows as people look at them: by type, name and field, then by function or object.

use super::{Counts, Objects, Profile, Row};
use crate::{
    abi::{Kind, Type},
    answer::{Answer, Category},
};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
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
        let mut counts = Counts::default();
        rows.iter().for_each(|(_, row)| counts.add(&row.counts));
        Self {
            label: String::new(),
            counts,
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

    /// The hottest first. A row with nothing to say at this level is under the empty label.
    pub fn split(&self, level: Level) -> Vec<Self> {
        let mut groups: FxHashMap<String, Self> = FxHashMap::default();
        let mut objects = Objects::default();
        for &(answer, row) in &self.rows {
            let label = match level {
                Level::Type => type_label(answer.category()).to_owned(),
                Level::Name => name_label(answer),
                Level::Field => field_label(answer),
                Level::Function => {
                    for (stack, counts) in &row.stacks {
                        groups
                            .entry(stack[0].to_string())
                            .or_default()
                            .counts
                            .add(counts);
                    }
                    continue;
                }
                Level::Object => {
                    let start = answer
                        .offset
                        .filter(|_| answer.symbol.is_some())
                        .unwrap_or(0);
                    for (address, counts) in &row.objects.by_address {
                        objects
                            .by_address
                            .entry(address.wrapping_sub(start))
                            .or_default()
                            .add(counts);
                    }
                    objects.others.add(&row.objects.others);
                    continue;
                }
            };
            let group = groups.entry(label).or_default();
            group.counts.add(&row.counts);
            group.rows.push((answer, row));
        }

        let listed = objects
            .by_address
            .into_iter()
            .map(|(address, counts)| (format!("{address:#x}"), counts));
        let others =
            Some(("[others]".into(), objects.others)).filter(|(_, counts)| counts.samples != 0);
        groups.extend(listed.chain(others).map(|(label, counts)| {
            (
                label,
                Self {
                    counts,
                    ..Self::default()
                },
            )
        }));
        let mut groups: Vec<_> = groups
            .into_iter()
            .map(|(label, group)| Self { label, ..group })
            .collect();
        groups.sort_unstable_by(|a, b| {
            (Reverse(a.counts.period), &a.label).cmp(&(Reverse(b.counts.period), &b.label))
        });
        groups
    }
}

pub fn type_label(category: Category) -> &'static str {
    match category {
        Category::Idle => "idle",
        Category::Lost => "address unknown",
        Category::HeldBack => "interrupts off",
        Category::NoAddress => "no address",
        Category::Percpu => Kind::Percpu.name(),
        Category::Typed(known) => Type::name_of(known),
    }
}

/// The symbol, the cache or the module. Anything else is its kind in brackets.
pub fn name_label(answer: &Answer) -> String {
    let mut label = match (answer.symbol.as_deref(), answer.container()) {
        (Some(symbol), Some(module)) => format!("{symbol} [{module}]"),
        (Some(name), None) | (None, Some(name)) => name.into(),
        (None, None) => format!(
            "[{}]",
            answer
                .kind
                .map_or(Type::name_of(answer.address_type), Kind::name)
        ),
    };
    label.extend(answer.flags.names().map(|flag| format!(" ({flag})")));
    label
}

/// The field, or else whatever is known: the offset, the site, and what the object may be.
pub fn field_label(answer: &Answer) -> String {
    if let Some(field) = &answer.field {
        return with_assertion(field, answer.asserted);
    }
    let parts = [
        answer.offset.map(|offset| format!("+{offset}")),
        (answer.kind == Some(Kind::Metadata)).then(|| "[metadata]".into()),
        site_label(answer).or_else(|| candidates_label(answer)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn with_assertion(label: &str, is_asserted: bool) -> String {
    label.to_owned() + if is_asserted { " (asserted)" } else { "" }
}

pub fn site_label(answer: &Answer) -> Option<String> {
    Some(format!("allocated at {}", answer.site.as_ref()?))
}

pub fn candidates_label(answer: &Answer) -> Option<String> {
    (!answer.candidates.is_empty()).then(|| format!("perhaps {}", answer.candidates.join(" or ")))
}
