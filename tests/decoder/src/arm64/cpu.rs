// SPDX-License-Identifier: GPL-2.0

//! Registers with whatever values a test gives them.

use super::decode::Native;
use crate::{
    abstractions::code::access::{Access, Code, Registers},
    evaluate::next_access,
};
use fastrand::Rng;

#[derive(Clone, Debug, Default)]
pub(crate) struct Cpu {
    pub(crate) pc: u64,
    pub(crate) x: [u64; 31],
    pub(crate) sp: u64,
    pub(crate) pstate: u64,
}

impl Cpu {
    pub(crate) fn random(rng: &mut Rng) -> Self {
        Self {
            pc: rng.u64(..) & !3,
            x: std::array::from_fn(|_| rng.u64(..)),
            sp: rng.u64(..),
            pstate: rng.u64(..16) << 28,
        }
    }

    /// What follows the word is garbage, which must not matter.
    pub(crate) fn window(&self, word: u32) -> Code {
        Code::new((u128::from(self.sp) << 32) | u128::from(word), Code::SIZE)
    }

    /// The access that the module's decoder says the word is about to make.
    pub(crate) fn decode(&self, word: u32) -> Option<Access> {
        next_access::<Native>(&self.window(word), self)
    }

    /// Number 31 is the stack pointer.
    pub(crate) fn slot(&mut self, number: u8) -> &mut u64 {
        self.x.get_mut(usize::from(number)).unwrap_or(&mut self.sp)
    }
}

impl Registers for Cpu {
    fn instruction_pointer(&self) -> u64 {
        self.pc
    }

    fn general(&self, number: u8) -> u64 {
        match number {
            31 => self.sp,
            _ => self.x[usize::from(number)],
        }
    }

    fn flags(&self) -> u64 {
        self.pstate
    }

    fn percpu_offset(&self) -> u64 {
        unreachable!("the kernel adds it to the base itself")
    }
}
