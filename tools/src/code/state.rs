// SPDX-License-Identifier: GPL-2.0

//! What the registers and the stack hold at one point of a function, and how a step changes that.

use super::{
    architecture::Convention,
    step::{Effect, Register, Sum, POINTER_SIZE, REGISTERS},
    values::{Home, Node, Nodes, Value, STACK, ZERO},
};
use std::borrow::Cow;

/// A pointer's flags are in bits that its alignment leaves free.
const MOST_FLAGS: i64 = 8;

#[derive(Clone, PartialEq, Eq)]
pub struct State {
    registers: [Value; REGISTERS],
    slots: Vec<(i64, Value)>,
    /// The lowest slot whose address was taken. A callee may write there, and above.
    exposed: i64,
    /// What the flags say is 0 or not.
    tested: Option<Value>,
}

impl State {
    pub fn at_entry(convention: &Convention, nodes: &mut Nodes) -> Self {
        // No function reads the others before it has written them.
        let mut registers = [nodes.value(Node::Entry(Register::MAX)); REGISTERS];
        for &register in convention.arguments {
            registers[usize::from(register)] = nodes.value(Node::Entry(register));
        }
        registers[usize::from(convention.stack_pointer)] = Value::of(STACK);
        Self {
            registers,
            slots: Vec::new(),
            exposed: 0,
            tested: None,
        }
    }

    /// The state at the start of `block`, from those at the ends of the ways into it.
    ///
    /// What is merged in `kept`, an earlier state there, stays merged.
    pub fn joined(
        ways: &[Cow<Self>],
        kept: Option<&Self>,
        block: usize,
        nodes: &mut Nodes,
    ) -> Option<Self> {
        let (first, others) = ways.split_first()?;
        let mut joined = Self::clone(first);
        let mut join = |home, value: &mut Value| {
            let earlier = kept.and_then(|kept| kept.get(home));
            let stays = earlier.is_some_and(|one| nodes.get(one.node) == Node::Merge(block, home));
            if !stays && others.iter().all(|way| way.get(home) == Some(*value)) {
                return true;
            }
            // A loop that leaves a value alone brings back the merged one of an earlier round.
            let merged = nodes.value(Node::Merge(block, home));
            let all = ways.iter().map(|way| way.get(home));
            let mut real = all.clone().flatten().filter(|&one| one != merged);
            let only = real.next().filter(|&one| real.all(|other| other == one));
            *value = only.filter(|_| !stays).unwrap_or(merged);
            all.clone().all(|one| one.is_some())
        };
        if !others.is_empty() {
            for (register, value) in (0..).zip(&mut joined.registers[..REGISTERS - 1]) {
                join(Home::Register(register), value);
            }
            (joined.slots).retain_mut(|(slot, value)| join(Home::Slot(*slot), value));
        }
        joined.exposed = ways.iter().map(|way| way.exposed).min()?;
        joined.tested = None;
        Some(joined)
    }

    /// The state on the way on which the last test found 0, if there was such a test.
    ///
    /// A compiler uses a pointer that has turned out to be null as the null of any other type.
    pub fn where_null(&self) -> Option<Self> {
        let (tested, mut state) = (self.tested?, self.clone());
        let in_slots = state.slots.iter_mut().map(|(_, value)| value);
        let all = state.registers.iter_mut().chain(in_slots);
        all.filter(|value| **value == tested)
            .for_each(|value| *value = Value::of(ZERO));
        Some(state)
    }

    pub fn register(&self, register: Register) -> Value {
        self.registers[usize::from(register)]
    }

    pub fn set(&mut self, register: Register, value: Value) {
        self.registers[usize::from(register)] = value;
    }

    pub fn get(&self, home: Home) -> Option<Value> {
        match home {
            Home::Register(register) => Some(self.register(register)),
            Home::Slot(slot) => Some(self.slots.iter().find(|(own, _)| *own == slot)?.1),
        }
    }

    pub fn values(&self) -> impl Iterator<Item = Value> + '_ {
        let in_slots = self.slots.iter().map(|&(_, value)| value);
        self.registers.into_iter().chain(in_slots)
    }

    pub fn evaluate(&self, sum: Sum, nodes: &mut Nodes) -> Value {
        let base = sum.base.map_or(Value::of(ZERO), |base| self.register(base));
        let index = match sum.index {
            None => return base.plus(sum.constant),
            Some((index, 1)) => self.register(index),
            Some((index, scale)) => nodes.scale(self.register(index), scale.into()),
        };
        nodes.add(base, index).plus(sum.constant)
    }

    /// Gives the address and the value of a word that is stored.
    pub fn apply(
        &mut self,
        effect: Effect,
        needs_equal: Option<bool>,
        step: usize,
        nodes: &mut Nodes,
    ) -> Option<[Value; 2]> {
        let (to, value) = match effect {
            Effect::Store(address, value) => {
                let value = value.map(|value| self.evaluate(value, nodes));
                return self.store(self.evaluate(address, nodes), value);
            }
            Effect::Set(to, sum) => (to, self.evaluate(sum, nodes)),
            Effect::Narrow(to) => (to, nodes.scale(self.register(to), 1)),
            Effect::Mask(to, from, mask) => match self.register(from) {
                // An aligned frame is as good as any other, since nothing is known of the old one.
                frame if frame.node == STACK => (to, frame.plus(mask)),
                tagged if (-MOST_FLAGS..0).contains(&mask) => {
                    (to, nodes.value(Node::Untagged(tagged)))
                }
                _ => (to, Nodes::outcome(step)),
            },
            Effect::AddProduct(to, sum, a, b) => {
                let product = match (self.register(a), self.register(b)) {
                    (factor, other) | (other, factor) if factor.node == ZERO => {
                        nodes.scale(other, factor.offset)
                    }
                    _ => Nodes::outcome(step),
                };
                let sum = self.evaluate(sum, nodes);
                (to, nodes.add(sum, product))
            }
            Effect::Either(to, a, b) => {
                let (a, b) = (self.evaluate(a, nodes), self.evaluate(b, nodes));
                let unless_null = |value, is_chosen_if_equal| {
                    let is_null =
                        self.tested == Some(value) && needs_equal == Some(is_chosen_if_equal);
                    if is_null {
                        Value::of(ZERO)
                    } else {
                        value
                    }
                };
                (
                    to,
                    nodes.value(Node::Either(unless_null(a, true), unless_null(b, false))),
                )
            }
            Effect::Compare(register) => {
                self.tested = register.map(|register| self.register(register));
                return None;
            }
            Effect::Load(to, address) => {
                let address = self.evaluate(address, nodes);
                let on_stack = (address.node == STACK).then_some(step);
                let spilled = on_stack.and_then(|_| self.get(Home::Slot(address.offset)));
                let loaded = || nodes.value(Node::Load(address, on_stack));
                (to, spilled.unwrap_or_else(loaded))
            }
            Effect::Current(to) => (to, nodes.value(Node::Current)),
            Effect::Clobber(to) => (to, Nodes::outcome(step)),
        };
        self.set(to, value);
        None
    }

    /// Only the results change, since a compiler reads no other register that the callee may use.
    pub fn call(&mut self, convention: &Convention, step: usize, nodes: &mut Nodes) {
        for &register in convention.arguments {
            self.expose(self.register(register));
        }
        // Above the frame's own variables are the saved registers, which are of no interest.
        self.slots.retain(|&(slot, _)| slot < self.exposed);
        self.tested = None;
        let [first, second] = convention.results;
        self.set(first, Nodes::outcome(step));
        self.set(second, nodes.value(Node::Entry(Register::MAX)));
    }

    fn store(&mut self, address: Value, value: Option<Value>) -> Option<[Value; 2]> {
        if address.node == STACK {
            let is_apart = |slot: i64| slot.abs_diff(address.offset) >= POINTER_SIZE.into();
            self.slots.retain(|&(slot, _)| is_apart(slot));
            self.slots
                .extend(value.map(|value| (address.offset, value)));
        } else {
            self.expose(value?);
        }
        Some([address, value?])
    }

    fn expose(&mut self, value: Value) {
        if value.node == STACK {
            self.exposed = self.exposed.min(value.offset);
        }
    }
}
