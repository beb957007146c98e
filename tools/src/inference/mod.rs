// SPDX-License-Identifier: GPL-2.0

//! Infers types from the kernel's code, and checks them against the object that was sampled.
//!
//! BTF has the prototype of nearly every function. So the address of an access can be followed
//! back to arguments, results and variables that have types, and on to calls that need one.

mod object;
mod query;
mod verdict;
mod view;

pub use object::{History, Object, Sort};
pub use verdict::{Finding, Verdict};

use crate::{
    code::{Code, Value, STACK, ZERO},
    symbols::table::Symbol,
    types::{CType, Prototype, Types},
};
use object::Part;
use query::{Frame, Query};
use rustc_hash::FxHashMap;
use std::{cell::RefCell, sync::Arc};
use view::{Ground, View};

/// How many callers are asked. Generic code is seldom deeper.
pub const CALLERS: usize = 6;
/// How many of the functions that take a variable's address are read for its type, at most.
const WITNESSES: usize = 32;
const ENOUGH_PARTS: usize = 8;
/// Kernel addresses are far more negative than any constant that is added to a pointer.
const LEAST_CONSTANT: i64 = -(1 << 20);
/// The functions that fill or copy blocks of memory start so, after any `__` and `pi_`.
const BULK: &[&str] = &[
    "memset",
    "memcpy",
    "memmove",
    "rep_movs_",
    "rep_stos_",
    "arch_copy_",
];

const STREAMS: &[&str] = &["_copy_to_iter", "_copy_from_iter"];
/// The functions of the slab allocator have one of these in their names.
const ALLOCATORS: &[&str] = &[
    "kmem_cache_alloc",
    "kmalloc_",
    "kvmalloc_",
    "slab_post_alloc_hook",
];

/// The instruction that made an access, and how it was reached.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Site {
    pub instruction: u64,
    /// Whether it wrote, which says which end of a copy it is.
    pub is_write: bool,
    /// Return addresses, innermost first, and then zeros.
    pub callers: [u64; CALLERS],
}

/// What the code says of an access.
#[derive(Default)]
pub struct Evidence {
    views: Vec<View>,
    /// It is one of many with which a block of memory is filled or copied.
    pub is_bulk: bool,
    /// It is in the function's own frame.
    is_on_stack: bool,
    /// It is an allocator's clearing of a new object, so the views are those of its first byte.
    is_fresh: bool,
    /// It moves bytes that are read from a file or a socket, or written to one.
    is_stream: bool,
    /// The constant addresses that it may be computed from, and whether an index is added.
    pub globals: Vec<(u64, bool)>,
}

/// Keeps what has been worked out.
#[derive(Default)]
pub struct Inferred {
    prototypes: RefCell<FxHashMap<u64, Option<Arc<Prototype>>>>,
    variables: RefCell<FxHashMap<(u64, bool), Option<Arc<CType>>>>,
    evidence: RefCell<FxHashMap<Site, Arc<Evidence>>>,
}

#[derive(Clone, Copy)]
pub struct Inference<'a> {
    pub code: Code<'a>,
    pub types: &'a Types,
    pub inferred: &'a Inferred,
}

impl Inference<'_> {
    pub fn evidence(self, site: &Site) -> Arc<Evidence> {
        if let Some(known) = self.inferred.evidence.borrow().get(site) {
            return known.clone();
        }
        let evidence = Arc::new(self.gather(site).unwrap_or_default());
        (self.inferred.evidence.borrow_mut()).insert(*site, evidence.clone());
        evidence
    }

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

    fn gather(self, site: &Site) -> Option<Evidence> {
        let symbol = self.code.symbols.function_at(site.instruction)?;
        let mut innermost = Frame::new(self, symbol)?;
        let step = innermost.function.step_at(site.instruction)?;
        innermost.step = Some(step);
        let access = *innermost.function.accesses.get(&step)?;
        let address = access
            .destination
            .filter(|_| site.is_write)
            .unwrap_or(access.address);

        let mut frames = vec![innermost];
        let callers = site.callers.iter().take_while(|&&back| back != 0);
        callers
            .copied()
            .try_for_each(|back| self.add_caller(&mut frames, back));
        let name = symbol
            .name
            .trim_start_matches('_')
            .trim_start_matches("pi_");
        let is_bulk = access.is_bulk || BULK.iter().any(|start| name.starts_with(start));
        let mut views = Query::new(self, &frames).views(0, address);
        if !is_bulk {
            views = views.into_iter().filter_map(View::settled).collect();
        }
        let caller = frames
            .get(1)
            .and_then(|one| self.code.symbols.function_at(one.function.code.start));
        let is_allocator = |caller: &Symbol| ALLOCATORS.iter().any(|one| caller.name.contains(one));
        views.retain(|view| view.ground != Ground::Tagged);
        Some(Evidence {
            views: view::distinct(views),
            is_bulk,
            is_on_stack: address.node == STACK,
            is_fresh: name.starts_with("memset") && caller.is_some_and(is_allocator),
            is_stream: is_bulk && frames.iter().take(2).any(|one| self.moves_a_stream(one)),
            globals: query::globals_behind(self, &frames, address),
        })
    }

    fn moves_a_stream(self, frame: &Frame) -> bool {
        let symbol = self.code.symbols.function_at(frame.function.code.start);
        symbol.is_some_and(|symbol| STREAMS.contains(&symbol.name.as_str()))
    }

    /// A call chain may lack a frame, so the call has to be seen to lead to the last one.
    fn add_caller(self, frames: &mut Vec<Frame>, back: u64) -> Option<()> {
        let callee = frames.last()?.function.code.start;
        let mut caller = Frame::new(self, self.code.symbols.function_at(back - 1)?)?;
        let step = caller.function.step_at(back)?.checked_sub(1)?;
        caller.step = Some(step);
        let called = self.direct_callee(caller.function.calls.get(&step)?.callee)?;
        if called.address != callee {
            // A function that ends by jumping to another leaves no frame.
            let mut between = Frame::new(self, called)?;
            let mut jumps = between.function.calls.iter().filter(|(_, call)| {
                call.is_tail
                    && self
                        .direct_callee(call.callee)
                        .is_some_and(|to| to.address == callee)
            });
            between.step = Some(*jumps.next().filter(|_| jumps.next().is_none())?.0);
            frames.push(between);
        }
        frames.push(caller);
        Some(())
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

    /// A compiler's copy of a function, such as `fput.isra.0`, has arguments of its own.
    fn prototype(self, function: &Symbol) -> Option<Arc<Prototype>> {
        let find = || {
            (!function.name.contains('.')).then_some(())?;
            self.types
                .function(&function.name, function.module.as_deref())
        };
        let mut prototypes = self.inferred.prototypes.borrow_mut();
        prototypes
            .entry(function.address)
            .or_insert_with(find)
            .clone()
    }

    fn as_address(self, constant: i64) -> Option<u64> {
        (constant < LEAST_CONSTANT).then_some(constant as u64)
    }

    fn view_of_global(self, address: u64) -> Option<View> {
        // The per-CPU variables of modules have addresses that seem to be in the image.
        [true, false].into_iter().find_map(|is_percpu| {
            let symbol = self.code.symbols.table.nearest(is_percpu, address)?;
            let view = View::new(self.type_of_variable(symbol)?, Ground::Declared);
            let offset = address - symbol.address;
            (offset < view.ty.size).then(|| view.plus(offset as i64))
        })
    }

    fn placed_by(self, address: u64) -> Option<Arc<CType>> {
        let symbol = self.code.symbols.table.nearest(false, address)?;
        let ty = self.types.variable(&symbol.name, None)?;
        self.types
            .placed_by(&symbol.name, &ty, address - symbol.address)
    }

    fn holds_cpu_base(self, address: i64) -> bool {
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

impl<'a> Inference<'a> {
    fn direct_callee(self, callee: Value) -> Option<&'a Symbol> {
        (callee.node == ZERO).then(|| self.code.callee(callee.offset as u64))?
    }
}
