// SPDX-License-Identifier: GPL-2.0

//! Asks the module's code which instruction led to a place, whether or not that is an access.

use crate::{
    abstractions::code::access::{Access, Code, Credit, Direction, Image, Registers, Text},
    credit::{
        credit,
        formula::Formula,
        index::Index,
        isa::{Address, Assignment, Branch, Decoded, Flow, InstructionSet},
        Interrupt,
    },
    heap::{index_of, HostHeap},
};
use std::{marker::PhantomData, ops::Range};

pub(crate) struct Arrivals<I: InstructionSet>(Index<AllAccess<I>, HostHeap>);

impl<I: InstructionSet> Arrivals<I> {
    pub(crate) fn new(image: &impl Image) -> Self {
        Self(index_of(image))
    }

    pub(crate) fn source(&self, cpu: &(impl Registers + Text)) -> Option<u64> {
        match credit(Some(&self.0), cpu, Interrupt::Unmaskable) {
            Credit::Access(_, source) => Some(source),
            _ => None,
        }
    }
}

/// The same instructions, but each counts as an access, so that each can be credited.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
struct AllAccess<I>(PhantomData<I>);

macro_rules! delegate {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        $(fn $name($($argument: $type),*) -> $result {
            I::$name($($argument),*)
        })*
    };
}

impl<I: InstructionSet> InstructionSet for AllAccess<I> {
    type Condition = I::Condition;
    type Stream = I::Stream;

    const ALIGNMENT: u64 = I::ALIGNMENT;
    const FUSES: bool = false;
    const LONGEST_PROBE: u64 = I::LONGEST_PROBE;
    const TRACING_HOOKS: &[Range<u64>] = I::TRACING_HOOKS;

    fn decode(code: &Code, address: u64) -> Option<Decoded> {
        Some(Decoded {
            address: Address::At(Formula::constant(0)),
            direction: Direction::Read,
            width: 0,
            overwritten: 0,
            moved: None,
            length: I::survey(code, address)?.0 as u8,
            goes_on: true,
            fuses: false,
        })
    }

    fn element(_: &I::Stream, _: &impl Registers, _: bool) -> Option<Access> {
        None
    }

    delegate! {
        fn survey(code: &Code, address: u64) -> Option<(u64, Flow)>;
        fn is_under_way(code: &Code) -> bool;
        fn stream(code: &Code) -> Option<I::Stream>;
        fn branch(code: &Code, address: u64) -> Option<Branch<I::Condition>>;
        fn holds(condition: &I::Condition, registers: &impl Registers) -> bool;
        fn effort(condition: &I::Condition) -> u16;
        fn assignment(code: &Code, address: u64) -> Option<Assignment>;
        fn only_leads_to(place: u64, code: &Code, address: u64) -> bool;
        fn may_become_a_call(code: &Code) -> bool;
        fn retry(setup: &Code, exchange: &Code, branch: &Code) -> Option<I::Condition>;
        fn may_be_a_probe(code: Code) -> bool;
        fn is_probe_handler(code: &Code) -> bool;
    }
}
