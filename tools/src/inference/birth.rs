// SPDX-License-Identifier: GPL-2.0

//! Tells an access to an object that has only just been allocated.

use super::{frame::Frame, is_allocator, Inference, Site};
use crate::code::{Node, NodeId};

/// Far more than lie between an allocation and the code that fills the object in.
const MOST_NODES: usize = 64;

impl Inference<'_> {
    /// Whether the address may be the result of a call of the slab allocator, here or in a caller.
    pub fn is_birth(self, site: &Site) -> bool {
        let evidence = self.evidence(site);
        evidence.is_fresh
            || (self.frames_at(site))
                .is_some_and(|(frames, access)| self.is_allocated(&frames, access.address.node))
    }

    fn is_allocated(self, frames: &[Frame], node: NodeId) -> bool {
        let (mut found, mut next) = (vec![(0, node)], 0);
        while let Some(&(place, node)) = found.get(next).filter(|_| next < MOST_NODES) {
            let function = &frames[place].function;
            let sources = match function.nodes.get(node) {
                Node::Outcome(step) => {
                    let call = function.calls.get(&step);
                    if call
                        .and_then(|call| self.code.callee(call))
                        .is_some_and(is_allocator)
                    {
                        return true;
                    }
                    Vec::new()
                }
                Node::Entry(register) => {
                    let call = frames.get(place + 1).and_then(Frame::call);
                    let passed = call.zip(self.code.argument_in(register));
                    Vec::from_iter(passed.map(|(call, at)| (place + 1, call.arguments[at].node)))
                }
                Node::Merge(..) => {
                    let values = function.merged.get(&node).into_iter().flatten();
                    values.map(|value| (place, value.node)).collect()
                }
                Node::Either(a, b) => vec![(place, a.node), (place, b.node)],
                Node::Add(a, b) => vec![(place, a), (place, b)],
                _ => Vec::new(),
            };
            for source in sources {
                if !found.contains(&source) {
                    found.push(source);
                }
            }
            next += 1;
        }
        false
    }
}
