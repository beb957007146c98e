// SPDX-License-Identifier: GPL-2.0

//! Works out what one value points to, from where it came from and from what is done with it.

use super::{
    frame::Frame,
    view::{distinct, Ground, View},
    Inference,
};
use crate::{
    code::{gcd, Call, Node, NodeId, Nodes, Purpose, Use, Value, ZERO},
    types::{CType, Pointee, Prototype},
};
use rustc_hash::FxHashMap;
use std::{rc::Rc, sync::Arc};

/// How far a chain of values is followed, which bounds the stack.
const DEEPEST: usize = 48;

/// A node, and the place of its frame.
type Key = (usize, NodeId);

pub struct Query<'a> {
    pub inference: Inference<'a>,
    /// The innermost first. Each but that is at its call of the one before.
    pub frames: &'a [Frame],
    /// While a node is being worked out it has no views, which ends a cycle.
    views: FxHashMap<Key, Rc<[View]>>,
    used: FxHashMap<Key, Rc<[View]>>,
    depth: usize,
}

impl<'a> Query<'a> {
    pub fn new(inference: Inference<'a>, frames: &'a [Frame]) -> Self {
        Self {
            inference,
            frames,
            views: FxHashMap::default(),
            used: FxHashMap::default(),
            depth: 0,
        }
    }

    pub fn views(&mut self, frame: usize, value: Value) -> Vec<View> {
        let mut views = Vec::new();
        if let Some(address) = self.inference.as_address(value.offset) {
            let stride = self.stride(frame, value.node);
            let own = self.inference.view_of_global(address);
            views.extend(own.map(|view| view.indexed(stride)));
        }
        if value.node != ZERO {
            let of_node = self.of_node(frame, value.node);
            let moved = of_node.iter().map(|view| view.clone().plus(value.offset));
            views.extend(moved.filter(View::is_near));
        }
        views
    }

    /// The views of what was used, which is a node plus the use's offset.
    pub fn of_use(&mut self, frame: usize, one: Use) -> Vec<View> {
        let own = &self.frames[frame];
        let views = match one.purpose {
            Purpose::Argument(place) => {
                self.of_argument(frame, &own.function.calls[&one.step], place)
            }
            Purpose::StoredAt(address) => self.loaded_from(frame, address),
            Purpose::Becomes(node) => self.used(frame, node).to_vec(),
            Purpose::Returned => {
                let result = own.prototype.as_ref().and_then(|own| own.result.as_ref());
                let mut views = self.pointed_to_by(result);
                if let Some(step) = self.frames.get(frame + 1).and_then(|caller| caller.step) {
                    let used = self.used(frame + 1, Nodes::outcome(step).node);
                    views.extend(used.iter().cloned().map(from_caller));
                }
                views
            }
        };
        views
            .into_iter()
            .map(|view| view.at_best(Ground::Used))
            .collect()
    }

    fn of_node(&mut self, frame: usize, node: NodeId) -> Rc<[View]> {
        self.remembered(
            |query| &mut query.views,
            (frame, node),
            |query| {
                let mut views = query.declared(frame, node);
                let has_type =
                    |view: &View| view.ground == Ground::Declared && view.ty.has_members();
                let ground = match views.iter().any(has_type) {
                    true => Ground::Cast,
                    false => Ground::Used,
                };
                let used = query.used(frame, node);
                views.extend(used.iter().map(|view| view.clone().at_best(ground)));
                views
            },
        )
    }

    fn used(&mut self, frame: usize, node: NodeId) -> Rc<[View]> {
        self.remembered(
            |query| &mut query.used,
            (frame, node),
            |query| {
                let own = &query.frames[frame];
                let uses = own
                    .function
                    .uses_of(node)
                    .filter(|one| own.is_on_path(one.step));
                let (in_itself, others): (Vec<_>, Vec<_>) = uses.partition(
                    |one| matches!(one.purpose, Purpose::StoredAt(address) if address.node == node),
                );
                let mut views = query.of_uses(frame, &others);
                // What is stored in itself takes its type from a member that the others show.
                if !in_itself.is_empty() && !views.is_empty() {
                    let earlier = query.views.insert((frame, node), views.clone().into());
                    views.extend(query.of_uses(frame, &in_itself));
                    query.views.remove(&(frame, node));
                    query
                        .views
                        .extend(earlier.map(|earlier| ((frame, node), earlier)));
                }
                views
            },
        )
    }

    /// The views of the node itself.
    fn of_uses(&mut self, frame: usize, uses: &[Use]) -> Vec<View> {
        let mut views = Vec::new();
        for &one in uses {
            let found = self.of_use(frame, one).into_iter();
            let exact = found.filter(|view| view.stride == 0 && view.ground <= Ground::Cast);
            views.extend(exact.map(|view| view.plus(one.offset.wrapping_neg())));
        }
        views
    }

    fn remembered(
        &mut self,
        memory: fn(&mut Self) -> &mut FxHashMap<Key, Rc<[View]>>,
        key: Key,
        find: impl FnOnce(&mut Self) -> Vec<View>,
    ) -> Rc<[View]> {
        if let Some(views) = memory(self).get(&key) {
            return views.clone();
        } else if self.depth == DEEPEST {
            return Rc::default();
        }
        memory(self).insert(key, Rc::default());
        self.depth += 1;
        let views: Rc<[View]> = distinct(find(self)).into();
        self.depth -= 1;
        memory(self).insert(key, views.clone());
        views
    }

    fn declared(&mut self, frame: usize, node: NodeId) -> Vec<View> {
        let function = &self.frames[frame].function;
        match function.nodes.get(node) {
            Node::Zero | Node::Stack | Node::Scale(..) => Vec::new(),
            Node::Entry(register) => match self.inference.code.argument_in(register) {
                Some(place) => self.of_parameter(frame, place),
                None => Vec::new(),
            },
            Node::Current => {
                let task = self.inference.types.only_struct("task_struct");
                Vec::from_iter(task.map(|task| View::new(task, Ground::Declared)))
            }
            Node::Outcome(step) => match function.calls.get(&step) {
                Some(call) => self.of_result(frame, call),
                None => Vec::new(),
            },
            Node::Load(address, _) => self.loaded_from(frame, address),
            Node::Merge(..) | Node::Either(..) => self.in_common(frame, &[Value::of(node)]),
            Node::Untagged(tagged) => {
                let mut views = self.views(frame, tagged);
                views.retain(|view| view.offset == 0);
                if let Some(view) = views.iter().find(|view| view.ground == Ground::Tagged) {
                    return vec![View::new(view.ty.clone(), Ground::Declared)];
                }
                views
            }
            Node::Add(a, b) => {
                let [of_a, of_b] = [a, b].map(|one| self.views(frame, Value::of(one)));
                let placed = [a, b]
                    .into_iter()
                    .find_map(|one| self.placed_by(frame, one));
                if let Some(ty) = placed {
                    let blob = [of_a, of_b].concat().into_iter().filter(View::is_blob);
                    return blob.chain([View::new(ty, Ground::Declared)]).collect();
                }
                let (views, index) = match (of_a.is_empty(), of_b.is_empty()) {
                    (false, true) => (of_a, b),
                    (true, false) => (of_b, a),
                    _ => return Vec::new(),
                };
                let stride = self.stride(frame, index);
                views.into_iter().map(|view| view.indexed(stride)).collect()
            }
        }
    }

    /// The struct that is found by adding a node to the address of a packet or a blob.
    fn placed_by(&mut self, frame: usize, node: NodeId) -> Option<Arc<CType>> {
        let function = &self.frames[frame].function;
        let step = match function.nodes.get(node) {
            Node::Scale(inner, 1) => return self.placed_by(frame, inner),
            Node::Outcome(step) => step,
            _ => return None,
        };
        let (address, types) = (function.accesses.get(&step)?.address, self.inference.types);
        if address.node == ZERO {
            return self.inference.placed_by(address.offset as u64);
        }
        let mut holders = self.views(frame, address).into_iter();
        holders.find_map(|holder| {
            (holder.ground <= Ground::Used && holder.stride == 0).then_some(())?;
            let name = holder.ty.name.strip_prefix("struct ")?;
            types.placed_by(name, &holder.ty, holder.offset as u64)
        })
    }

    fn of_parameter(&mut self, frame: usize, place: usize) -> Vec<View> {
        let prototype = self.frames[frame].prototype.as_ref();
        let mut views = self.pointed_to_by(prototype.and_then(|own| own.parameters.get(place)));
        if let Some(call) = self.frames.get(frame + 1).and_then(Frame::call) {
            let passed = self.views(frame + 1, call.arguments[place]);
            views.extend(passed.into_iter().map(from_caller));
        }
        views
    }

    fn of_argument(&mut self, frame: usize, call: &Call, place: usize) -> Vec<View> {
        let prototype = self.prototype_of(frame, call);
        match prototype.as_ref().map(|own| own.parameters.get(place)) {
            Some(parameter) => self.pointed_to_by(parameter),
            None => Vec::new(),
        }
    }

    fn of_result(&mut self, frame: usize, call: &Call) -> Vec<View> {
        match self.prototype_of(frame, call) {
            Some(prototype) => self.pointed_to_by(prototype.result.as_ref()),
            None => Vec::new(),
        }
    }

    fn prototype_of(&mut self, frame: usize, call: &Call) -> Option<Arc<Prototype>> {
        let address = match self.frames[frame].function.nodes.get(call.callee.node) {
            Node::Zero => {
                let callee = self.inference.code.callee(call)?;
                return self.inference.prototype(callee);
            }
            Node::Load(address, _) => address,
            _ => return None,
        };
        match &self.pointees_at(frame, address)[..] {
            [(Pointee::Function(prototype), view), ..] if view.ground <= Ground::Used => {
                Some(prototype.clone())
            }
            _ => None,
        }
    }

    fn pointed_to_by(&self, ty: Option<&Arc<CType>>) -> Vec<View> {
        match ty
            .map(|ty| self.inference.types.pointees_at(ty, 0))
            .as_deref()
        {
            Some([Pointee::Data(ty)]) => vec![View::new(ty.clone(), Ground::Declared)],
            Some([Pointee::Tagged(ty)]) => vec![View::new(ty.clone(), Ground::Tagged)],
            _ => Vec::new(),
        }
    }

    fn loaded_from(&mut self, frame: usize, address: Value) -> Vec<View> {
        let data = |(pointee, holder): (Pointee, View)| match pointee {
            Pointee::Data(ty) => Some(View {
                is_from_caller: holder.is_from_caller,
                ..View::new(ty, holder.ground)
            }),
            Pointee::Tagged(ty) => Some(View::new(ty, Ground::Tagged)),
            _ => None,
        };
        let pointees = self.pointees_at(frame, address).into_iter();
        pointees.filter_map(data).collect()
    }

    /// Each comes with the view of the address that gave it, which has the ground.
    fn pointees_at(&mut self, frame: usize, address: Value) -> Vec<(Pointee, View)> {
        let holders = self.views(frame, address).into_iter();
        let mut holders: Vec<_> = holders
            .filter_map(View::settled)
            .filter(View::is_inside)
            .collect();
        let best = holders.iter().map(|holder| holder.ground).min();
        let best = best.filter(|&best| best != Ground::Tagged);
        holders.retain(|holder| Some(holder.ground) == best);
        // The innermost struct knows best, as the outer may have it in a union.
        let each = holders.into_iter().map(|holder| {
            let pointees = self
                .inference
                .types
                .pointees_at(&holder.ty, holder.offset as u64);
            (pointees, holder)
        });
        let with_pointers = each.filter(|(pointees, _)| !pointees.is_empty());
        let Some((pointees, holder)) = with_pointers.min_by_key(|(pointees, _)| pointees.len())
        else {
            return Vec::new();
        };
        let is_like_first = |one: &Pointee| match (one, &pointees[0]) {
            (Pointee::Data(a), Pointee::Data(b)) => a.is_same(b),
            _ => pointees.len() == 1,
        };
        let holder = match pointees.iter().all(is_like_first) {
            true => holder,
            false => holder.at_best(Ground::Possible),
        };
        pointees
            .into_iter()
            .map(|one| (one, holder.clone()))
            .collect()
    }

    /// What a node adds to an address. The base of a CPU's memory adds nothing that matters.
    fn stride(&self, frame: usize, node: NodeId) -> u64 {
        let nodes = &self.frames[frame].function.nodes;
        match nodes.get(node) {
            Node::Load(address, _) if self.inference.holds_cpu_base(address.offset) => 0,
            Node::Add(a, b) => gcd(self.stride(frame, a), self.stride(frame, b)),
            Node::Scale(_, factor) => factor.unsigned_abs(),
            Node::Zero => 0,
            _ => 1,
        }
    }
}

fn from_caller(view: View) -> View {
    View {
        is_from_caller: true,
        ..view
    }
}
