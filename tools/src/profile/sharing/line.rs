// SPDX-License-Identifier: GPL-2.0

//! Says who in one shared line takes it from whom, and whether for the same bytes.

use super::{trace::Named, Accesses, Line, Use, Verdict};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

/// Read-mostly bytes suffer from a neighbour that is written so many times as often as they are.
const NOISIER: u64 = 4;

/// A read that misses draws more samples than the write that caused it, but not without bound.
const MOST_FOR_A_WRITE: u64 = 20;

/// One verdict on one line, as one event sees it.
pub(super) struct Case {
    pub verdict: Verdict,
    pub event: usize,
    pub line: Line,
    /// For each of the line's uses.
    pub roles: Vec<Role>,
}

#[derive(Clone, Copy)]
pub(super) struct Role {
    pub disturbs: bool,
    pub suffers: bool,
}

/// `share_of` gives what a period is of an event's profile.
pub(super) fn uses_of(accesses: &[&Named], share_of: impl Fn(usize, u64) -> f64) -> Vec<Use> {
    let mut accesses = accesses.to_vec();
    accesses.sort_by_key(|one| (one.address, one.cpu, one.event));
    let mut uses: Vec<Use> = Vec::new();
    for one in accesses {
        let (cpu, event) = (u32::from(one.cpu), usize::from(one.event));
        let is_here =
            |seen: &&Use| (seen.address, seen.cpu, seen.event) == (one.address, cpu, event);
        let mut here = uses.iter().rev().take_while(is_here);
        let back = here.position(|seen| seen.place().answer == one.place.answer);
        let back = back.unwrap_or_else(|| {
            uses.push(Use {
                address: one.address,
                cpu,
                event,
                share: 0.0,
                accesses: Default::default(),
                bytes: one.address..one.address,
                transfers: 0,
                code: Vec::new(),
            });
            0
        });
        let place = uses.len() - 1 - back;
        uses[place].add(one);
    }
    for one in &mut uses {
        one.share = share_of(one.event, one.accesses.period);
        (one.code)
            .sort_by_key(|(place, accesses)| (Reverse((accesses.period, accesses.all)), place.ip));
    }
    uses
}

impl Use {
    fn add(&mut self, access: &Named) {
        let around = access.place.placement.as_ref().and_then(|place| {
            let extent = place.extent()?;
            let after = extent.end.saturating_sub(place.offset);
            Some((place.offset - extent.start, after))
        });
        let (before, after) = match access.width {
            0 => around.unwrap_or((0, 1)),
            width => (0, width.into()),
        };
        self.bytes.start = (self.bytes.start).min(self.address.saturating_sub(before));
        self.bytes.end = self.bytes.end.max(self.address.saturating_add(after));
        self.accesses.add(access.counted());
        self.transfers += u64::from(access.is_transfer == Some(true));
        // A live view names each second's samples anew.
        let is_same = |place: &Arc<super::Place>| {
            Arc::ptr_eq(place, &access.place)
                || (place.ip, &place.stack) == (access.place.ip, &access.place.stack)
        };
        match self.code.iter_mut().find(|(place, _)| is_same(place)) {
            Some((_, accesses)) => accesses.add(access.counted()),
            None => self.code.push((access.place.clone(), access.counted())),
        }
    }

    /// The address of the embedded struct that it is in, if that is as small as a lock or a link.
    fn small_container(&self) -> Option<u64> {
        let place = self.place().placement.as_ref()?;
        let mut embedded = place.ty.layers(place.offset).skip(1);
        let (ty, within) = embedded.find(|(ty, _)| ty.is_generic() && !ty.is_anonymous())?;
        // One word in a wrapper, such as an `atomic_t`, is a field like any other.
        (ty.members().len() > 1).then(|| self.address.wrapping_sub(within))
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.bytes.start < other.bytes.end && other.bytes.start < self.bytes.end
    }

    fn disturbs(&self, other: &Self) -> bool {
        self.cpu != other.cpu && self.accesses.all_writes() != 0
    }
}

pub(super) fn judge(address: u64, uses: &[Use]) -> Vec<Case> {
    let has_shared_bytes = |one: &Use| {
        let mut same_bytes = uses.iter().filter(|other| other.overlaps(one));
        same_bytes.any(|other| other.disturbs(one) || one.disturbs(other))
    };
    // No layout can part the words of a list's head or a lock, and some writes to them are missed.
    let busy = uses.iter().filter(|one| has_shared_bytes(one));
    let busy: BTreeSet<u64> = busy.filter_map(Use::small_container).collect();
    let is_in_busy = |one: &Use| {
        one.small_container()
            .is_some_and(|start| busy.contains(&start))
    };
    let is_truly_shared = |one: &Use| has_shared_bytes(one) || is_in_busy(one);
    let is_victim = |one: &Use| {
        let (mut own, mut noise) = (Accesses::default(), 0);
        for other in uses {
            match other.overlaps(one) {
                true => own.add(other.accesses),
                false => noise += other.accesses.all_writes() * u64::from(other.disturbs(one)),
            }
        }
        let is_read_mostly = own.is_read_mostly() && own.all_writes() * NOISIER <= noise;
        noise != 0 && (!is_truly_shared(one) || is_read_mostly && !is_in_busy(one))
    };
    let (victims, others): (Vec<&Use>, Vec<&Use>) = uses.iter().partition(|one| is_victim(one));
    let has = |some: &[&Use], one: &Use| some.iter().any(|other| std::ptr::eq(*other, one));

    let falsely = |one: &Use| Role {
        disturbs: (victims.iter()).any(|victim| one.disturbs(victim) && !one.overlaps(victim)),
        suffers: has(&victims, one),
    };
    let truly = |one: &Use| {
        let is_party = has(&others, one) && is_truly_shared(one);
        Role {
            disturbs: is_party && one.accesses.all_writes() != 0,
            suffers: is_party,
        }
    };
    let mut cases = cases_of(Verdict::False, address, uses, falsely);
    cases.extend(cases_of(Verdict::True, address, uses, truly));
    cases
}

fn cases_of(
    verdict: Verdict,
    address: u64,
    all: &[Use],
    role_of: impl Fn(&Use) -> Role,
) -> Vec<Case> {
    let each = all.iter().map(|one| (one, role_of(one)));
    let (uses, roles): (Vec<&Use>, Vec<Role>) = each
        .filter(|(_, role)| role.disturbs || role.suffers)
        .unzip();
    let keeper = busiest_writer(&uses);
    let writers = uses.iter().zip(&roles).filter(|(_, role)| role.disturbs);
    let writes: u64 = writers.map(|(one, _)| one.accesses.all_writes()).sum();
    let events: BTreeSet<_> = uses.iter().map(|one| one.event).collect();
    let of_event = |event| {
        let waited = sum(event, uses.iter().filter(|one| Some(one.cpu) != keeper));
        // One stray read beside a busy counter is no more false sharing than one sample's worth.
        let victims = uses.iter().zip(&roles).filter(|(_, role)| role.suffers);
        let suffered = sum(event, victims.map(|(one, _)| one));
        let samples = waited.0.samples.min(suffered.0.samples);
        let contended = samples.min(MOST_FOR_A_WRITE * writes);
        let line = Line {
            address,
            contended,
            share: waited.1.min(suffered.1) * (contended as f64 / samples.max(1) as f64),
            conflicts: waited.0.all.min(suffered.0.all),
            uses: uses.iter().copied().cloned().collect(),
        };
        (line.conflicts != 0 && roles.iter().any(|role| role.disturbs)).then(|| Case {
            verdict,
            event,
            line,
            roles: roles.clone(),
        })
    };
    events.into_iter().filter_map(of_event).collect()
}

/// Of the CPUs that write, the one with the largest share of any event could keep the line.
fn busiest_writer(uses: &[&Use]) -> Option<u32> {
    let mut shares: BTreeMap<(u32, usize), f64> = BTreeMap::new();
    let writers = uses.iter().filter(|one| one.accesses.all_writes() != 0);
    let writers: BTreeSet<u32> = writers.map(|one| one.cpu).collect();
    for one in uses.iter().filter(|one| writers.contains(&one.cpu)) {
        *shares.entry((one.cpu, one.event)).or_default() += one.share;
    }
    let ((cpu, _), _) = shares.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    Some(cpu)
}

/// The accesses and the share of the uses that `event` saw.
fn sum<'a>(event: usize, uses: impl Iterator<Item = &'a &'a Use>) -> (Accesses, f64) {
    let seen = uses.filter(|one| one.event == event);
    seen.fold((Accesses::default(), 0.0), |(mut all, share), one| {
        all.add(one.accesses);
        (all, share + one.share)
    })
}
