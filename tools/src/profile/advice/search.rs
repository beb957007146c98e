// SPDX-License-Identifier: GPL-2.0

//! Tries each place for the members of a finding, and takes the one with the best neighbours.

use super::{
    blocks::{Arrangement, Blocks},
    usage::{Class, Samples, Usage},
    Cure, Trouble,
};
use crate::{code::gcd, types::is_read_group};

// What a move costs beside its new neighbours, as parts of the false sharing that it ends.
const FOR_A_MEMBER: f64 = 0.01;
const FOR_A_LARGER_LINE_COUNT: f64 = 0.15;
const FOR_A_BYTE: f64 = 0.0005;
/// Members that these samples never saw may be hot elsewhere, so few should change their lines.
const FOR_A_MEMBER_IN_ANOTHER_LINE: f64 = 0.002;
const FOR_A_NEW_ALIGNMENT: f64 = 0.05;
/// That of a member which is only read, in a group for writing. The reverse is never proposed.
const FOR_THE_WRONG_GROUP: f64 = 0.1;

/// A block, and an offset in it.
type Spot = (usize, u64);

#[derive(Clone)]
struct Plan {
    order: Vec<usize>,
    /// The blocks that have to start a line.
    aligned: Vec<usize>,
}

pub(super) struct Search<'a> {
    blocks: &'a Blocks,
    usage: &'a [Usage],
    line_size: u64,
    /// How far into a line an object may start.
    phases: Vec<u64>,
    /// What it costs each pair of fields to be in one line.
    pairs: Vec<([Spot; 2], f64)>,
    plan: Plan,
}

/// A plan that is laid out.
struct Laid<'a> {
    /// By the places of the blocks in the present order.
    starts: Vec<u64>,
    size: u64,
    phases: &'a [u64],
    line_size: u64,
}

impl Laid<'_> {
    /// The part of the objects in which both are in one line.
    fn togetherness(&self, spots: [Spot; 2]) -> f64 {
        let [a, b] = spots.map(|(block, within)| self.starts[block] + within);
        let is_one_line =
            |&&phase: &&u64| (a + phase) / self.line_size == (b + phase) / self.line_size;
        self.phases.iter().filter(is_one_line).count() as f64 / self.phases.len() as f64
    }
}

impl<'a> Search<'a> {
    pub fn new(blocks: &'a Blocks, usage: &'a [Usage], samples: &Samples, line_size: u64) -> Self {
        let first = samples.objects.first().copied().unwrap_or(0);
        let step = (samples.objects.iter()).fold(line_size, |step, at| gcd(step, at - first));
        let mut search = Self {
            blocks,
            usage,
            line_size,
            phases: (first % step..line_size).step_by(step as usize).collect(),
            pairs: Vec::new(),
            plan: Plan {
                order: (0..blocks.all.len()).collect(),
                aligned: Vec::new(),
            },
        };
        let (now, mut pairs) = (search.lay(&search.plan), Vec::new());
        for (&a, one) in &samples.fields {
            for (&b, other) in samples.fields.range(a + 1..) {
                if let Some(spots) = search.spots_at([a, b]) {
                    let cost = one.cost_beside(other, now.togetherness(spots) > 0.0);
                    pairs.extend((cost != 0.0).then_some((spots, cost)));
                }
            }
        }
        search.pairs = pairs;
        search
    }

    pub fn arrangement(&self) -> Arrangement {
        match self.plan.order.is_sorted() && self.plan.aligned.is_empty() {
            true => self.blocks.as_they_are(),
            false => (self.blocks).arrange(&self.plan.order, &self.plan.aligned, self.line_size),
        }
    }

    /// Later cures start from the layout that this one leaves.
    pub fn cure(&mut self, trouble: &Trouble) -> Cure {
        let pairs = trouble.pairs.iter().filter_map(|&pair| self.spots_at(pair));
        let pairs: Vec<_> = pairs.collect();
        let parts_them = |laid: &Laid| pairs.iter().all(|&pair| laid.togetherness(pair) == 0.0);
        let now = self.lay(&self.plan);
        if parts_them(&now) {
            return Cure::Done;
        }
        let is_own =
            |&&([a, b], _): &&([Spot; 2], f64)| pairs.contains(&[a, b]) || pairs.contains(&[b, a]);
        let at_stake: f64 = self
            .pairs
            .iter()
            .filter(is_own)
            .map(|&(_, cost)| cost.max(0.0))
            .sum();

        let (mut best, mut least) = (None, self.cost_of_neighbours(&now));
        let (writers, victims) = (&trouble.writers[..], &trouble.victims[..]);
        for (moved, others) in [
            (victims, writers),
            (&writers[..1], victims),
            (writers, victims),
        ] {
            for (plan, after, starts_line) in self.plans_for(moved) {
                let laid = self.lay(&plan);
                if !parts_them(&laid) {
                    continue;
                }
                let group = after.and_then(|block| self.blocks.all[block].group.as_deref());
                let is_for_reading = group.map(is_read_group);
                let is_written = moved
                    .iter()
                    .any(|&block| self.usage[block].class > Class::ReadMostly);
                if is_written && is_for_reading == Some(true) {
                    continue;
                }
                let is_wrong = !is_written && is_for_reading == Some(false);
                let upheaval = self.upheaval(&now, &laid)
                    + FOR_A_MEMBER * moved.len() as f64
                    + FOR_A_NEW_ALIGNMENT * f64::from(starts_line)
                    + FOR_THE_WRONG_GROUP * f64::from(is_wrong);
                let cost = self.cost_of_neighbours(&laid) + at_stake * upheaval;
                if cost < least {
                    let cure = Cure::Move {
                        moved: in_order(moved),
                        after,
                        starts_line,
                        parted_from: in_order(others),
                    };
                    (best, least) = (Some((plan, cure)), cost);
                }
            }
        }
        best.map_or(Cure::None, |(plan, cure)| {
            self.plan = plan;
            cure
        })
    }

    /// Each comes with the block that the moved ones follow, and with whether they start a line.
    fn plans_for(&self, moved: &[usize]) -> impl Iterator<Item = (Plan, Option<usize>, bool)> + '_ {
        let (moved, movable) = (in_order(moved), self.blocks.movable.clone());
        let mut rest = self.plan.clone();
        rest.order.retain(|block| !moved.contains(block));
        let places = match moved.iter().all(|block| movable.contains(block)) {
            true => movable.start..movable.end + 1 - moved.len(),
            false => 0..0,
        };
        let ways = places.flat_map(|place| [(place, false), (place, true)]);
        ways.map(move |(place, starts_line)| {
            let mut plan = rest.clone();
            plan.order.splice(place..place, moved.iter().copied());
            plan.aligned.extend(starts_line.then_some(moved[0]));
            let after = place.checked_sub(1).map(|before| rest.order[before]);
            (plan, after, starts_line)
        })
    }

    fn lay(&self, plan: &Plan) -> Laid<'_> {
        let arrangement = self
            .blocks
            .arrange(&plan.order, &plan.aligned, self.line_size);
        let mut starts = vec![0; plan.order.len()];
        (arrangement.blocks.iter()).for_each(|(block, bytes)| starts[*block] = bytes.start);
        Laid {
            starts,
            size: arrangement.size,
            // A member that is aligned makes its struct so.
            phases: if plan.aligned.is_empty() {
                &self.phases
            } else {
                &[0]
            },
            line_size: self.line_size,
        }
    }

    fn cost_of_neighbours(&self, laid: &Laid) -> f64 {
        let each = self.pairs.iter();
        each.map(|&(spots, cost)| cost * laid.togetherness(spots))
            .sum()
    }

    fn upheaval(&self, before: &Laid, after: &Laid) -> f64 {
        let lines = |laid: &Laid| laid.size.div_ceil(self.line_size);
        let starts = before.starts.iter().zip(&after.starts);
        let displaced = starts.filter(|&(old, new)| old / self.line_size != new / self.line_size);
        FOR_A_LARGER_LINE_COUNT * lines(after).saturating_sub(lines(before)) as f64
            + FOR_A_BYTE * after.size.saturating_sub(before.size) as f64
            + FOR_A_MEMBER_IN_ANOTHER_LINE * displaced.count() as f64
    }

    fn spots_at(&self, offsets: [u64; 2]) -> Option<[Spot; 2]> {
        let [a, b] = offsets.map(|offset| {
            let block = self.blocks.holding(offset)?;
            Some((block, offset - self.blocks.all[block].bytes.start))
        });
        Some([a?, b?])
    }
}

fn in_order(blocks: &[usize]) -> Vec<usize> {
    let mut sorted = blocks.to_vec();
    sorted.sort_unstable();
    sorted
}
