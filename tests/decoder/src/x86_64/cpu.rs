// SPDX-License-Identifier: GPL-2.0

//! Runs the module's decoder on whatever bytes and registers a test gives it.

use super::decode::Native;
use crate::{
    abstractions::code::access::{Access, Code},
    evaluate::next_access,
    stopped::Cpu,
};
use fastrand::Rng;

/// Carry, parity, zero, sign, direction and overflow.
const FREE_FLAGS: u64 = 0xcc5;

impl Cpu {
    pub(crate) fn random(rng: &mut Rng) -> Self {
        Self {
            ip: rng.u64(..),
            general: std::array::from_fn(|_| rng.u64(..)),
            flags: rng.u64(..) & FREE_FLAGS,
            gs_base: rng.u64(..),
        }
    }
}

/// What lies beyond `bytes` is garbage, which must not matter.
pub(crate) fn window(bytes: &[u8], garbage: u64) -> Code {
    let length = bytes.len().min(Code::SIZE);
    let mut window = garbage.to_le_bytes().repeat(2);
    window[..length].copy_from_slice(&bytes[..length]);
    Code::new(u128::from_le_bytes(window.try_into().unwrap()), length)
}

/// The access that the instruction is about to make.
pub(crate) fn decode(bytes: &[u8], cpu: &Cpu) -> Option<Access> {
    next_access::<Native>(&window(bytes, cpu.ip), cpu)
}
