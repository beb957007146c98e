// SPDX-License-Identifier: GPL-2.0

//! Registers with whatever values a test gives them.

use super::decode;
use crate::abstractions::access::{Access, Code, Registers};
use fastrand::Rng;

#[derive(Clone, Debug, Default)]
pub(crate) struct Cpu {
    pub(crate) ip: u64,
    pub(crate) general: [u64; 16],
    pub(crate) gs_base: u64,
}

impl Cpu {
    pub(crate) fn random(rng: &mut Rng) -> Self {
        Self {
            ip: rng.u64(..),
            general: std::array::from_fn(|_| rng.u64(..)),
            gs_base: rng.u64(..),
        }
    }
}

/// Runs the module's decoder. What lies beyond `bytes` is garbage, which must not matter.
pub(crate) fn decode(bytes: &[u8], cpu: &Cpu) -> Option<Access> {
    let length = bytes.len().min(Code::SIZE);
    let mut window = cpu.ip.to_le_bytes().repeat(2);
    window[..length].copy_from_slice(&bytes[..length]);
    decode::decode(
        &Code::new(u128::from_le_bytes(window.try_into().unwrap()), length),
        cpu,
    )
}

impl Registers for Cpu {
    fn instruction_pointer(&self) -> u64 {
        self.ip
    }

    fn general(&self, number: u8) -> u64 {
        self.general[usize::from(number)]
    }

    fn percpu_offset(&self) -> u64 {
        self.gs_base
    }
}
