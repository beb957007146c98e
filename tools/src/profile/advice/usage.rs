// SPDX-License-Identifier: GPL-2.0

//! Says how each member of a struct is used, and what it costs two fields to be in one line.

use super::blocks::Blocks;
use crate::{
    profile::sharing::{Accesses, Finding, Named, Place, Trace, Verdict},
    types::CType,
};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

/// With fewer in a struct on its second busiest CPU, finding nothing means nothing.
pub const ENOUGH_SAMPLES: u64 = 50;
/// Making neighbours of two fields that bounce anyway costs this part of what false sharing does.
const BOTH_BOUNCE: f64 = 0.5;
/// Parting two that bounce together costs this part.
const BOUNCE_TOGETHER: f64 = 0.25;
/// Parting two that one function uses costs this part.
const USED_TOGETHER: f64 = 0.05;

/// Sorts members by where they belong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// It has no samples.
    #[default]
    NotSeen,
    /// It is seldom written, if ever.
    ReadMostly,
    /// It is written, but no other CPU was seen to use it meanwhile.
    WrittenByOneCpu,
    /// One CPU writes it while another uses it.
    Contended,
}

/// Says how one member is used.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// That of its worst field.
    pub class: Class,
    /// Its samples, but for those that set up a new object.
    pub accesses: Accesses,
}

/// Lists the members that one function uses.
pub struct Together {
    /// The function.
    pub function: Arc<str>,
    /// Places in [`Advice::blocks`](super::Advice::blocks).
    pub members: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Field {
    accesses: Accesses,
    is_contended: bool,
    by_function: BTreeMap<Arc<str>, u64>,
    /// By object and by CPU, in the objects that have a shared line.
    in_shared: BTreeMap<u64, BTreeMap<u16, Accesses>>,
}

#[derive(Default)]
pub(super) struct Samples {
    /// By the offset at which each starts.
    pub fields: BTreeMap<u64, Field>,
    /// Where the objects start.
    pub objects: BTreeSet<u64>,
    by_cpu: BTreeMap<u16, u64>,
}

/// Where the field of a place starts in `ty`, which may be embedded in its object.
pub(super) fn offset_in(ty: &CType, place: &Place) -> Option<u64> {
    Some(locate(ty, place, 0)?.1)
}

/// The address of the struct, and the start of the field in it.
fn locate(ty: &CType, place: &Place, address: u64) -> Option<(u64, u64)> {
    let within = place.placement.as_ref()?.within(&ty.name)?;
    let start = within.field_start().filter(|_| *within.ty == *ty)?;
    Some((address.wrapping_sub(within.offset), start))
}

/// The starts of the fields in some bytes, but for the first.
fn fields_after(ty: &CType, bytes: Range<u64>) -> impl Iterator<Item = u64> + '_ {
    let next = |&at: &u64| Some(ty.extent_at(at).map_or(at + 1, |own| own.end));
    let starts = std::iter::successors(Some(bytes.start), next).skip(1);
    let within = starts.take_while(move |&at| at < bytes.end);
    within.filter(|&at| ty.extent_at(at).is_some())
}

impl Samples {
    pub fn of(ty: &CType, trace: &Trace, findings: &[&Finding]) -> Self {
        let (mut all, mut shared) = (Self::default(), BTreeSet::new());
        for finding in findings {
            for one in finding.lines.iter().flat_map(|line| &line.uses) {
                if let Some((object, offset)) = locate(ty, one.place(), one.address) {
                    shared.insert(object);
                    all.fields.entry(offset).or_default().is_contended |=
                        finding.verdict == Verdict::True;
                }
            }
        }
        let is_in_use = |place: &Place| !place.is_birth && offset_in(ty, place).is_some();
        let sampled = trace.accesses.iter().filter(|one| is_in_use(&one.place));
        for one in sampled.flat_map(|one| one.implied().chain([one.clone()])) {
            let Some((object, offset)) = locate(ty, &one.place, one.address) else {
                continue;
            };
            all.objects.insert(object);
            *all.by_cpu.entry(one.cpu).or_default() += one.counted().samples;
            let is_shared = shared.contains(&object);
            let own = all.fields.entry(offset).or_default();
            own.add(&one, one.counted(), is_shared.then_some(object));
            // A compiler merges stores to small neighbours, and a sample names only the first.
            let start = one.address.wrapping_sub(object);
            for later in fields_after(ty, start..start.saturating_add(one.width.into())) {
                let counted = Named {
                    period: 0,
                    ..one.clone()
                }
                .counted();
                let field = all.fields.entry(later).or_default();
                field.add(&one, counted, is_shared.then_some(object));
            }
        }
        all
    }

    pub fn of_cpus(&self) -> Vec<u64> {
        let mut counts: Vec<_> = self.by_cpu.values().copied().collect();
        counts.sort_by_key(|&count| Reverse(count));
        counts
    }

    pub fn of_each(&self, blocks: &Blocks) -> Vec<Usage> {
        let mut each = vec![Usage::default(); blocks.all.len()];
        for (&offset, field) in &self.fields {
            if let Some(usage) = blocks.holding(offset).map(|block| &mut each[block]) {
                usage.class = usage.class.max(field.class());
                usage.accesses.add(field.accesses);
            }
        }
        each
    }

    pub fn together(&self, blocks: &Blocks) -> Vec<Together> {
        let mut by_function: BTreeMap<&Arc<str>, (u64, BTreeSet<usize>)> = BTreeMap::new();
        for (&offset, field) in &self.fields {
            for (function, samples) in &field.by_function {
                let (all, members) = by_function.entry(function).or_default();
                *all += samples;
                members.extend(blocks.holding(offset));
            }
        }
        let mut all: Vec<_> = by_function.into_iter().collect();
        all.retain(|(function, (_, members))| members.len() > 1 && !function.starts_with('['));
        all.sort_by_key(|&(_, (samples, _))| Reverse(samples));
        let together = |(function, (_, members)): (&Arc<str>, (u64, BTreeSet<usize>))| Together {
            function: function.clone(),
            members: members.into_iter().collect(),
        };
        all.into_iter().map(together).collect()
    }
}

impl Field {
    fn add(&mut self, access: &Named, counted: Accesses, shared_object: Option<u64>) {
        self.accesses.add(counted);
        let function = access.place.stack[0].clone();
        *self.by_function.entry(function).or_default() += 1;
        if let Some(object) = shared_object {
            let by_cpu = self.in_shared.entry(object).or_default();
            by_cpu.entry(access.cpu).or_default().add(counted);
        }
    }

    fn class(&self) -> Class {
        match self.accesses {
            Accesses { all: 0, .. } => Class::NotSeen,
            own if own.is_read_mostly() => Class::ReadMostly,
            _ if self.is_contended => Class::Contended,
            _ => Class::WrittenByOneCpu,
        }
    }

    /// In samples, what it costs to have both in one line. A gain is negative.
    pub fn cost_beside(&self, other: &Self, are_neighbours: bool) -> f64 {
        let both = ((self.accesses.all * other.accesses.all) as f64).sqrt();
        let clash = self.disturbance_of(other) + other.disturbance_of(self);
        let mut functions = self.by_function.keys();
        match [self.class(), other.class()] {
            [Class::Contended, Class::Contended] if are_neighbours => -BOUNCE_TOGETHER * both,
            [Class::Contended, Class::Contended] => BOTH_BOUNCE * clash,
            _ if clash != 0.0 => clash,
            _ if functions.any(|one| other.by_function.contains_key(one)) => -USED_TOGETHER * both,
            _ => 0.0,
        }
    }

    /// The geometric mean of its writes and of what other CPUs do with `victim` in the same object.
    fn disturbance_of(&self, victim: &Self) -> f64 {
        let in_object = |(object, writers): (&u64, &BTreeMap<u16, Accesses>)| {
            let all_writes: u64 = writers.values().map(|one| one.all_writes()).sum();
            let of_user = |(cpu, own): (&u16, &Accesses)| {
                own.all * (all_writes - writers.get(cpu).map_or(0, |one| one.all_writes()))
            };
            let users = victim.in_shared.get(object).into_iter().flatten();
            (users.map(of_user).sum::<u64>() as f64).sqrt()
        };
        let is_written = self.class() > Class::ReadMostly;
        self.in_shared
            .iter()
            .filter(|_| is_written)
            .map(in_object)
            .sum()
    }
}
