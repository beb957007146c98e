// SPDX-License-Identifier: GPL-2.0

//! Splits a function into blocks, and finds which lead to which.

use super::step::{Flow, Step, Target};
use smallvec::SmallVec;
use std::ops::Range;

#[derive(Default)]
pub struct Block {
    pub steps: Range<usize>,
    /// Only those that can be reached themselves.
    pub before: SmallVec<[usize; 2]>,
    pub after: SmallVec<[usize; 2]>,
}

pub struct Blocks {
    /// In the order of their addresses.
    pub all: Vec<Block>,
    /// Those that can be reached, each before those that it leads to, but for loops.
    pub order: Vec<usize>,
}

impl Blocks {
    /// `steps` is not empty.
    pub fn of(steps: &[Step]) -> Self {
        let target_of = |step: &Step| match step.flow {
            Flow::Jump(Target::Address(target)) | Flow::Branch(target) => steps
                .binary_search_by_key(&target, |step| step.address)
                .ok(),
            _ => None,
        };
        let mut starts = vec![0, steps.len()];
        for (index, step) in steps.iter().enumerate() {
            if !matches!(step.flow, Flow::Next | Flow::Call(_)) {
                starts.push(index + 1);
                starts.extend(target_of(step));
            }
        }
        starts.sort_unstable();
        starts.dedup();
        let block = |ends: &[usize]| Block {
            steps: ends[0]..ends[1],
            ..Block::default()
        };
        let mut all: Vec<_> = starts.windows(2).map(block).collect();

        let (count, mut has_way_in) = (all.len(), vec![false; all.len()]);
        has_way_in[0] = true;
        for (index, block) in all.iter_mut().enumerate() {
            let last = &steps[block.steps.end - 1];
            let goes_on = matches!(last.flow, Flow::Next | Flow::Call(_) | Flow::Branch(_));
            let target = target_of(last).and_then(|step| starts.binary_search(&step).ok());
            block.after.extend(target);
            (block.after).extend(Some(index + 1).filter(|&next| goes_on && next < count));
            block.after.iter().for_each(|&next| has_way_in[next] = true);
        }
        // Padding is no case of a switch.
        let is_orphan = |one: &usize| {
            let mut own = steps[starts[*one]..starts[one + 1]].iter();
            !has_way_in[*one] && own.any(|step| !step.effects.is_empty() || step.flow != Flow::Next)
        };
        for (index, block) in all.iter_mut().enumerate() {
            let candidates = match steps[block.steps.end - 1].flow {
                Flow::Trap => index + 1..count.min(index + 2),
                Flow::Switch => 0..count,
                _ => continue,
            };
            block.after.extend(candidates.filter(is_orphan));
        }

        let order = reverse_postorder(&all);
        for &index in &order {
            for next in all[index].after.clone() {
                all[next].before.push(index);
            }
        }
        Self { all, order }
    }

    pub fn holding(&self, step: usize) -> usize {
        self.all.partition_point(|block| block.steps.end <= step)
    }

    /// Says of each block whether one run of the function can pass through both it and `block`.
    pub fn on_a_path_with(&self, block: usize) -> Vec<bool> {
        let reach = |links: fn(&Block) -> &[usize]| {
            let (mut is_reached, mut waiting) = (vec![false; self.all.len()], vec![block]);
            while let Some(one) = waiting.pop() {
                if !std::mem::replace(&mut is_reached[one], true) {
                    waiting.extend(links(&self.all[one]));
                }
            }
            is_reached
        };
        let (earlier, later) = (reach(|one| &one.before), reach(|one| &one.after));
        earlier.iter().zip(later).map(|(a, b)| a | b).collect()
    }
}

fn reverse_postorder(blocks: &[Block]) -> Vec<usize> {
    let mut is_seen = vec![false; blocks.len()];
    is_seen[0] = true;
    let (mut order, mut path) = (Vec::new(), vec![(0, blocks[0].after.iter())]);
    while let Some((block, rest)) = path.last_mut() {
        match rest.find(|&&next| !std::mem::replace(&mut is_seen[next], true)) {
            Some(&next) => path.push((next, blocks[next].after.iter())),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
