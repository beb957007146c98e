// SPDX-License-Identifier: GPL-2.0

//! The types of global and per-CPU variables, and which of them an address comes from.

use super::{
    frame::Frame,
    merges::sources_of,
    object::{self, Part},
    query::Query,
    view::{Ground, View},
    Inference,
};
use crate::{
    code::{Node, Value, ZERO},
    symbols::table::Symbol,
    types::CType,
};
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// How many of the functions that take a variable's address are read for its type, at most.
const WITNESSES: usize = 32;
const ENOUGH_PARTS: usize = 8;

impl Inference<'_> {
    /// The type that BTF gives a variable, or else the struct that code takes its address for.
    pub fn type_of_variable(self, symbol: &Symbol) -> Option<Arc<CType>> {
        let key = (symbol.address, symbol.is_percpu);
        if let Some(known) = self.inferred.variables.borrow().get(&key) {
            return known.clone();
        }
        // Variables may point to each other.
        self.inferred.variables.borrow_mut().insert(key, None);
        let symbols = self.code.symbols;
        let room = symbols.room_at(symbol);
        let is_unique = symbols.place_among_namesakes(symbol).is_none();
        let declared = self.types.variable(&symbol.name, symbol.module.as_deref());
        let declared = declared.filter(|ty| is_unique && ty.size <= room);
        let ty = declared.or_else(|| self.type_by_uses(symbol, room));
        self.inferred.variables.borrow_mut().insert(key, ty.clone());
        ty
    }

    fn type_by_uses(self, symbol: &Symbol, room: u64) -> Option<Arc<CType>> {
        (symbol.module.is_none() && !symbol.is_function).then_some(())?;
        let bytes = symbol.address..symbol.address.checked_add(room)?;
        let (mut parts, mut seen) = (Vec::new(), Vec::new());
        for &(_, place) in self.code.addresses_taken(bytes.clone()) {
            let Some(witness) = self.code.symbols.function_at(place) else {
                continue;
            };
            if seen.contains(&witness.address) {
                continue;
            } else if seen.len() == WITNESSES || parts.len() >= ENOUGH_PARTS {
                break;
            }
            seen.push(witness.address);
            let frames = Vec::from_iter(Frame::new(self, witness));
            let mut query = Query::new(self, &frames);
            let uses = frames.iter().flat_map(|frame| frame.function.uses_of(ZERO));
            for one in uses.filter(|one| bytes.contains(&(one.offset as u64))) {
                let views = query.of_use(0, one).into_iter();
                let exact = views.filter(|view| view.stride == 0 && view.ground == Ground::Used);
                let offset = one.offset as u64 - symbol.address;
                parts.extend(exact.filter_map(|view| Part::new(&view, offset, Some(room))));
            }
        }
        object::first_of_variable(self.types, parts, room)
    }

    pub(super) fn view_of_global(self, address: u64) -> Option<View> {
        // The per-CPU variables of modules have addresses that seem to be in the image.
        [true, false].into_iter().find_map(|is_percpu| {
            let symbol = self.code.symbols.table.nearest(is_percpu, address)?;
            let view = View::new(self.type_of_variable(symbol)?, Ground::Declared);
            let offset = address - symbol.address;
            (offset < view.ty.size).then(|| view.plus(offset as i64))
        })
    }

    pub(super) fn placed_by(self, address: u64) -> Option<Arc<CType>> {
        let symbol = self.code.symbols.table.nearest(false, address)?;
        let ty = self.types.variable(&symbol.name, None)?;
        self.types
            .placed_by(&symbol.name, &ty, address - symbol.address)
    }

    pub(super) fn holds_cpu_base(self, address: i64) -> bool {
        let is_it = |(is_percpu, name): (bool, &str)| {
            let symbol = self.code.symbols.table.nearest(is_percpu, address as u64);
            symbol.is_some_and(|symbol| symbol.name == name)
        };
        self.as_address(address).is_some()
            && [(true, "this_cpu_off"), (false, "__per_cpu_offset")]
                .into_iter()
                .any(is_it)
    }
}

/// Lists the constant addresses that a value may be computed from, and whether more is added.
pub fn globals_behind(inference: Inference, frames: &[Frame], value: Value) -> Vec<(u64, bool)> {
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    let mut waiting = vec![(0, value, false)];
    while let Some((frame, value, is_indexed)) = waiting.pop() {
        let function = &frames[frame].function;
        if let Some(address) = inference.as_address(value.offset) {
            found.push((address, is_indexed || value.node != ZERO));
        } else if seen.insert((frame, value.node)) {
            let mut follow = |frame, from: Value, more: bool| {
                waiting.push((frame, from.plus(value.offset), is_indexed || more));
            };
            match function.nodes.get(value.node) {
                Node::Add(a, b) => [a, b]
                    .into_iter()
                    .for_each(|one| follow(frame, Value::of(one), true)),
                Node::Merge(..) | Node::Either(..) => {
                    let (sources, _) = sources_of(function, &[Value::of(value.node)]);
                    sources.into_iter().for_each(|one| follow(frame, one, true));
                }
                Node::Entry(register) => {
                    let call = frames.get(frame + 1).and_then(Frame::call);
                    if let Some((call, place)) = call.zip(inference.code.argument_in(register)) {
                        follow(frame + 1, call.arguments[place], false);
                    }
                }
                _ => {}
            }
        }
    }
    found
}
