// SPDX-License-Identifier: GPL-2.0

//! One thing that the code says of what a value points to.

use crate::{
    code::gcd,
    types::{CType, Relation, Shape},
};
use std::sync::Arc;

/// No struct is as large, so a view that is further off is of something else.
const FURTHEST: u64 = 1 << 20;

/// Why a value is taken to have a type, from the strongest reason to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ground {
    /// It comes from an argument, a result, a member or a variable of that type.
    Declared,
    /// It has no type of its own, and is passed, stored or returned as that one.
    Used,
    /// It has a type, and is also used as this other one, though perhaps only after a test.
    Cast,
    /// It comes from a union, which has other pointers in the same place.
    Possible,
    /// It is a number, which is such a pointer once its flags are cleared.
    Tagged,
}

#[derive(Clone, Debug)]
pub struct View {
    pub ty: Arc<CType>,
    /// Where in the type the value points. After `container_of()` that is outside it.
    pub offset: i64,
    /// Some multiple of this has been added too. It is 0 if nothing has.
    pub stride: u64,
    pub ground: Ground,
    pub is_from_caller: bool,
}

impl View {
    pub fn new(ty: Arc<CType>, ground: Ground) -> Self {
        Self {
            ty,
            offset: 0,
            stride: 0,
            ground,
            is_from_caller: false,
        }
    }

    pub fn plus(mut self, constant: i64) -> Self {
        self.offset = self.offset.wrapping_add(constant);
        self
    }

    pub fn indexed(mut self, stride: u64) -> Self {
        self.stride = gcd(self.stride, stride);
        self
    }

    pub fn at_best(mut self, ground: Ground) -> Self {
        self.ground = self.ground.max(ground);
        self
    }

    /// The blobs of one sort all have the same layout, though no type says which.
    pub fn is_blob(&self) -> bool {
        self.ty.name.ends_with("_blob]")
    }

    pub fn is_near(&self) -> bool {
        self.offset.unsigned_abs() < FURTHEST
    }

    pub fn is_inside(&self) -> bool {
        self.ty.covers(self.offset)
    }

    pub fn says_the_same(&self, other: &Self) -> bool {
        (self.offset, self.stride) == (other.offset, other.stride) && self.ty.is_same(&other.ty)
    }

    /// Whether the struct of `other` is embedded in its own, given that both are of one value.
    pub fn holds(&self, other: &Self) -> bool {
        let start = u64::try_from(self.offset.wrapping_sub(other.offset));
        start.is_ok_and(|start| self.ty.relation_to(&other.ty, start) == Relation::Embeds)
    }

    /// Accounts for an index, now that all constants have been added.
    ///
    /// What has a stride afterwards points into an array in a struct, at an unknown element.
    pub fn settled(mut self) -> Option<Self> {
        self.is_near().then_some(())?;
        while let Shape::Array(element) = &self.ty.shape {
            (self.stride != 0 || self.is_inside()).then_some(())?;
            self.offset = self.offset.checked_rem_euclid(element.size as i64)?;
            self.ty = element.clone();
        }
        let size = Some(self.ty.size).filter(|&size| size != 0)?;
        let is_in_array =
            |offset: &i64| self.ty.covers(*offset) && self.ty.array_at(*offset as u64).is_some();
        let is_element = self.stride % size == 0 && !self.ty.is_flexible();
        if !self.ty.has_members() || self.stride != 0 && is_element {
            (self.offset, self.stride) = (self.offset.rem_euclid(size as i64), 0);
        } else if self.stride != 0 {
            // The constant of `array[count - 1]` is one element short.
            let next = self.offset.wrapping_add(self.stride as i64);
            let mut offsets = [self.offset]
                .into_iter()
                .chain((self.stride > 1).then_some(next));
            self.offset = offsets.find(is_in_array)?;
        }
        Some(self)
    }

    /// Lists itself, and the same in terms of each struct that it points into.
    pub fn with_inner(&self) -> Vec<Self> {
        let mut all = vec![self.clone()];
        if self.stride == 0 && self.is_inside() {
            let inner = self.ty.layers(self.offset as u64).skip(1);
            let inner = inner.filter(|(ty, _)| !ty.is_anonymous());
            all.extend(inner.map(|(ty, offset)| Self {
                ty: ty.clone(),
                offset: offset as i64,
                ..self.clone()
            }));
        }
        all
    }
}

/// Keeps the strongest of those that say the same.
pub fn distinct(mut views: Vec<View>) -> Vec<View> {
    views.sort_by_key(|view| (view.ground, view.is_from_caller));
    let mut kept: Vec<View> = Vec::new();
    for view in views {
        if !kept.iter().any(|other| other.says_the_same(&view)) {
            kept.push(view);
        }
    }
    kept
}
