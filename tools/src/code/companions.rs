// SPDX-License-Identifier: GPL-2.0

//! Finds the accesses that a function must make to an object, given that it makes one.
//!
//! A store seldom waits, so it is seldom sampled, and `p = p->next` loses its address.
//! The code shows both, from a sample of any access beside them.

use super::{architecture::Transfer, blocks::Block, Code, Function, Node, NodeId};
use std::collections::BTreeMap;

/// The nearest are kept, which bounds the work.
const MOST_COMPANIONS: usize = 24;

/// An access through the same pointer, which every run of the function makes that makes another.
#[derive(Clone)]
pub struct Companion {
    /// From the address of that other.
    pub distance: i64,
    pub transfer: Transfer,
    /// The instructions that make it, of which each run passes one or more.
    pub instructions: Vec<u64>,
}

impl Code<'_> {
    /// What the instruction at `ip` does with memory, and its companions.
    pub fn companions(self, ip: u64) -> Option<(Transfer, Vec<Companion>)> {
        let symbol = self.symbols.function_at(ip)?;
        let function = self.function(symbol)?;
        let bytes = self.read(symbol, &function.code)?;
        let transfer_of = |step: usize| {
            function.accesses.get(&step).filter(|one| !one.is_bulk)?;
            let start = function.addresses[step] - function.code.start;
            self.text
                .architecture
                .transfer(bytes.get(start as usize..)?)
        };
        let step = function.step_at(ip)?;
        let (own, address) = (transfer_of(step)?, function.accesses.get(&step)?.address);
        let Some(made_in) = function.origin_of(address.node) else {
            return Some((own, Vec::new()));
        };

        let mut alike: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (&other, access) in &function.accesses {
            let transfer = (access.address.node == address.node).then(|| transfer_of(other));
            if let Some(transfer) = transfer.flatten() {
                let distance = access.address.offset.wrapping_sub(address.offset);
                let key = (distance.unsigned_abs(), distance, transfer);
                alike.entry(key).or_default().push(other);
            }
        }
        let others = alike
            .into_iter()
            .filter(|(_, steps)| !steps.contains(&step));
        let certain = others.filter(|(_, steps)| function.always_passes(step, steps, made_in));
        let companion =
            |((_, distance, transfer), mut steps): ((u64, i64, Transfer), Vec<usize>)| {
                steps.sort_unstable();
                Companion {
                    distance,
                    transfer,
                    instructions: steps.iter().map(|&one| function.addresses[one]).collect(),
                }
            };
        Some((own, certain.take(MOST_COMPANIONS).map(companion).collect()))
    }
}

impl Function {
    /// The block in which a pointer gets its value, if it keeps that until it is there again.
    fn origin_of(&self, node: NodeId) -> Option<usize> {
        match self.nodes.get(node) {
            Node::Zero | Node::Entry(_) | Node::Current => Some(0),
            Node::Outcome(step) => Some(self.blocks.holding(step)),
            Node::Merge(block, _) => Some(block),
            // Two loads of one word have one node, though the word may change between them.
            Node::Load(address, None) => {
                let mut loads = self
                    .accesses
                    .iter()
                    .filter(|(_, one)| one.address == address);
                let (&step, _) = loads.next().filter(|_| loads.next().is_none())?;
                Some(self.blocks.holding(step))
            }
            _ => None,
        }
    }

    /// Whether one of `others` is on every way from `origin` to `step`, or on every way onwards.
    fn always_passes(&self, step: usize, others: &[usize], origin: usize) -> bool {
        let (blocks, own) = (&self.blocks.all, self.blocks.holding(step));
        let mut has_other = vec![false; blocks.len()];
        (others.iter()).for_each(|&other| has_other[self.blocks.holding(other)] = true);
        let can_avoid = |links: fn(&Block) -> &[usize], is_end: &dyn Fn(usize) -> bool| {
            let (mut is_seen, mut waiting) = (has_other.clone(), vec![own]);
            while let Some(block) = waiting.pop() {
                if !std::mem::replace(&mut is_seen[block], true) {
                    if is_end(block) {
                        return true;
                    }
                    waiting.extend(links(&blocks[block]));
                }
            }
            false
        };
        // Back at its origin the pointer is another, and a tail call leaves the function too.
        let is_last = |block: usize| {
            let (after, last) = (&blocks[block].after, blocks[block].steps.end - 1);
            let leaves = self.calls.get(&last).is_some_and(|call| call.is_tail);
            leaves || after.is_empty() || after.contains(&origin)
        };
        !can_avoid(|block| &block.before, &|block| {
            block == origin || block == 0
        }) || !can_avoid(|block| &block.after, &is_last)
    }
}
