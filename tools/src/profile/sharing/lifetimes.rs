// SPDX-License-Identifier: GPL-2.0

//! Finds the slots whose objects come and go, so that their samples are of many objects.
//!
//! Such a slot moves between CPUs whatever its layout. It shows itself by samples in the code that
//! sets up a new object, which one that lasts has almost none of.

use super::trace::Named;
use rustc_hash::FxHashMap;

/// In a slot with this part of its samples in births, an object lasts for few accesses.
const OFTEN: f64 = 0.01;
/// A slot with no birth is trusted if one of its busy cache would look so this seldom, as there
/// may be hundreds.
const BY_CHANCE: f64 = 0.001;

#[derive(Clone, Copy, Default)]
struct Births {
    births: u32,
    samples: u32,
}

impl Births {
    fn rate(self) -> f64 {
        f64::from(self.births) / f64::from(self.samples.max(1))
    }
}

/// The cache and the struct, since one cache may hold lasting objects and fleeting ones.
type Sort<'a> = (Option<&'a str>, Option<&'a str>);

#[derive(Default)]
pub(super) struct Lifetimes<'a> {
    of_slots: FxHashMap<u64, Births>,
    of_sorts: FxHashMap<Sort<'a>, Births>,
}

impl<'a> Lifetimes<'a> {
    pub fn of(accesses: impl Iterator<Item = &'a Named>) -> Self {
        let mut all = Self::default();
        for one in accesses {
            let Some((slot, sort)) = slot_of(one) else {
                continue;
            };
            let of_slot = all.of_slots.entry(slot).or_default();
            for births in [of_slot, all.of_sorts.entry(sort).or_default()] {
                births.births += u32::from(one.place.is_birth);
                births.samples += 1;
            }
        }
        all
    }

    pub fn is_reused(&self, access: &Named) -> bool {
        slot_of(access).is_some_and(|(slot, sort)| {
            let (own, usual) = (self.of_slots[&slot], self.of_sorts[&sort].rate());
            let may_have_missed_them = (1.0 - usual).powf(own.samples.into()) > BY_CHANCE;
            own.rate() >= OFTEN || usual >= OFTEN && may_have_missed_them
        })
    }
}

fn slot_of(access: &Named) -> Option<(u64, Sort<'_>)> {
    let answer = &access.place.answer;
    let offset = answer.offset.filter(|_| answer.symbol.is_none())?;
    let sort = (answer.name.as_deref(), answer.struct_name.as_deref());
    Some((access.address.wrapping_sub(offset), sort))
}
