// SPDX-License-Identifier: GPL-2.0

//! A C type, as far as it decides which byte is what.

use super::btf::TypeId;
use std::{ops::Range, sync::Arc};

/// Describes the layout of a C type.
#[derive(Clone, Debug, Eq)]
pub struct CType {
    /// Its name, such as `struct dentry`, or the typedef of a struct that has none of its own.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
    /// What it is made of.
    pub shape: Shape,
    /// Where it is in the BTF, which knows what a pointer points to.
    pub(super) id: Option<TypeId>,
}

/// The kernel and its modules each list a type, and it is still one.
impl PartialEq for CType {
    fn eq(&self, other: &Self) -> bool {
        self.is_same(other)
            && (self.id.is_some() && self.id == other.id || self.shape == other.shape)
    }
}

/// Says what a type is made of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A number or a pointer.
    Scalar,
    /// Elements of one type. A flexible array has the size 0.
    Array(Arc<CType>),
    /// Members that follow each other.
    Struct(Vec<Member>),
    /// Members that overlap.
    Union(Vec<Member>),
}

/// Describes a member of a struct or a union.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// Its name, which is empty for an anonymous struct or union.
    pub name: String,
    /// Its type as the source spells it, without the bounds of arrays.
    pub declared: String,
    /// Where it starts.
    pub bit_offset: u64,
    /// Its width, if it is a bit field.
    pub bits: Option<u64>,
    /// Its type, with typedefs resolved.
    pub ty: Arc<CType>,
}

impl CType {
    pub(crate) fn scalar(name: &str, size: u64) -> Arc<Self> {
        Arc::new(Self {
            name: name.into(),
            size,
            shape: Shape::Scalar,
            id: None,
        })
    }

    /// A quick test that tells different types apart, unless they have one name and one size.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        self.size == other.size && self.name == other.name
    }

    /// Whether it is a struct or a union.
    pub(crate) fn has_members(&self) -> bool {
        !self.members().is_empty()
    }

    pub(crate) fn is_anonymous(&self) -> bool {
        matches!(self.name.as_str(), "struct" | "union")
    }

    /// Whether it is so small, as a lock or a link is, that it is in all sorts of objects.
    pub(crate) fn is_generic(&self) -> bool {
        self.size <= 32
    }

    /// The bytes that an object of the type has at least, as one may lack a trailing array.
    pub(crate) fn least_size(&self) -> u64 {
        self.trailing_array().map_or(self.size, |(start, _)| start)
    }

    /// Whether a byte at this distance from its start is its own.
    pub(crate) fn covers(&self, offset: i64) -> bool {
        u64::try_from(offset).is_ok_and(|offset| offset < self.size || self.is_flexible())
    }

    /// Lists the members, which only a struct or a union has.
    pub fn members(&self) -> &[Member] {
        match &self.shape {
            Shape::Struct(members) | Shape::Union(members) => members,
            _ => &[],
        }
    }

    /// Where the array starts that a struct ends with, and whether it is flexible.
    pub(crate) fn trailing_array(&self) -> Option<(u64, bool)> {
        match &self.shape {
            Shape::Array(_) => Some((0, self.size == 0)),
            Shape::Struct(members) => {
                let last = members.last()?;
                let (start, is_flexible) = last.ty.trailing_array()?;
                Some((last.bytes().start + start, is_flexible))
            }
            _ => None,
        }
    }

    pub(crate) fn is_flexible(&self) -> bool {
        matches!(self.trailing_array(), Some((_, true)))
    }
}

impl Member {
    /// Returns the bytes of its parent that it takes up.
    pub fn bytes(&self) -> Range<u64> {
        let start = self.bit_offset / 8;
        match self.bits {
            Some(bits) => start..(self.bit_offset + bits).div_ceil(8),
            None => start..start + self.ty.size,
        }
    }
}

/// Types for tests.
#[cfg(test)]
pub mod build {
    use super::*;

    fn new(name: &str, size: u64, shape: Shape) -> Arc<CType> {
        Arc::new(CType {
            name: name.into(),
            size,
            shape,
            id: None,
        })
    }

    pub fn int(size: u64) -> Arc<CType> {
        new(&format!("u{}", size * 8), size, Shape::Scalar)
    }

    pub fn array(element: Arc<CType>, length: u64) -> Arc<CType> {
        new(
            &element.name,
            element.size * length,
            Shape::Array(element.clone()),
        )
    }

    pub fn structure(name: &str, size: u64, members: Vec<Member>) -> Arc<CType> {
        new(&format!("struct {name}"), size, Shape::Struct(members))
    }

    pub fn union(size: u64, members: Vec<Member>) -> Arc<CType> {
        new("union", size, Shape::Union(members))
    }

    pub fn at(offset: u64, name: &str, ty: Arc<CType>) -> Member {
        Member {
            name: name.into(),
            declared: ty.name.clone(),
            bit_offset: offset * 8,
            bits: None,
            ty,
        }
    }

    pub fn bits(bit_offset: u64, name: &str, bits: u64) -> Member {
        Member {
            bit_offset,
            bits: Some(bits),
            ..at(0, name, int(4))
        }
    }
}
