// SPDX-License-Identifier: GPL-2.0

//! What pointers point to, and what functions take and return.

use super::{
    btf::{Owner, MAX_DEPTH},
    known, CType, Shape, Types,
};
use btf_rs::{BtfType, Type as Raw};
use std::sync::Arc;

const WORD: u64 = 8;

#[derive(Clone)]
pub enum Pointee {
    Data(Arc<CType>),
    /// The word is a number, made of a pointer to this and some flags.
    Tagged(Arc<CType>),
    Function(Arc<Prototype>),
    Void,
}

pub struct Prototype {
    /// What is passed in each register, as far as that is certain.
    pub parameters: Vec<Arc<CType>>,
    pub result: Option<Arc<CType>>,
}

impl Types {
    /// There is none if static functions of this name differ.
    pub(crate) fn function(&self, name: &str, module: Option<&str>) -> Option<Arc<Prototype>> {
        let owner = self.owner(module)?;
        let mut ids = self.named(owner, name).filter_map(|(_, _, raw)| match raw {
            Raw::Func(function) => function.get_type_id(),
            _ => None,
        });
        let id = ids
            .next()
            .filter(|&first| ids.all(|other| other == first))?;
        match self.pointee_by_id(owner, id)? {
            Pointee::Function(prototype) => Some(prototype),
            _ => None,
        }
    }

    /// What the word at `offset` points to. In a union there is one for each pointer there.
    pub(crate) fn pointees_at(&self, ty: &CType, offset: u64) -> Vec<Pointee> {
        match &ty.shape {
            Shape::Scalar if offset == 0 && ty.size == WORD => {
                self.pointee(ty).into_iter().collect()
            }
            Shape::Scalar => Vec::new(),
            Shape::Array(element) => match offset.checked_rem(element.size) {
                Some(within) => self.pointees_at(element, within),
                None => Vec::new(),
            },
            Shape::Struct(_) | Shape::Union(_) => {
                let listed = self.listed_pointee(ty, offset);
                if let Some(bytes @ Pointee::Data(_)) = listed {
                    return vec![bytes];
                }
                let holders = ty.holders(offset, true).filter(|one| one.bits.is_none());
                let each = holders.map(|one| self.pointees_at(&one.ty, offset - one.bytes().start));
                each.flatten().chain(listed).collect()
            }
        }
    }

    /// The struct whose offset is kept in a member. `whole` names its variable or its struct.
    pub(crate) fn placed_by(&self, whole: &str, ty: &CType, offset: u64) -> Option<Arc<CType>> {
        let mut members = known::members_of("offset", whole);
        let (_, known) = members.find(|(name, _)| ty.offset_of(name) == Some(offset))?;
        self.only_struct(known.struct_name)
    }

    /// The head of a queue is cast to an element, as `struct sk_buff_head` is to `struct sk_buff`.
    pub(crate) fn may_be_head(&self, ty: &CType, offset: u64) -> bool {
        let head = || self.only_struct(&format!("{}_head", ty.name.strip_prefix("struct ")?));
        let is_link = |head: Arc<CType>| match &self.pointees_at(&head, offset)[..] {
            [Pointee::Data(element), ..] => element.is_same(ty),
            _ => false,
        };
        offset < 2 * WORD && head().is_some_and(is_link)
    }

    fn listed_pointee(&self, ty: &CType, offset: u64) -> Option<Pointee> {
        let mut members = known::members_of("member", ty.name.strip_prefix("struct ")?);
        let (_, known) = members.find(|(name, _)| ty.offset_of(name) == Some(offset))?;
        match known.struct_name {
            bytes if bytes.starts_with('[') => Some(Pointee::Data(CType::scalar(bytes, 1))),
            name => self.only_struct(name).map(Pointee::Tagged),
        }
    }

    fn pointee(&self, pointer: &CType) -> Option<Pointee> {
        let (owner, id) = pointer.id?;
        match self.btf(owner)?.resolve_type_by_id(id).ok()? {
            Raw::Ptr(raw) => self.pointee_by_id(owner, raw.get_type_id().unwrap_or(0)),
            _ => None,
        }
    }

    fn pointee_by_id(&self, owner: Owner, mut id: u32) -> Option<Pointee> {
        if let Some(ty) = self.convert(owner, id, 0) {
            return Some(match ty.is_anonymous() {
                true => Pointee::Void,
                false => Pointee::Data(ty),
            });
        }
        let btf = self.btf(owner)?;
        for _ in 0..MAX_DEPTH {
            match btf.resolve_type_by_id(id).ok()? {
                Raw::Void => break,
                Raw::Fwd(declared) => {
                    let ty = self.only_struct(&btf.resolve_name(&declared).ok()?);
                    return Some(ty.map_or(Pointee::Void, Pointee::Data));
                }
                Raw::FuncProto(raw) => {
                    let result = self.convert(owner, raw.return_type_id(), 0);
                    // The address for a large result comes first on x86-64, and not on arm64.
                    (result.as_ref().is_none_or(|ty| ty.size <= 2 * WORD)).then_some(())?;
                    let types = (raw.parameters.iter())
                        .map_while(|one| self.convert(owner, one.get_type_id()?, 0));
                    let in_one_register = types.take_while(|ty| (1..=WORD).contains(&ty.size));
                    return Some(Pointee::Function(Arc::new(Prototype {
                        parameters: in_one_register.collect(),
                        result,
                    })));
                }
                other => id = other.as_btf_type()?.get_type_id().unwrap_or(0),
            }
        }
        Some(Pointee::Void)
    }
}
