// SPDX-License-Identifier: GPL-2.0

//! Adds up the shared lines that hold the same fields, and says how sure each sum is.

use super::{
    line::{self, Case},
    survey::{cases_in, has_snoops},
    timing::Timing,
    Code, Confidence, Finding, Party, SetAside, Sharing, Trace, Use, Verdict,
};
use crate::profile::{identity::Identity, Profile};
use std::{
    cmp::{Ordering, Reverse},
    collections::{BTreeMap, BTreeSet},
};

/// A finding needs so many conflicts, a field so many accesses, and the hardware so many transfers.
const LEAST_SAMPLES: u64 = 3;
/// The bounces, the writes and the contended samples that each confidence takes.
const FOR_MEDIUM: [u64; 3] = [10, 3, 5];
const FOR_HIGH: [u64; 3] = [30, 10, 15];

/// Tells the fields of a line apart, and is the same in other objects.
type Field<'a> = (Identity<'a>, Option<u64>);

fn field_of(one: &Use) -> Field<'_> {
    let answer = &one.place().answer;
    let is_named = answer.field.is_some() || answer.symbol.is_some();
    // Memory with no known bounds is like no other.
    let place = answer.offset.unwrap_or(one.address);
    (Identity::of(answer), Some(place).filter(|_| !is_named))
}

pub(super) fn find(trace: &Trace, profiles: &[Profile], line_size: u64) -> Vec<Sharing> {
    let mut set_aside = SetAside::default();
    let cases = cases_in(trace, profiles, line_size, &mut set_aside);

    // The whole recording chooses a line's main writer, so that lines which are alike agree.
    let mut writes: BTreeMap<Field, u64> = BTreeMap::new();
    for one in cases.iter().flat_map(|(case, _)| &case.line.uses) {
        *writes.entry(field_of(one)).or_default() += one.accesses.all_writes();
    }
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for judged @ (case, _) in &cases {
        let uses = case.line.uses.iter().zip(&case.roles);
        let writers = uses
            .filter(|(_, role)| role.disturbs)
            .map(|(one, _)| field_of(one));
        if let Some(main) = writers.max_by_key(|field| (writes[field], Reverse(*field))) {
            let key = (case.event, case.verdict, main);
            groups.entry(key).or_default().push(judged);
        }
    }

    let mut findings: Vec<Vec<Finding>> = profiles.iter().map(|_| Vec::new()).collect();
    let mut undecided: BTreeSet<_> = cases.iter().map(|(case, _)| case.line.address).collect();
    for ((event, _, main), cases) in groups {
        findings[event].extend(finding_of(&cases, main, has_snoops(profiles)));
    }
    for line in findings.iter().flatten().flat_map(|finding| &finding.lines) {
        undecided.remove(&line.address);
    }
    set_aside.undecided += undecided.len() as u64;

    let mut of_cpus: BTreeMap<u16, u64> = BTreeMap::new();
    (trace.accesses.iter()).for_each(|one| *of_cpus.entry(one.cpu).or_default() += 1);
    let mut judged: Vec<_> = of_cpus.into_values().collect();
    judged.sort_by_key(|&count| Reverse(count));
    let sharing = |mut findings: Vec<Finding>| {
        findings.sort_by(|a, b| a.verdict.cmp(&b.verdict).then(a.rank(b)));
        Sharing {
            findings,
            set_aside,
            judged: judged.clone(),
            is_partial: trace.dropped != 0,
        }
    };
    findings.into_iter().map(sharing).collect()
}

impl Finding {
    /// The worse comes first.
    pub(crate) fn rank(&self, other: &Self) -> Ordering {
        (other.share.total_cmp(&self.share)).then(other.conflicts.cmp(&self.conflicts))
    }
}

fn finding_of(cases: &[&(Case, Timing)], main: Field, has_snoops: bool) -> Option<Finding> {
    let mut timing = Timing::default();
    cases.iter().for_each(|(_, own)| timing.add(*own));
    let mut lines: Vec<_> = cases.iter().map(|(case, _)| case.line.clone()).collect();
    lines.sort_by(|a, b| {
        b.share
            .total_cmp(&a.share)
            .then(b.conflicts.cmp(&a.conflicts))
    });
    let uses = || lines.iter().flat_map(|line| &line.uses);
    let transfers: u64 = uses().map(|one| one.transfers).sum();
    let contended: u64 = lines.iter().map(|line| line.contended).sum();
    let is_vouched_for = transfers >= LEAST_SAMPLES && !timing.shows_turns();
    let conflicts: u64 = lines.iter().map(|line| line.conflicts).sum();
    (conflicts >= LEAST_SAMPLES && (is_vouched_for || timing.shows_sharing())).then_some(())?;

    let parties = parties_of(cases, main);
    parties.iter().find(|party| party.suffers)?;

    let writes = uses().map(|one| one.accesses.all_writes()).sum();
    let reaches = |bounces, least: [u64; 3]| {
        let own = [bounces, writes, contended];
        own.iter().zip(least).all(|(&own, least)| own >= least)
    };
    let confidence = if is_vouched_for && transfers >= FOR_MEDIUM[0]
        || reaches(timing.between_known_tasks, FOR_HIGH)
    {
        Confidence::High
    } else if is_vouched_for || reaches(timing.bounces, FOR_MEDIUM) {
        Confidence::Medium
    } else {
        Confidence::Low
    };
    let between = cases.iter().filter(|(case, _)| is_between_objects(case));
    Some(Finding {
        verdict: cases[0].0.verdict,
        confidence,
        bounces: timing.bounces,
        transfers: has_snoops.then_some(transfers),
        is_between_objects: 2 * between.map(|(case, _)| case.line.conflicts).sum::<u64>()
            > conflicts,
        contended,
        conflicts,
        share: lines.iter().map(|line| line.share).sum(),
        parties,
        lines,
    })
}

/// Whether nothing that suffers is in an object whose own writes disturb it.
fn is_between_objects(case: &Case) -> bool {
    let uses = || case.line.uses.iter().zip(&case.roles);
    let has_own_cause = |victim: &Use| {
        uses().any(|(one, role)| {
            role.disturbs && one.cpu != victim.cpu && one.object() == victim.object()
        })
    };
    let mut victims = uses().filter(|(_, role)| role.suffers);
    case.verdict == Verdict::False && !victims.any(|(victim, _)| has_own_cause(victim))
}

fn parties_of(cases: &[&(Case, Timing)], main: Field) -> Vec<Party> {
    let mut parties: BTreeMap<Field, Party> = BTreeMap::new();
    for (case, _) in cases {
        let uses = || case.line.uses.iter().zip(&case.roles);
        let suffered = |one: &Use, role: &line::Role| {
            one.accesses.samples * u64::from(role.suffers && one.event == case.event)
        };
        let all_suffered: u64 = uses().map(|(one, role)| suffered(one, role)).sum();
        for (one, role) in uses() {
            let party = parties.entry(field_of(one)).or_insert_with(|| Party {
                disturbs: false,
                suffers: false,
                contended: 0.0,
                accesses: Default::default(),
                cpus: Default::default(),
                code: Vec::new(),
            });
            party.disturbs |= role.disturbs;
            party.suffers |= role.suffers;
            party.contended +=
                (case.line.contended * suffered(one, role)) as f64 / all_suffered.max(1) as f64;
            party.accesses.add(one.accesses);
            party.cpus.insert(one.cpu);
            let is_telling = |writes| writes != 0 || !role.disturbs;
            for (place, accesses) in one
                .code
                .iter()
                .filter(|(_, own)| is_telling(own.all_writes()))
            {
                match party
                    .code
                    .iter_mut()
                    .find(|code| code.place.stack == place.stack)
                {
                    Some(code) => code.accesses += accesses.all,
                    None => party.code.push(Code {
                        place: place.clone(),
                        accesses: accesses.all,
                        source: None,
                    }),
                }
            }
        }
    }
    // A stray access or two, as when an object is set up, is no reason to move a field.
    parties.retain(|_, party| {
        party.suffers &= party.accesses.all >= LEAST_SAMPLES;
        party.suffers || party.disturbs
    });
    let first = parties.remove(&main);
    let mut others: Vec<_> = parties.into_values().collect();
    others.sort_by(|a, b| {
        (b.contended.total_cmp(&a.contended)).then(b.accesses.all.cmp(&a.accesses.all))
    });
    let mut all: Vec<_> = first.into_iter().chain(others).collect();
    all.iter_mut()
        .for_each(|party| party.code.sort_by_key(|code| Reverse(code.accesses)));
    all
}
