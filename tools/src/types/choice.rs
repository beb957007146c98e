// SPDX-License-Identifier: GPL-2.0

//! Decides which type an object has. Where that is not certain, it has none.

use super::{known, sites::Site, Assertion, CType, Types};
use crate::{abi::Flags, answer::Answer};
use anyhow::{bail, Result};
use std::{cell::RefCell, collections::BTreeSet, sync::Arc};

/// What people add to the name of a struct to name its cache.
const SUFFIXES: &[&str] = &["_cache", "_cachep", "_slab", "_jar", "_pool"];
/// No slab object is rounded up by more than to this size, or to twice its own.
const SMALLEST_BUCKET: u64 = 64;

pub enum Choice {
    Certain(Arc<CType>),
    Asserted(Arc<CType>),
    Unsure(Candidates),
}

/// The structs of the caches that have been merged into one.
#[derive(Clone, Default)]
pub struct Candidates {
    pub types: Vec<Arc<CType>>,
    /// Each of the caches is known, and so is its struct.
    pub is_complete: bool,
}

pub struct Chooser {
    assertions: Vec<Assertion>,
    used: RefCell<BTreeSet<usize>>,
    remarks: RefCell<BTreeSet<String>>,
}

impl Chooser {
    pub fn new(assertions: &[Assertion]) -> Self {
        Self {
            assertions: assertions.to_vec(),
            used: RefCell::default(),
            remarks: RefCell::default(),
        }
    }

    pub fn has_assertions(&self) -> bool {
        !self.assertions.is_empty()
    }

    pub fn check_assertions(&self, types: &Types) -> Result<()> {
        for assertion in &self.assertions {
            let (target, name) = (&assertion.target, &assertion.struct_name);
            match types.structs(name, None).len() {
                0 => bail!("--type {target}={name}: this kernel has no struct {name}"),
                1 => {}
                many => bail!("--type {target}={name}: {many} different structs have that name"),
            }
        }
        Ok(())
    }

    /// What the user should hear about the assertions, once all objects have been seen.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks: Vec<_> = self.remarks.borrow().iter().cloned().collect();
        for (index, Assertion { target, .. }) in self.assertions.iter().enumerate() {
            if !self.used.borrow().contains(&index) {
                remarks.push(format!(
                    "--type: nothing was in a cache, site or symbol called '{target}'"
                ));
            }
        }
        remarks
    }

    /// For a slab object or a large `kmalloc()`, of `size` bytes if that is known.
    pub fn of_allocation(
        &self,
        types: &Types,
        answer: &Answer,
        size: Option<u64>,
    ) -> Option<Choice> {
        let (offset, site) = (answer.offset?, answer.site.as_deref());
        let room = size.unwrap_or(u64::MAX);
        if let Some(ty) = self.asserted(types, room, |assertion| {
            site.is_some_and(|site| assertion.is_of_site(site))
        }) {
            return Some(Choice::Asserted(ty));
        }

        let cache = answer.name.as_deref().unwrap_or_default();
        let aliases = answer.aliases.iter().map(String::as_str);
        let is_merged = answer.flags.contains(Flags::MERGED);
        let is_shared = is_merged || is_kmalloc(cache);
        let is_of_cache = |assertion: &Assertion| {
            answer.is_named(&assertion.target) || answer.aliases.contains(&assertion.target)
        };
        if let Some(ty) = self.asserted(types, room, is_of_cache) {
            if is_shared {
                self.remark(format!(
                    "{cache} holds objects of several types: --type is safer with a site"
                ));
            }
            return Some(Choice::Asserted(ty));
        }

        let module = site.and_then(|site| Site::parse(site)?.module);
        let may_be_named = !is_kmalloc(cache) && !answer.flags.contains(Flags::TRUNCATED);
        let by_name = |name| {
            let ty = match size {
                Some(size) => of_cache(types, name, module, (size, offset), is_merged),
                None => of_listed_cache(types, name, offset),
            };
            ty.filter(|_| may_be_named)
        };
        if !is_shared {
            return by_name(cache).map(Choice::Certain);
        }
        let each: Vec<_> = [cache].into_iter().chain(aliases).map(by_name).collect();
        let mut candidates = Candidates {
            types: Vec::new(),
            is_complete: !answer.aliases.is_empty() && !each.contains(&None),
        };
        for ty in each.into_iter().flatten() {
            if !candidates.types.contains(&ty) {
                candidates.types.push(ty);
            }
        }
        Some(match &candidates.types[..] {
            [only] if candidates.is_complete => Choice::Certain(only.clone()),
            _ => Choice::Unsure(candidates),
        })
    }

    /// For a variable that has `room` bytes at most. A name that others have too settles nothing.
    pub fn of_symbol(
        &self,
        types: &Types,
        name: &str,
        module: Option<&str>,
        room: u64,
        is_unique: bool,
    ) -> Option<Choice> {
        if let Some(ty) = self.asserted(types, room, |assertion| assertion.target == name) {
            return Some(Choice::Asserted(ty));
        }
        is_unique.then_some(())?;
        let ty = types.variable(name, module);
        ty.filter(|ty| ty.size <= room).map(Choice::Certain)
    }

    pub fn of_page_descriptor(types: &Types, size: Option<u64>) -> Option<Arc<CType>> {
        let fits = |ty: &CType| size.is_none_or(|size| ty.size == size);
        the_one(types.structs("page", None), fits)
    }

    /// The last assertion that applies, as with any repeated option.
    fn asserted(
        &self,
        types: &Types,
        size: u64,
        applies: impl Fn(&Assertion) -> bool,
    ) -> Option<Arc<CType>> {
        let index = self.assertions.iter().rposition(applies)?;
        self.used.borrow_mut().insert(index);
        let assertion = &self.assertions[index];
        let ty = the_one(types.structs(&assertion.struct_name, None), |_| true)?;
        if ty.least_size() > size {
            self.remark(format!(
                "--type: {} has {} bytes, too many for the {size} of {}",
                ty.name, ty.size, assertion.target
            ));
            return None;
        }
        Some(ty)
    }

    fn remark(&self, remark: String) {
        self.remarks.borrow_mut().insert(remark);
    }
}

/// Such as `kmalloc-cg-64`. A large `kmalloc()` has no cache at all.
pub fn is_kmalloc(cache: &str) -> bool {
    cache.is_empty() || cache.contains("kmalloc-")
}

fn the_one(mut types: Vec<Arc<CType>>, fits: impl Fn(&CType) -> bool) -> Option<Arc<CType>> {
    types.retain(|ty| fits(ty));
    types.pop().filter(|_| types.is_empty())
}

fn of_cache(
    types: &Types,
    cache: &str,
    module: Option<&str>,
    (size, offset): (u64, u64),
    is_merged: bool,
) -> Option<Arc<CType>> {
    // A merged cache has the size of its largest member.
    let is_exact = |ty: &CType| ty.size == size || is_merged && is_rounded_to(ty.size, size);
    let fits = |ty: &CType| {
        is_exact(ty)
            || ty.trailing_array().is_some_and(|(start, is_flexible)| {
                start <= size && (is_flexible || size < ty.size)
            })
    };
    if let Some(known) = known::find("cache", cache) {
        return the_one(types.structs(known.struct_name, module), |ty| {
            known.reaches(ty, offset) && (fits(ty) || known.is_prefix && ty.size < size)
        });
    }
    let name = cache.replace('-', "_");
    the_one(types.structs(&name, module), fits).or_else(|| {
        let stem = SUFFIXES
            .iter()
            .find_map(|suffix| name.strip_suffix(suffix))?;
        the_one(types.structs(stem, module), is_exact)
    })
}

/// With no size to check it against, a likeness of names is only a guess.
fn of_listed_cache(types: &Types, cache: &str, offset: u64) -> Option<Arc<CType>> {
    let known = known::find("cache", cache)?;
    the_one(types.structs(known.struct_name, None), |_| true).filter(|ty| known.reaches(ty, offset))
}

fn is_rounded_to(asked: u64, given: u64) -> bool {
    asked <= given && (given <= SMALLEST_BUCKET || given < 2 * asked)
}
