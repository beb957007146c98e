// SPDX-License-Identifier: GPL-2.0

//! What the decoder of any architecture is given, and what it answers.

/// The bytes at an instruction pointer: 16, or as many as are mapped.
pub(crate) struct Code {
    /// Zeros follow, so that a read from any of the first 16 needs no check.
    bytes: [u8; Self::SIZE + size_of::<u64>()],
    length: usize,
}

impl Code {
    /// The most bytes that there can be.
    pub(crate) const SIZE: usize = 16;

    /// The first byte is the lowest of `bytes`.
    #[inline(always)]
    pub(crate) fn new(bytes: u128, length: usize) -> Self {
        let mut code = Self {
            bytes: Default::default(),
            length,
        };
        if let Some(start) = code.bytes.first_chunk_mut() {
            *start = bytes.to_le_bytes();
        }
        code
    }

    /// How many of the bytes were mapped.
    #[inline(always)]
    pub(crate) fn length(&self) -> usize {
        self.length
    }

    /// Up to 8 bytes. Those beyond `length()` are garbage.
    #[inline(always)]
    pub(crate) fn at<const N: usize>(&self, position: usize) -> [u8; N] {
        let rest = self.bytes.get(position % Self::SIZE..).unwrap_or_default();
        rest.first_chunk().copied().unwrap_or([0; N])
    }
}

/// The state of a CPU that is about to run an instruction.
pub(crate) trait Registers {
    /// The address of the instruction.
    fn instruction_pointer(&self) -> u64;

    /// A general-purpose register, by the number that instructions use for it.
    fn general(&self, number: u8) -> u64;

    /// What turns a per-CPU pointer into the address of this CPU's copy.
    #[allow(dead_code, reason = "only some instruction sets add it by themselves")]
    fn percpu_offset(&self) -> u64;
}

/// An access to memory that an instruction is about to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    /// The first byte.
    pub(crate) address: u64,
    /// What is done there.
    pub(crate) direction: Direction,
}

/// A write that depends on a comparison counts as a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    /// A load.
    Read,
    /// A store.
    Write,
    /// Both, to the same place.
    ReadWrite,
}
