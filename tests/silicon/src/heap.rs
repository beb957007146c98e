// SPDX-License-Identifier: GPL-2.0

//! Lets the module's code index text on the host.

use crate::{
    abstractions::code::access::{Heap, Image, OutOfMemory},
    credit::{index::Index, isa::InstructionSet},
};

pub(crate) struct HostHeap;

impl Heap for HostHeap {
    type Vec<T: Copy> = Vec<T>;

    fn filled<T: Copy>(value: T, length: usize) -> Result<Vec<T>, OutOfMemory> {
        Ok(vec![value; length])
    }

    fn push<T: Copy>(vector: &mut Vec<T>, value: T) -> Result<(), OutOfMemory> {
        vector.push(value);
        Ok(())
    }
}

pub(crate) fn index_of<I: InstructionSet>(image: &impl Image) -> Index<I, HostHeap> {
    Index::new(image).expect("this heap never fails")
}
