// SPDX-License-Identifier: GPL-2.0

//! Registers with whatever values a test gives them.

use super::decode;
use crate::abstractions::access::{Access, Code, Registers};
use fastrand::Rng;

#[derive(Clone, Debug, Default)]
pub(crate) struct Cpu {
    pub(crate) pc: u64,
    pub(crate) x: [u64; 31],
    pub(crate) sp: u64,
}

impl Cpu {
    pub(crate) fn random(rng: &mut Rng) -> Self {
        Self {
            pc: rng.u64(..) & !3,
            x: std::array::from_fn(|_| rng.u64(..)),
            sp: rng.u64(..),
        }
    }

    /// Runs the module's decoder. What follows the word is garbage, which must not matter.
    pub(crate) fn decode(&self, word: u32) -> Option<Access> {
        let bytes = (u128::from(self.sp) << 32) | u128::from(word);
        decode::decode(&Code::new(bytes, Code::SIZE), self)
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

    fn percpu_offset(&self) -> u64 {
        unreachable!("the kernel adds it to the base itself")
    }
}
