// SPDX-License-Identifier: GPL-2.0

//! The structs that are known to be in an object, and what they make of the whole.

use super::view::{Ground, View};
use crate::types::{CType, Candidates, Relation, Types};
use std::{cmp::Reverse, sync::Arc};

/// No cache is aligned to more, and no `kmalloc()` is smaller.
const ALIGNMENT: u64 = 64;
/// A struct that no more than this many others embed says much about what it is in.
const RARELY_EMBEDDED: usize = 8;
/// A last array that is longer than this, as one for all possible nodes is, may be cut short.
const LONG_TAIL: u64 = 256;
/// How many parts of one object are kept.
const MOST_PARTS: usize = 8;

#[derive(Clone)]
pub enum Sort {
    /// It is in a cache of some struct, or of several.
    Dedicated(Candidates),
    /// It may be any struct, an array, or a struct with more after it.
    Kmalloc,
    /// Its size is only a bound.
    Variable,
}

/// What the sample itself says.
#[derive(Clone)]
pub struct Object {
    pub offset: u64,
    pub size: Option<u64>,
    pub sort: Sort,
    /// Its memory is never used again for another type.
    pub is_steady: bool,
}

/// A struct at a known place in an object.
#[derive(Clone, Debug)]
pub struct Part {
    pub ty: Arc<CType>,
    pub start: u64,
    pub ground: Ground,
    pub is_from_caller: bool,
}

impl Part {
    /// `view` is that of the byte at `offset`. There is none if the struct would stick out.
    pub fn new(view: &View, offset: u64, size: Option<u64>) -> Option<Self> {
        let start = offset.checked_add_signed(view.offset.checked_neg()?)?;
        let end = start.checked_add(match view.ty.least_size() {
            least if view.ty.size - least.min(view.ty.size) > LONG_TAIL => least,
            least if view.ty.is_flexible() => least,
            _ => view.ty.size,
        })?;
        (view.ty.has_members() && view.ty.size != 0 && size.is_none_or(|size| end <= size)).then(
            || Self {
                ty: view.ty.clone(),
                start,
                ground: view.ground,
                is_from_caller: view.is_from_caller,
            },
        )
    }

    /// A flexible array goes on only if its struct is the whole object.
    pub fn covers(&self, offset: u64) -> bool {
        let within = offset.wrapping_sub(self.start);
        within < self.ty.size || self.start == 0 && self.ty.is_flexible()
    }

    /// Nothing speaks against two that lie apart.
    pub fn relation_to(&self, other: &Self) -> Relation {
        let holds = |outer: &Self, inner: &Self| {
            let within = inner.start.checked_sub(outer.start)?;
            Some(outer.ty.relation_to(&inner.ty, within))
        };
        let best = holds(self, other).max(holds(other, self));
        best.unwrap_or(Relation::Allows)
    }

    fn embeds(&self, other: &Self) -> bool {
        let within = other.start.checked_sub(self.start);
        within.is_some_and(|at| self.ty.relation_to(&other.ty, at) == Relation::Embeds)
    }
}

/// Leaves out those that are embedded in another. There are none if two contradict each other.
pub fn outermost(mut parts: Vec<Part>) -> Option<Vec<Part>> {
    parts.sort_by_key(|part| (Reverse(part.ty.size), part.ground, part.is_from_caller));
    let mut kept: Vec<Part> = Vec::new();
    for part in parts {
        if kept.iter().any(|outer| outer.embeds(&part)) {
            continue;
        }
        kept.retain(|inner| !part.embeds(inner));
        let agrees = |other: &Part| other.relation_to(&part) != Relation::Contradicts;
        if kept.iter().all(agrees) {
            kept.push(part);
        // Lists are made of casts, so what is stored in a link says less than the rest.
        } else if part.ground == Ground::Declared || !part.ty.is_generic() {
            return None;
        }
    }
    Some(kept)
}

impl Object {
    /// Whether the allocator would have given an object of this size for `size` bytes.
    pub fn suits(&self, size: u64) -> bool {
        let Some(own) = self.size.filter(|&own| size <= own) else {
            return false;
        };
        match self.sort {
            Sort::Dedicated(_) | Sort::Variable => own - size < ALIGNMENT,
            Sort::Kmalloc => own < 2 * size,
        }
    }

    /// Finds the struct of the whole object, if only one has all of `parts` where they are.
    ///
    /// `has_more` says that the object is known to go beyond them.
    pub fn whole(&self, types: &Types, parts: &[Part], has_more: bool) -> Option<Arc<CType>> {
        let has_all = |ty: &CType| {
            let each = parts
                .iter()
                .map(|part| ty.relation_to(&part.ty, part.start));
            each.clone().min() >= Some(Relation::Allows) && each.max() == Some(Relation::Embeds)
        };
        let mut named = Vec::new();
        if let Sort::Dedicated(candidates) = &self.sort {
            named.extend(candidates.types.iter().filter(|ty| has_all(ty)));
            if candidates.is_complete || named.len() > 1 {
                return named.pop().filter(|_| named.is_empty()).cloned();
            }
        }
        let first = parts.first()?;
        if first.start == 0 && named.is_empty() && !has_more && self.suits(first.ty.size) {
            return None;
        }
        let is_telling = |part: &Part| types.times_embedded(&part.ty) <= RARELY_EMBEDDED;
        let is_telling = parts.len() > 1 || is_telling(first);
        // An array of them, or one with private data after it, is in no struct.
        let may_be_alone = matches!(self.sort, Sort::Kmalloc)
            && parts
                .iter()
                .all(|part| part.ty.is_same(&first.ty) && part.start % part.ty.size == 0);
        if named.is_empty() && (!is_telling || may_be_alone) {
            return None;
        }

        let each: Vec<_> = parts
            .iter()
            .map(|part| types.containers(&part.ty, part.start))
            .collect();
        let mut possible = each[0].iter().filter(|one| {
            (self.suits(one.size) || one.has_tail && Some(one.size) <= self.size)
                && each
                    .iter()
                    .all(|all| all.binary_search_by_key(&one.key, |one| one.key).is_ok())
        });
        let found = match (named.pop(), possible.next()) {
            (Some(named), _) if is_telling => return Some(named.clone()),
            (_, only) => types.type_of(only.filter(|_| possible.next().is_none())?)?,
        };
        has_all(&found).then_some(found)
    }
}

/// The struct that a variable starts with, by the parts that its address is taken for.
pub fn first_of_variable(types: &Types, parts: Vec<Part>, room: u64) -> Option<Arc<CType>> {
    let parts = outermost(parts)?;
    let variable = Object {
        offset: 0,
        size: Some(room),
        sort: Sort::Variable,
        is_steady: true,
    };
    let first = parts.iter().find(|part| part.start == 0);
    let is_enough = first.is_some_and(|first| parts.iter().all(|part| first.covers(part.start)));
    let whole = (!is_enough && parts.len() > 1).then(|| variable.whole(types, &parts, true));
    whole.flatten().or_else(|| Some(first?.ty.clone()))
}

/// What all the samples of one object have shown. Its memory may have been used again meanwhile.
#[derive(Default)]
pub struct History {
    parts: Vec<Part>,
    samples: u64,
    is_mixed: bool,
}

impl History {
    pub(super) fn add(&mut self, parts: &[Part], samples: u64) {
        if self.is_mixed || parts.is_empty() {
            return;
        }
        self.samples += samples;
        if parts
            .iter()
            .all(|part| self.parts.iter().any(|own| own.embeds(part)))
        {
            return;
        }
        match outermost([&self.parts, parts].concat()) {
            Some(all) if all.len() <= MOST_PARTS => self.parts = all,
            _ => self.mark_as_mixed(),
        }
    }

    pub(super) fn mark_as_mixed(&mut self) {
        (self.parts, self.is_mixed) = (Vec::new(), true);
    }

    pub(super) fn parts(&self, least_samples: u64) -> &[Part] {
        match self.samples >= least_samples {
            true => &self.parts,
            false => &[],
        }
    }
}
