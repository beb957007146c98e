// SPDX-License-Identifier: GPL-2.0

//! Compares two profiles by identity, since offsets, sizes and even caches change with a layout.

use super::{
    sharing::{Finding, Verdict},
    Counts, Profile,
};
use crate::{
    abi::{event_name::means, Flags, Kind, Type},
    answer::{Answer, Category},
};
use std::collections::BTreeMap;

/// Holds what one of two profiles has of a field or a name.
#[derive(Default)]
pub struct Side<'a> {
    /// Its samples.
    pub counts: Counts,
    /// Their share of the profile, from 0 to 1.
    pub share: f64,
    /// The answer of its hottest row, if it has any samples.
    pub answer: Option<&'a Answer>,
}

/// Compares the samples of one field or name.
pub struct Change<'a> {
    /// The answer of one of its rows, which names it.
    pub answer: &'a Answer,
    /// Its samples before and after.
    pub sides: [Side<'a>; 2],
}

/// Compares the sharing of the cache lines that hold the same things.
pub struct SharingChange<'a> {
    /// Whether that sharing is true or false.
    pub verdict: Verdict,
    contents: BTreeMap<Identity<'a>, &'a Answer>,
    /// The contended samples before and after.
    pub contended: [u64; 2],
    /// What those samples are of their profiles.
    pub shares: [f64; 2],
}

/// What stays the same from one build or boot to the next.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identity<'a> {
    /// The field, and the symbol that it is in.
    Field(&'a str, Option<&'a str>),
    /// The symbol, and the cache or the module.
    Named(Category, Option<&'a str>, Option<&'a str>, Flags),
    OfKind(Category, Kind, Flags),
    OfType(Category, Option<Type>, Flags),
    NoAddress(Category),
}

impl<'a> Identity<'a> {
    fn of(answer: &'a Answer) -> Self {
        let (category, flags) = (answer.category(), answer.flags);
        let (symbol, container) = (answer.symbol.as_deref(), answer.container());
        match (&answer.field, answer.address_type, answer.kind) {
            (Some(field), ..) => Self::Field(field, symbol),
            _ if answer.has_no_address() => Self::NoAddress(category),
            _ if symbol.or(container).is_some() => Self::Named(category, symbol, container, flags),
            // These kinds only repeat their types, so they match a sample that has no kind.
            (_, ty @ Some(Type::User), Some(Kind::User))
            | (_, ty @ Some(Type::Vmalloc), Some(Kind::Vmalloc))
            | (_, ty, None) => Self::OfType(category, ty, flags),
            (_, _, Some(kind)) => Self::OfKind(category, kind, flags),
        }
    }
}

impl SharingChange<'_> {
    /// Lists an answer for each thing that is in the lines.
    pub fn contents(&self) -> impl Iterator<Item = &Answer> {
        self.contents.values().copied()
    }
}

impl Change<'_> {
    /// Returns by how much its share has grown.
    pub fn growth(&self) -> f64 {
        self.sides[1].share - self.sides[0].share
    }
}

/// Gives the places of the profiles to compare: those of one event, or the only ones.
pub fn pairs(before: &[Profile], after: &[Profile]) -> Vec<[usize; 2]> {
    if let ([_], [_]) = (before, after) {
        return vec![[0, 0]];
    }
    let mut pairs: Vec<[usize; 2]> = Vec::new();
    for (old, profile) in before.iter().enumerate() {
        let own = &profile.subject.event;
        let name = |new: usize| &after[new].subject.event;
        let free = (0..after.len()).filter(|&new| pairs.iter().all(|pair| pair[1] != new));
        let alike = free.filter(|&new| means(own, name(new)) || means(name(new), own));
        let best = alike.min_by_key(|&new| name(new) != own);
        pairs.extend(best.map(|new| [old, new]));
    }
    pairs
}

/// Gives each field or name its samples on both sides.
pub fn of_fields(profiles: [&Profile; 2]) -> Vec<Change<'_>> {
    let mut changes = BTreeMap::new();
    for (index, profile) in profiles.into_iter().enumerate() {
        for (answer, row) in profile.rows() {
            let sides = Default::default();
            let change = changes.entry(Identity::of(answer));
            let side = &mut change.or_insert(Change { answer, sides }).sides[index];
            side.counts.add(&row.counts);
            side.share = side.counts.share_of(&profile.totals.all);
            side.answer.get_or_insert(answer);
        }
    }
    changes.into_values().collect()
}

/// Adds up the lines that hold the same fields, as no object outlives a reboot.
pub fn of_sharing(findings: [&[Finding]; 2]) -> Vec<SharingChange<'_>> {
    let mut changes: Vec<SharingChange> = Vec::new();
    for (index, findings) in findings.into_iter().enumerate() {
        for finding in findings {
            let answers = finding.uses.iter().map(|one| &*one.answer);
            let contents = answers.map(|answer| (Identity::of(answer), answer));
            // Chance decides whether a rare field of a line is sampled, so one in common will do.
            let is_same = |change: &SharingChange| {
                let is_known = |(identity, _)| change.contents.contains_key(&identity);
                change.verdict == finding.verdict && contents.clone().any(is_known)
            };
            let position = changes.iter().position(is_same).unwrap_or_else(|| {
                changes.push(SharingChange {
                    verdict: finding.verdict,
                    contents: BTreeMap::new(),
                    contended: [0; 2],
                    shares: [0.0; 2],
                });
                changes.len() - 1
            });
            changes[position].contents.extend(contents);
            changes[position].contended[index] += finding.contended;
            changes[position].shares[index] += finding.share;
        }
    }
    let rank = |change: &SharingChange| change.shares[0].max(change.shares[1]);
    changes.sort_by(|a, b| a.verdict.cmp(&b.verdict).then(rank(b).total_cmp(&rank(a))));
    changes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_cache(name: &str, flags: Flags) -> Answer {
        Answer {
            address_type: Some(Type::Slab),
            kind: Some(Kind::Object),
            name: Some(name.into()),
            flags,
            ..Answer::default()
        }
    }

    /// The samples before and after of each change, if each profile has one sample.
    fn compare(answers: [Answer; 2]) -> Vec<[u64; 2]> {
        let profiles = answers.map(|answer| {
            let mut profile = Profile::default();
            profile.rows.entry(answer).or_default().counts.samples = 1;
            profile
        });
        let changes = of_fields(profiles.each_ref()).into_iter();
        changes
            .map(|change| change.sides.map(|side| side.counts.samples))
            .collect()
    }

    /// The command shows both as `slab pool (merged)`.
    #[test]
    fn two_things_with_one_label_stay_apart() {
        let merged = of_cache("pool", Flags::MERGED);
        let namesake = of_cache("pool (merged)", Flags::empty());
        assert_eq!(compare([merged, namesake]), [[1, 0], [0, 1]]);
    }

    #[test]
    fn a_field_is_itself_at_another_offset_and_in_another_cache() {
        let field = |cache, offset| Answer {
            field: Some("struct pair.read".into()),
            offset: Some(offset),
            ..of_cache(cache, Flags::empty())
        };
        assert_eq!(
            compare([field("kmalloc-16", 8), field("kmalloc-128", 64)]),
            [[1, 1]]
        );
    }

    #[test]
    fn a_kind_that_is_not_known_falls_back_to_its_type() {
        let area = |kind| Answer {
            address_type: Some(Type::Vmalloc),
            kind,
            ..Answer::default()
        };
        assert_eq!(compare([area(None), area(Some(Kind::Vmalloc))]), [[1, 1]]);
        assert_eq!(compare([area(None), area(Some(Kind::IrqStack))]).len(), 2);
    }
}
