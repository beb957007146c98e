// SPDX-License-Identifier: GPL-2.0

//! Groups rows as people look at them: by type, name and field, then by function or object.

use super::{Counts, Objects, Profile, Row};
use crate::answer::Answer;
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
                Level::Type => type_label(answer).to_owned(),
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

pub const NO_ADDRESS: &str = "no address";

/// Per-CPU memory may be of two types, but to people it is one of its own.
pub fn type_label(answer: &Answer) -> &'static str {
    match answer.kind {
        _ if answer.is_idle() => "idle",
        _ if answer.flags.contains(&"lost") => "address unknown",
        _ if answer.flags.contains(&"held_back") => "interrupts off",
        _ if answer.has_no_address() => NO_ADDRESS,
        Some("percpu") => "percpu",
        _ => answer.address_type,
    }
}

/// The symbol, the cache or the module. Anything else is its kind in brackets.
pub fn name_label(answer: &Answer) -> String {
    let mut label = match (
        &answer.symbol,
        answer.module.as_ref().or(answer.name.as_ref()),
    ) {
        (Some(symbol), Some(module)) => format!("{symbol} [{module}]"),
        (Some(name), None) | (None, Some(name)) => name.clone(),
        (None, None) => format!("[{}]", answer.kind.unwrap_or(answer.address_type)),
    };
    for flag in &answer.flags {
        label += &format!(" ({flag})");
    }
    label
}

/// The field, or else whatever is known: the offset, the site, and what the object may be.
pub fn field_label(answer: &Answer) -> String {
    if let Some(field) = &answer.field {
        return if answer.asserted {
            format!("{field} (asserted)")
        } else {
            field.clone()
        };
    }
    let candidates =
        Some(&answer.candidates).filter(|all| !all.is_empty() && answer.site.is_none());
    let parts = [
        answer.offset.map(|offset| format!("+{offset}")),
        answer
            .kind
            .filter(|&kind| kind == "metadata")
            .map(|kind| format!("[{kind}]")),
        answer
            .site
            .as_ref()
            .map(|site| format!("allocated at {site}")),
        candidates.map(|all| format!("perhaps {}", all.join(" or "))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
