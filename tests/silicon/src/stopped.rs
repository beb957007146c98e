// SPDX-License-Identifier: GPL-2.0

//! An x86-64 CPU between two instructions, as the module's code sees one.

use crate::abstractions::code::access::{Code, Registers, Text};

#[derive(Clone, Debug, Default)]
pub(crate) struct Cpu {
    pub(crate) ip: u64,
    /// By the numbers that instructions use.
    pub(crate) general: [u64; 16],
    pub(crate) flags: u64,
    pub(crate) gs_base: u64,
}

impl Registers for Cpu {
    fn instruction_pointer(&self) -> u64 {
        self.ip
    }

    fn general(&self, number: u8) -> u64 {
        self.general[usize::from(number)]
    }

    fn flags(&self) -> u64 {
        self.flags
    }

    fn percpu_offset(&self) -> u64 {
        self.gs_base
    }
}

/// Registers of any architecture, with the text that they belong to.
pub(crate) struct Stopped<'a, R, T> {
    registers: &'a R,
    text: &'a T,
}

impl<'a, R, T> Stopped<'a, R, T> {
    pub(crate) fn new(registers: &'a R, text: &'a T) -> Self {
        Self { registers, text }
    }
}

impl<R: Registers, T> Registers for Stopped<'_, R, T> {
    fn instruction_pointer(&self) -> u64 {
        self.registers.instruction_pointer()
    }

    fn general(&self, number: u8) -> u64 {
        self.registers.general(number)
    }

    fn flags(&self) -> u64 {
        self.registers.flags()
    }

    fn percpu_offset(&self) -> u64 {
        self.registers.percpu_offset()
    }
}

impl<R, T: Text> Text for Stopped<'_, R, T> {
    fn code(&self, address: u64) -> Option<Code> {
        self.text.code(address)
    }
}
