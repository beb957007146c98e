// SPDX-License-Identifier: GPL-2.0

//! The values of a function, each in terms of where it came from.

use super::step::Register;
use rustc_hash::FxHashMap;

pub type NodeId = u32;

pub const ZERO: NodeId = 0;
/// The stack pointer as the function found it.
pub const STACK: NodeId = 1;

/// Something that the function does not know beforehand, plus a constant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Value {
    pub node: NodeId,
    pub offset: i64,
}

impl Value {
    pub fn of(node: NodeId) -> Self {
        Self { node, offset: 0 }
    }

    pub fn plus(mut self, constant: i64) -> Self {
        self.offset = self.offset.wrapping_add(constant);
        self
    }
}

/// Where a function keeps a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Home {
    Register(Register),
    /// By its distance from [`STACK`].
    Slot(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Zero,
    Stack,
    /// What the caller left in a register.
    Entry(Register),
    Current,
    /// What a step computed in a way that is not followed, or what its call returned.
    Outcome(usize),
    /// The word at an address. One on the stack also has its step, since slots are used again.
    Load(Value, Option<usize>),
    /// What a home has where several ways lead into a block.
    Merge(usize, Home),
    Either(Value, Value),
    /// A pointer without the flags in its lowest bits.
    Untagged(Value),
    Add(NodeId, NodeId),
    /// A multiple, which is a number even if the factor is 1.
    Scale(NodeId, i64),
}

/// Gives the same number to values that are computed in the same way.
pub struct Nodes {
    all: Vec<Node>,
    numbers: FxHashMap<Node, NodeId>,
}

impl Nodes {
    pub fn new(steps: usize) -> Self {
        let outcomes = (0..steps).map(Node::Outcome);
        Self {
            all: [Node::Zero, Node::Stack]
                .into_iter()
                .chain(outcomes)
                .collect(),
            numbers: FxHashMap::with_capacity_and_hasher(steps, Default::default()),
        }
    }

    pub fn get(&self, node: NodeId) -> Node {
        self.all[node as usize]
    }

    pub fn outcome(step: usize) -> Value {
        Value::of(STACK + 1 + step as NodeId)
    }

    pub fn value(&mut self, node: Node) -> Value {
        Value::of(*self.numbers.entry(node).or_insert_with(|| {
            self.all.push(node);
            self.all.len() as NodeId - 1
        }))
    }

    pub fn add(&mut self, a: Value, b: Value) -> Value {
        let sum = match (self.multiple(a.node), self.multiple(b.node)) {
            ((ZERO, _), _) => Value::of(b.node),
            (_, (ZERO, _)) => Value::of(a.node),
            // Compilers multiply by adding and shifting.
            ((x, m), (y, n)) if x == y => self.scale(Value::of(x), m.wrapping_add(n)),
            _ => self.value(Node::Add(a.node, b.node)),
        };
        sum.plus(a.offset).plus(b.offset)
    }

    pub fn scale(&mut self, value: Value, factor: i64) -> Value {
        let product = match self.multiple(value.node) {
            (node, times) if node != ZERO && factor != 0 => {
                self.value(Node::Scale(node, times.wrapping_mul(factor)))
            }
            _ => Value::of(ZERO),
        };
        product.plus(value.offset.wrapping_mul(factor))
    }

    fn multiple(&self, node: NodeId) -> (NodeId, i64) {
        match self.get(node) {
            Node::Scale(inner, factor) => (inner, factor),
            _ => (node, 1),
        }
    }
}

pub fn gcd(a: u64, b: u64) -> u64 {
    match b {
        0 => a,
        _ => gcd(b, a % b),
    }
}
