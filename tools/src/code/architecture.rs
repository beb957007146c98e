// SPDX-License-Identifier: GPL-2.0

//! What differs between instruction sets.

use super::{
    arm64::Arm64,
    step::{Register, Step},
    x86_64::X86_64,
};
use anyhow::{bail, Result};
use object::elf::{EM_AARCH64, EM_X86_64};
use std::ops::Range;

/// Where functions keep what.
pub struct Convention {
    pub arguments: &'static [Register],
    /// The second has the upper half of a result of two words.
    pub results: [Register; 2],
    pub stack_pointer: Register,
}

/// What an instruction does with its operand in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Transfer {
    pub reads: bool,
    pub writes: bool,
    /// In bytes, or 0.
    pub width: u8,
}

pub trait Architecture: Sync {
    fn convention(&self) -> &'static Convention;
    /// Decodes the instructions of a function.
    fn steps(&self, code: &[u8], address: u64) -> Vec<Step>;
    /// Says what the first instruction of `code` does with memory, if it reads or writes any.
    fn transfer(&self, code: &[u8]) -> Option<Transfer>;
    /// Gives the address and the assembly text of each.
    fn assembly(&self, code: &[u8], address: u64) -> Vec<(u64, String)>;
    /// Finds each address in `data` that the code puts in a register, and where it does so.
    ///
    /// This need not decode, since what it finds is only a place to look at.
    fn addresses_taken(&self, code: &[u8], address: u64, data: &Range<u64>) -> Vec<(u64, u64)>;
    /// Applies an ELF relocation to the bytes from `place` on. One of an unknown kind is left out.
    fn relocate(&self, kind: u32, bytes: &mut [u8], place: u64, target: u64) -> Option<()>;
}

/// `machine` is the `e_machine` of an ELF file.
pub fn of_machine(machine: u16) -> Result<&'static dyn Architecture> {
    match machine {
        EM_X86_64 => Ok(&X86_64),
        EM_AARCH64 => Ok(&Arm64),
        _ => bail!("it is neither for x86-64 nor for arm64"),
    }
}
