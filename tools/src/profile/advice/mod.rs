// SPDX-License-Identifier: GPL-2.0

//! Proposes the few moves of members that would end the false sharing in a struct.

mod blocks;
mod search;
mod usage;

pub use blocks::{Arrangement, Block};
pub use usage::{Class, Together, Usage};

use super::{
    sharing::{Finding, Party, Trace, Verdict},
    Profile,
};
use crate::types::CType;
use blocks::Blocks;
use search::Search;
use std::sync::Arc;
use usage::Samples;

/// Each move changes what the next would see, so it is better to measure again.
const MOST_MOVES: usize = 3;

/// Says what to do about one finding. Numbers are places in [`Advice::blocks`].
#[derive(PartialEq)]
pub enum Cure {
    /// Move some members.
    Move {
        /// Those members.
        moved: Vec<usize>,
        /// The one that they then follow, unless they come first.
        after: Option<usize>,
        /// Whether the first of them has to start a cache line.
        starts_line: bool,
        /// The members that they are parted from.
        parted_from: Vec<usize>,
    },
    /// Give each object lines of its own.
    AlignObjects,
    /// The fields are in one member, such as a union, which has to be taken apart.
    Split(usize),
    /// It is this other struct that has to change: one within a member, or one around this.
    Elsewhere(String),
    /// An earlier move parts them too.
    Done,
    /// Any move would make worse neighbours.
    None,
}

/// Pairs a finding with its cure.
pub struct Step<'a> {
    /// The false sharing.
    pub finding: &'a Finding,
    /// What to do about it.
    pub cure: Cure,
}

/// Holds what is known of a struct's members, and a better order for them.
pub struct Advice<'a> {
    /// The struct.
    pub ty: Arc<CType>,
    /// The size of a cache line.
    pub line_size: u64,
    /// What can be moved, in the present order.
    pub blocks: Vec<Block>,
    /// How each of those is used.
    pub usage: Vec<Usage>,
    /// The functions that use several of them, the hottest first.
    pub together: Vec<Together>,
    /// The worst first, but those that change nothing here last.
    pub steps: Vec<Step<'a>>,
    /// The layout as it is.
    pub before: Arrangement,
    /// The layout with all the moves.
    pub after: Arrangement,
    /// How many samples the struct has on each CPU that has any. The most come first.
    pub samples: Vec<u64>,
}

/// The members of one finding.
struct Trouble {
    /// The one that is written most comes first.
    writers: Vec<usize>,
    victims: Vec<usize>,
    /// The offsets of the main writer's field and of each victim's.
    pairs: Vec<[u64; 2]>,
}

impl<'a> Advice<'a> {
    /// `profiles` must have been judged by `trace`, with this `line_size`.
    pub fn of(ty: Arc<CType>, trace: &Trace, profiles: &'a [Profile], line_size: u64) -> Self {
        let judged = profiles.iter().filter_map(|one| one.sharing.as_ref());
        let mut findings: Vec<_> = judged.flat_map(|sharing| &sharing.findings).collect();
        findings.sort_by(|a, b| a.rank(b));
        let (blocks, samples) = (Blocks::of(&ty), Samples::of(&ty, trace, &findings));
        let usage = samples.of_each(&blocks);
        let mut search = Search::new(&blocks, &usage, &samples, line_size);

        let mut steps: Vec<Step> = Vec::new();
        findings.retain(|one| one.verdict == Verdict::False);
        for finding in findings {
            let is_move = |step: &&Step| matches!(step.cure, Cure::Move { .. });
            let may_move = steps.iter().filter(is_move).count() < MOST_MOVES;
            let cure = match trouble_in(&ty, &blocks, finding) {
                Ok(trouble) => may_move.then(|| search.cure(&trouble)),
                Err(cure) => cure,
            };
            let cure = cure.filter(|cure| steps.iter().all(|step| step.cure != *cure));
            steps.extend(cure.map(|cure| Step { finding, cure }));
        }
        steps.sort_by_key(|step| matches!(step.cure, Cure::Elsewhere(_) | Cure::None));
        Self {
            line_size,
            together: samples.together(&blocks),
            steps,
            before: blocks.as_they_are(),
            after: search.arrangement(),
            samples: samples.of_cpus(),
            usage,
            blocks: blocks.all,
            ty,
        }
    }

    /// Says whether the struct has so few samples that a fault could well have been missed.
    pub fn lacks_samples(&self) -> bool {
        self.samples
            .get(1)
            .is_none_or(|&second| second < usage::ENOUGH_SAMPLES)
    }
}

/// If no move within the struct is called for, the error has what is, if anything.
fn trouble_in(ty: &CType, blocks: &Blocks, finding: &Finding) -> Result<Trouble, Option<Cure>> {
    let offset_of = |party: &Party| usage::offset_in(ty, party.place());
    let main = finding.parties.first().ok_or(None)?;
    finding.parties.iter().find_map(offset_of).ok_or(None)?;
    let elsewhere = || {
        innermost_of(finding)
            .filter(|name| *name != ty.name)
            .map(Cure::Elsewhere)
    };
    if finding.is_between_objects {
        let is_own = |party: &Party| party.place().answer.struct_name.as_ref() == Some(&ty.name);
        return Err(finding
            .parties
            .iter()
            .any(is_own)
            .then_some(Cure::AlignObjects));
    }
    let suffering = finding.parties.iter().skip(1).filter(|party| party.suffers);
    let victims: Vec<_> = suffering.filter_map(offset_of).collect();
    let Some(written) = offset_of(main).filter(|_| !victims.is_empty()) else {
        return Err(elsewhere());
    };

    let writer = blocks.holding(written).ok_or(None)?;
    let is_apart = |&offset: &u64| blocks.holding(offset).is_some_and(|own| own != writer);
    let victims: Vec<_> = victims.into_iter().filter(is_apart).collect();
    victims
        .first()
        .ok_or_else(|| elsewhere().or(Some(Cure::Split(writer))))?;
    let others = finding.parties.iter().filter(|party| party.disturbs);
    // A member that has a victim in it too stays with the victims.
    let is_no_victim = |&offset: &u64| {
        victims
            .iter()
            .all(|&one| blocks.holding(one) != blocks.holding(offset))
    };
    let distinct = |offsets: &mut dyn Iterator<Item = u64>| {
        let mut all: Vec<usize> = Vec::new();
        for block in offsets.filter_map(|offset| blocks.holding(offset)) {
            all.extend(Some(block).filter(|block| !all.contains(block)));
        }
        all
    };
    Ok(Trouble {
        writers: distinct(
            &mut [written]
                .into_iter()
                .chain(others.filter_map(offset_of).filter(is_no_victim)),
        ),
        victims: distinct(&mut victims.iter().copied()),
        pairs: victims.iter().map(|&victim| [written, victim]).collect(),
    })
}

/// The innermost struct that has both the main writer and the field that suffers most.
fn innermost_of(finding: &Finding) -> Option<String> {
    let victim = finding.parties.iter().skip(1).find(|party| party.suffers)?;
    let [written, read] = [&finding.parties[0], victim].map(|party| {
        let place = party.place().placement.as_ref()?;
        let layers = place.ty.layers(place.offset);
        Some(layers.map(|(ty, within)| (ty, place.offset - within)))
    });
    let common = written?.zip(read?).take_while(|(a, b)| a == b);
    let named = common.filter(|((ty, _), _)| !ty.is_anonymous());
    Some(named.last()?.0 .0.name.clone())
}
