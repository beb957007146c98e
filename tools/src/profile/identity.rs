// SPDX-License-Identifier: GPL-2.0

//! Says when two answers are of the same thing, though their objects or their kernels differ.

use crate::{
    abi::{Flags, Kind, Type},
    answer::{Answer, Category},
};

/// What stays the same from one build or boot to the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Identity<'a> {
    /// The field, and the symbol that it is in.
    Field(&'a str, Option<&'a str>),
    /// The symbol, and the cache or the module.
    Named(Category, Option<&'a str>, Option<&'a str>, Flags),
    OfKind(Category, Kind, Flags),
    OfType(Category, Option<Type>, Flags),
    NoAddress(Category),
}

impl<'a> Identity<'a> {
    pub fn of(answer: &'a Answer) -> Self {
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
