// SPDX-License-Identifier: GPL-2.0

//! Says whether one struct can be at some place in another.

use super::{CType, Shape};
use std::{ops::Range, sync::Arc};

/// How an outer type takes the claim that an inner one is in it, from the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    Contradicts,
    /// The place is past its end, or in plain storage such as `cb` of `struct sk_buff`.
    Allows,
    Embeds,
}

impl CType {
    pub(crate) fn relation_to(&self, inner: &Self, start: u64) -> Relation {
        if start == 0 && self.is_same(inner) {
            return Relation::Embeds;
        }
        match &self.shape {
            Shape::Array(element) if !element.has_members() && element.size <= inner.size => {
                Relation::Allows
            }
            Shape::Array(element) => match start.checked_rem(element.size) {
                Some(within) => element.relation_to(inner, within),
                None => Relation::Allows,
            },
            _ if !self.covers(start as i64) => Relation::Allows,
            _ => (self.holders(start, true))
                .map(|one| one.ty.relation_to(inner, start - one.bytes().start))
                .max()
                .unwrap_or(Relation::Contradicts),
        }
    }

    /// Lists itself and each struct in it that holds a byte, with where the byte is in that.
    ///
    /// It stops at a union, since which member of that is in use cannot be known.
    pub(crate) fn layers<'a>(
        self: &'a Arc<Self>,
        offset: u64,
    ) -> impl Iterator<Item = (&'a Arc<Self>, u64)> {
        let inward = |&(ty, offset): &(&'a Arc<Self>, u64)| match &ty.shape {
            Shape::Array(element) => Some((element, offset.checked_rem(element.size)?)),
            Shape::Struct(_) => {
                let member = ty.holders(offset, true).next()?;
                Some((&member.ty, offset - member.bytes().start))
            }
            Shape::Union(_) | Shape::Scalar => None,
        };
        std::iter::successors(Some((self, offset)), inward).filter(|(ty, _)| ty.has_members())
    }

    /// The bytes of the outermost array that holds a byte, and the type of its elements.
    pub(crate) fn array_at(&self, offset: u64) -> Option<(Range<u64>, &Arc<Self>)> {
        if let Shape::Array(element) = &self.shape {
            let end = if self.size == 0 { u64::MAX } else { self.size };
            return Some((0..end, element));
        }
        self.holders(offset, true).find_map(|member| {
            let start = member.bytes().start;
            let (bytes, element) = member.ty.array_at(offset - start)?;
            Some((
                start + bytes.start..start.saturating_add(bytes.end),
                element,
            ))
        })
    }

    /// Where a member is, also in an anonymous struct or union.
    pub(super) fn offset_of(&self, name: &str) -> Option<u64> {
        self.members().iter().find_map(|member| match &member.name {
            own if own == name => Some(member.bytes().start),
            own if own.is_empty() => Some(member.bytes().start + member.ty.offset_of(name)?),
            _ => None,
        })
    }
}
