// SPDX-License-Identifier: GPL-2.0

//! A struct, member by member, with the samples that fell on each.

use super::{Counts, Profile};
use crate::types::{is_read_group, CType, Groups, Member, Shape, SMALL};
use std::{cmp::Reverse, collections::BTreeMap, ops::Range, sync::Arc};

/// A field is hot with writes if it has so many, and one in a hundred of its struct's.
const LEAST_WRITES: u64 = 3;

/// Describes a member with its samples.
pub struct Sampled<'a> {
    /// The member.
    pub member: &'a Member,
    /// Its bytes in the outermost struct.
    pub bytes: Range<u64>,
    /// Their samples.
    pub counts: Counts,
    /// The cacheline group that it is in.
    pub group: Option<&'a str>,
    /// Whether it is often written, though its group is for reading.
    pub is_misplaced: bool,
    /// Its own entries, if it is opened up.
    pub inner: Vec<Entry<'a>>,
}

/// One step in a walk through a struct.
pub enum Entry<'a> {
    /// An anonymous struct or union begins, at an offset.
    Open(&'a Shape, u64),
    /// The last one that began ends.
    Close,
    /// A member.
    Member(Box<Sampled<'a>>),
    /// Bytes that are in no member.
    Hole(Range<u64>),
}

impl Entry<'_> {
    /// Returns the offset at which it starts, if it has one.
    pub fn start(&self) -> Option<u64> {
        match self {
            Self::Open(_, start) => Some(*start),
            Self::Close => None,
            Self::Member(sampled) => Some(sampled.bytes.start),
            Self::Hole(bytes) => Some(bytes.start),
        }
    }
}

/// Holds the samples of one struct, by their offsets in it.
pub struct Layout {
    /// The struct.
    pub ty: Arc<CType>,
    /// Whether some of its samples rest on the user's word.
    pub is_asserted: bool,
    by_offset: BTreeMap<u64, Counts>,
    /// Without filling and copying, which set an object up.
    writes: BTreeMap<u64, u64>,
}

impl Layout {
    /// Gathers the samples in a struct, also where it is embedded in others.
    pub fn of(ty: Arc<CType>, profile: &Profile) -> Self {
        let mut layout = Self {
            ty,
            is_asserted: false,
            by_offset: BTreeMap::new(),
            writes: BTreeMap::new(),
        };
        for (answer, row) in profile.rows() {
            let place = row.placement.as_ref();
            let place = place.and_then(|place| place.within(&layout.ty.name));
            if let Some(place) = place.filter(|place| place.ty == layout.ty) {
                let counts = layout.by_offset.entry(place.offset).or_default();
                counts.add(&row.counts);
                let writes = layout.writes.entry(place.offset).or_default();
                *writes += row.counts.writes * u64::from(!answer.bulk);
                layout.is_asserted |= answer.asserted;
            }
        }
        layout
    }

    /// Lists the types of the objects that were sampled, the hottest first.
    pub fn hottest(profile: &Profile) -> Vec<Arc<CType>> {
        let mut types: Vec<(Arc<CType>, u64)> = Vec::new();
        for (_, row) in profile.rows() {
            if let Some(place) = &row.placement {
                match types.iter_mut().find(|(ty, _)| *ty == place.ty) {
                    Some((_, period)) => *period = period.saturating_add(row.counts.period),
                    None => types.push((place.ty.clone(), row.counts.period)),
                }
            }
        }
        types.sort_by_key(|&(_, period)| Reverse(period));
        types.into_iter().map(|(ty, _)| ty).collect()
    }

    /// Lists the offsets that have samples.
    pub fn offsets(&self) -> impl Iterator<Item = u64> + '_ {
        self.by_offset.keys().copied()
    }

    /// Adds up the samples in some bytes.
    pub fn counts_in(&self, bytes: Range<u64>) -> Counts {
        self.by_offset.range(bytes).map(|(_, counts)| counts).sum()
    }

    /// Adds up all its samples.
    pub fn total(&self) -> Counts {
        self.counts_in(0..u64::MAX)
    }

    /// Lists the members and holes in order, with those of anonymous structs and unions.
    ///
    /// An embedded struct that has samples is opened up, unless it is as small as a list head.
    pub fn entries(&self) -> Vec<Entry<'_>> {
        let mut entries = Vec::new();
        self.list(&self.ty, 0, &mut Groups::default(), &mut entries);
        entries
    }

    fn is_often_written(&self, bytes: Range<u64>) -> bool {
        let own: u64 = self.writes.range(bytes).map(|(_, writes)| writes).sum();
        own >= LEAST_WRITES && 100 * own >= self.writes.values().sum()
    }

    fn list<'a>(
        &self,
        ty: &'a CType,
        base: u64,
        groups: &mut Groups<'a>,
        entries: &mut Vec<Entry<'a>>,
    ) {
        let mut covered = base;
        for member in ty.members() {
            let bytes = base + member.bytes().start..base + member.bytes().end;
            if covered < bytes.start {
                entries.push(Entry::Hole(covered..bytes.start));
            }
            covered = covered.max(bytes.end);
            if member.name.is_empty() && !member.ty.members().is_empty() {
                entries.push(Entry::Open(&member.ty.shape, bytes.start));
                self.list(&member.ty, bytes.start, groups, entries);
                entries.push(Entry::Close);
            } else {
                let last = self.ty.members().last().filter(|_| self.ty.is_flexible());
                let is_open_end = last.is_some_and(|last| std::ptr::eq(last, member));
                let end = if is_open_end { u64::MAX } else { bytes.end };
                let counts = self.counts_in(bytes.start..end);
                let mut inner = Vec::new();
                if counts.samples != 0 && member.ty.has_members() && member.ty.size > SMALL {
                    self.list(&member.ty, bytes.start, &mut Groups::default(), &mut inner);
                }
                let group = groups.step(&member.name);
                entries.push(Entry::Member(Box::new(Sampled {
                    member,
                    is_misplaced: group.is_some_and(is_read_group)
                        && self.is_often_written(bytes.clone()),
                    bytes,
                    counts,
                    group,
                    inner,
                })));
            }
        }
        if covered < base + ty.size {
            entries.push(Entry::Hole(covered..base + ty.size));
        }
    }
}
