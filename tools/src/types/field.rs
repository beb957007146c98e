// SPDX-License-Identifier: GPL-2.0

//! Names the field that holds a byte of a struct.

use super::{CType, Member, Shape};
use std::{ops::Range, sync::Arc};

/// A member of this size, such as a lock or a list head, is one thing to people.
pub const SMALL: u64 = 16;

/// A byte of an object whose type is known.
#[derive(Clone, PartialEq)]
pub struct Placement {
    /// The type of the object.
    pub ty: Arc<CType>,
    /// The place of the byte in it.
    pub offset: u64,
}

impl Placement {
    /// In an array of structs, it is the element that counts.
    pub(crate) fn new(mut ty: Arc<CType>, mut offset: u64) -> Option<Self> {
        while let Shape::Array(element) = &ty.shape {
            (offset < ty.size).then_some(())?;
            (ty, offset) = (element.clone(), offset.checked_rem(element.size)?);
        }
        (!ty.members().is_empty()).then_some(Self { ty, offset })
    }

    /// Names the field, as in `struct dentry.d_hash`. There is none in a hole, or past the end.
    pub fn field(&self) -> Option<String> {
        let path = either(paths(&self.ty, self.offset, true))?;
        Some(format!("{}.{path}", self.ty.name))
    }

    /// Returns where the field starts that holds the byte.
    pub fn field_start(&self) -> Option<u64> {
        Some(self.extent()?.start)
    }

    /// The widest scalar that holds the byte: what one access there may have touched.
    pub(crate) fn extent(&self) -> Option<Range<u64>> {
        self.ty.extent_at(self.offset)
    }

    /// The byte in terms of the struct `name`: the object's own, or one embedded in it.
    pub(crate) fn within(&self, name: &str) -> Option<Self> {
        let (ty, offset) = (self.ty.layers(self.offset)).find(|(ty, _)| ty.name == name)?;
        Some(Self {
            ty: ty.clone(),
            offset,
        })
    }
}

impl CType {
    pub(crate) fn extent_at(&self, offset: u64) -> Option<Range<u64>> {
        extent(self, offset)
    }

    /// The members that hold a byte. `is_last` says that a flexible array has room to go on.
    pub(super) fn holders(&self, offset: u64, is_last: bool) -> impl Iterator<Item = &Member> {
        let open_end = self
            .members()
            .last()
            .filter(|_| is_last && self.is_flexible());
        self.members().iter().filter(move |&member| {
            let goes_on = open_end.is_some_and(|last| std::ptr::eq(last, member));
            let bytes = member.bytes();
            (bytes.contains(&offset) || goes_on && offset >= bytes.start)
                && !repeats_a_sibling(self, member)
        })
    }
}

/// `struct_group()` declares its members twice: once bare, and once under a name.
fn repeats_a_sibling(parent: &CType, member: &Member) -> bool {
    let is_twin = |other: &Member| other.name.is_empty() && other.ty.shape == member.ty.shape;
    matches!(parent.shape, Shape::Union(_))
        && !member.name.is_empty()
        && parent.members().iter().any(is_twin)
}

/// One for each member of a union, and for each bit field in the byte.
fn paths(ty: &CType, offset: u64, is_last: bool) -> Vec<String> {
    let mut found = Vec::new();
    for member in ty.holders(offset, is_last) {
        let within = offset - member.bytes().start;
        let is_last = is_last && offset >= member.bytes().end;
        if member.name.is_empty() {
            found.extend(paths(&member.ty, within, is_last));
        } else {
            found.push(member.name.clone() + &suffix(&member.ty, within, is_last));
        }
    }
    found
}

/// What follows the name of a member, such as `[2].next`.
fn suffix(ty: &CType, offset: u64, is_last: bool) -> String {
    match &ty.shape {
        Shape::Array(element) if element.size != 0 => {
            let rest = suffix(element, offset % element.size, false);
            format!("[{}]{rest}", offset / element.size)
        }
        _ if offset == 0 && ty.size <= SMALL => String::new(),
        _ => either(paths(ty, offset, is_last))
            .map(|path| format!(".{path}"))
            .unwrap_or_default(),
    }
}

fn either(mut paths: Vec<String>) -> Option<String> {
    match paths.len() {
        0 | 1 => paths.pop(),
        _ => Some(format!("{{{}}}", paths.join("|"))),
    }
}

fn extent(ty: &CType, offset: u64) -> Option<Range<u64>> {
    let shifted = |by: u64, range: Range<u64>| range.start + by..range.end.saturating_add(by);
    match &ty.shape {
        Shape::Scalar => Some(0..ty.size),
        Shape::Array(element) => {
            let within = offset.checked_rem(element.size)?;
            Some(shifted(offset - within, extent(element, within)?))
        }
        _ => {
            let of_member = |member: &Member| match (member.bits, member.bytes()) {
                (Some(_), bytes) => Some(bytes),
                (None, bytes) => Some(shifted(
                    bytes.start,
                    extent(&member.ty, offset - bytes.start)?,
                )),
            };
            let all = ty.holders(offset, true).filter_map(of_member);
            all.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::build::*, *};

    fn example() -> Arc<CType> {
        let list = || {
            structure(
                "list",
                16,
                vec![at(0, "next", int(8)), at(8, "prev", int(8))],
            )
        };
        let halves = || structure("", 8, vec![at(0, "lock", int(4)), at(4, "count", int(4))]);
        let lockref = union(8, vec![at(0, "both", int(8)), at(0, "", halves())]);
        let group = union(8, vec![at(0, "", halves()), at(0, "group", halves())]);
        let inner = structure(
            "inner",
            24,
            vec![at(0, "id", int(4)), at(8, "link", list())],
        );
        let members = vec![
            at(0, "flags", int(4)),
            at(8, "marker", array(int(1), 0)),
            at(8, "lru", list()),
            at(24, "ref", lockref),
            bits(32 * 8, "a", 1),
            bits(32 * 8 + 1, "b", 9),
            bits(32 * 8 + 10, "c", 2),
            at(40, "slots", array(inner, 2)),
            at(88, "", group),
            at(96, "tail", array(int(2), 0)),
        ];
        structure("example", 96, members)
    }

    fn place(offset: u64) -> Placement {
        Placement::new(example(), offset).unwrap()
    }

    #[test]
    fn each_byte_gets_the_member_that_holds_it() {
        for (offset, path) in [
            (0, "flags"),
            (3, "flags"),
            (8, "lru"),
            (16, "lru.prev"),
            (24, "ref"),
            (28, "ref.{both|count}"),
            (32, "{a|b}"),
            (33, "{b|c}"),
            (40, "slots[0].id"),
            (68, "slots[1]"),
            (80, "slots[1].link.prev"),
            (92, "count"),
            (102, "tail[3]"),
        ] {
            assert_eq!(
                place(offset).field(),
                Some(format!("struct example.{path}"))
            );
        }
    }

    #[test]
    fn a_hole_has_no_field_and_nor_has_what_follows_a_struct() {
        assert_eq!(place(4).field(), None);
        assert_eq!(place(34).field(), None);
        let plain = structure("plain", 8, vec![at(0, "only", int(8))]);
        assert_eq!(Placement::new(plain, 8).unwrap().field(), None);
    }

    #[test]
    fn an_access_may_reach_as_far_as_the_widest_member_of_a_union() {
        assert_eq!(place(28).extent(), Some(24..32));
        assert_eq!(place(17).extent(), Some(16..24));
        assert_eq!(place(103).extent(), Some(102..104));
    }

    #[test]
    fn an_embedded_struct_is_found_but_not_through_a_union() {
        assert_eq!(place(80).within("struct inner").unwrap().offset, 16);
        assert!(place(0).within("struct inner").is_none());
        assert!(place(28).within("struct ").is_none());
    }
}
