// SPDX-License-Identifier: GPL-2.0

//! What the decoder of any architecture is given, and what it answers. It needs only `core`.

use core::ops::{DerefMut, Range};

/// The bytes at an instruction pointer: 16, or as many as are mapped.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Code {
    /// The bytes, as a number so that they can stay in registers.
    bytes: u128,
    length: usize,
}

impl Code {
    /// The most bytes that there can be.
    pub(crate) const SIZE: usize = 16;

    /// Wraps `length` bytes, of which the first is the lowest of `bytes`.
    #[inline(always)]
    pub(crate) fn new(bytes: u128, length: usize) -> Self {
        Self { bytes, length }
    }

    /// Says how many of the bytes were mapped.
    #[inline(always)]
    pub(crate) fn length(&self) -> usize {
        self.length
    }

    /// Returns up to 8 bytes. Those beyond `length()` are garbage.
    #[inline(always)]
    pub(crate) fn at<const N: usize>(&self, position: usize) -> [u8; N] {
        let rest = self.bytes.wrapping_shr((position as u32).wrapping_mul(8));
        rest.to_le_bytes().first_chunk().copied().unwrap_or([0; N])
    }

    /// Returns two words with the first `length` bytes in them and no other, if there are 1 to 16.
    #[inline(always)]
    pub(crate) fn first(&self, length: usize) -> Option<[u64; 2]> {
        // A shift wraps at 64, so this leaves only the bytes that count in the last word.
        let unused = (length as u32).wrapping_mul(8).wrapping_neg();
        let (low, high) = (self.bytes as u64, (self.bytes >> 64) as u64);
        (length <= self.length).then(|| match length {
            ..=8 => [0, low.wrapping_shl(unused)],
            _ => [low, high.wrapping_shl(unused)],
        })
    }

    /// Removes the first `N` bytes, of at most 8, and returns them. The length stays as it was.
    #[inline(always)]
    #[allow(dead_code, reason = "only some instruction sets are read in pieces")]
    pub(crate) fn take<const N: usize>(&mut self) -> [u8; N] {
        let first = self.at(0);
        self.bytes = self.bytes.wrapping_shr((N as u32).wrapping_mul(8));
        first
    }
}

/// Text that can be read, and that may be patched at any time.
pub(crate) trait Text {
    /// Copies the text at `address`, or as much of it as is mapped.
    fn code(&self, address: u64) -> Option<Code>;
}

/// One range of text, with all that tells how control can flow in it.
pub(crate) trait Image: Text {
    /// Returns its addresses. An instruction starts at the first.
    fn range(&self) -> Range<u64>;

    /// Says where there may be pointers into the text, such as the tables of `switch` statements.
    fn constants(&self) -> impl Iterator<Item = Range<u64>>;

    /// Says where the entries for static keys and exception fixups are, possibly among other data.
    fn detour_tables(&self) -> impl Iterator<Item = Range<u64>>;

    /// Reads an aligned word of either.
    fn word(&self, address: u64) -> Option<u64>;

    /// Returns the range from the last symbol at or before `address` to the next one. This is slow.
    fn function_at(&self, address: u64) -> Option<Range<u64>>;

    /// Gives the address of each symbol in the text, and possibly others.
    fn for_each_symbol(&self, take: impl FnMut(u64));

    /// Lets other tasks run, amid long work.
    fn pause(&self) {}
}

/// Memory has run out.
#[derive(Debug)]
pub(crate) struct OutOfMemory;

/// Where code that needs only `core` gets its vectors.
pub(crate) trait Heap {
    /// A vector on that heap.
    type Vec<T: Copy>: DerefMut<Target = [T]>;

    /// Makes a vector of `length` copies, with no room to spare.
    fn filled<T: Copy>(value: T, length: usize) -> Result<Self::Vec<T>, OutOfMemory>;

    /// Appends to a vector.
    fn push<T: Copy>(vector: &mut Self::Vec<T>, value: T) -> Result<(), OutOfMemory>;
}

/// The state of a CPU between two instructions.
pub(crate) trait Registers {
    /// Returns the address of the next instruction.
    fn instruction_pointer(&self) -> u64;

    /// Returns a general-purpose register, by the number that instructions use for it.
    fn general(&self, number: u8) -> u64;

    /// Returns the register with the condition flags: RFLAGS or PSTATE.
    fn flags(&self) -> u64;

    /// Returns what turns a per-CPU pointer into the address of this CPU's copy.
    fn percpu_offset(&self) -> u64;
}

/// An access to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    /// The first byte.
    pub(crate) address: u64,
    /// What is done there.
    pub(crate) direction: Direction,
    /// In bytes, or 0 if that is not known. For a string or a copy it is that of one element.
    pub(crate) width: u16,
}

/// What the time of a sample went to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Credit {
    /// An instruction that accesses no memory, or one that cannot be told.
    Nothing,
    /// An access, by the instruction at this address.
    Access(Access, u64),
    /// An access whose instruction overwrote what its address came from. The address is 0.
    Lost(Access, u64),
    /// Code that ran with interrupts off, before the place that the sample shows.
    HeldBack,
    /// The idle task.
    Idle,
}

/// What an access does. A write that depends on a comparison counts as a write.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub(crate) enum Direction {
    /// A load.
    Read,
    /// A store.
    Write,
    /// Both, to the same place.
    ReadWrite,
}
