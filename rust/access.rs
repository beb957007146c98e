// SPDX-License-Identifier: GPL-2.0

//! What the decoder of any architecture is given, and what it answers.

/// The state of a CPU that is about to run an instruction.
pub(crate) trait Registers {
    /// The address of the instruction.
    fn instruction_pointer(&self) -> u64;

    /// A general-purpose register, by the number that instructions use for it.
    fn general(&self, number: u8) -> u64;

    /// What turns a per-CPU pointer into the address of this CPU's copy.
    fn percpu_offset(&self) -> u64;
}

/// An access to memory that an instruction is about to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    /// The first byte.
    pub(crate) address: u64,
    pub(crate) direction: Direction,
}

/// A write that depends on a comparison counts as a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Read,
    Write,
    ReadWrite,
}
