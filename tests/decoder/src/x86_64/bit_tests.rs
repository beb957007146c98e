// SPDX-License-Identifier: GPL-2.0

//! Runs bit tests on this machine's CPU, to see which word they use. iced-x86 does not say.

use super::cpu::decode;
use crate::{
    abstractions::code::access::{Access, Direction},
    stopped::Cpu,
};
use fastrand::Rng;
use std::{arch::asm, slice};

/// On each side of the operand. A 16-bit offset reaches 4 KiB.
const REACH: usize = 16 << 10;

/// Runs with the operand in `%rdi` and the bit offset in `%r9`. Returns the code and the carry.
type Run = unsafe fn(*mut u8, u64) -> (&'static [u8], bool);

macro_rules! run {
    ($instruction:literal) => {
        |operand, bit| {
            let (start, end, carry): (*const u8, *const u8, u8);
            // SAFETY: The caller keeps the bit inside its buffer. The labels enclose mapped code.
            unsafe {
                asm!(
                    concat!("2: ", $instruction),
                    "3: setc {carry}",
                    "lea 2b(%rip), {start}",
                    "lea 3b(%rip), {end}",
                    in("rdi") operand,
                    in("r9") bit,
                    carry = lateout(reg_byte) carry,
                    start = lateout(reg) start,
                    end = lateout(reg) end,
                    options(att_syntax),
                );
                (slice::from_raw_parts(start, end.addr() - start.addr()), carry != 0)
            }
        }
    };
}

struct Trial {
    memory: Vec<u8>,
    /// Where the operand is in `memory`. It need not be aligned.
    operand: usize,
    bit: u64,
    size: usize,
}

impl Trial {
    /// Offsets near zero, then any in reach, with noise in the bits that the instruction ignores.
    fn all(size: usize) -> impl Iterator<Item = Self> {
        let mut rng = Rng::with_seed(6);
        let reach = (8 * (REACH as i64 - 32)).min(i64::MAX >> (64 - 8 * size));
        let far: Vec<_> = (0..500).map(|_| rng.i64(-reach - 1..=reach)).collect();
        let used = u64::MAX >> (64 - 8 * size);
        (-130..130).chain(far).map(move |bit| Self {
            memory: vec![0; 2 * REACH],
            operand: REACH + rng.usize(..8),
            bit: (bit as u64 & used) | (rng.u64(..) & !used),
            size,
        })
    }

    /// Returns the carry, the place in `memory` of the decoder's word, and its direction.
    fn run(&mut self, run: Run) -> (bool, usize, Direction) {
        let start = self.memory.as_mut_ptr();
        let operand = start.wrapping_add(self.operand);
        // SAFETY: `all` keeps the bit in reach.
        let (code, carry) = unsafe { run(operand, self.bit) };

        let mut cpu = Cpu::default();
        (cpu.general[7], cpu.general[9]) = (operand.addr() as u64, self.bit);
        let Access {
            address, direction, ..
        } = decode(code, &cpu).unwrap();
        let word = address as usize - start.addr();
        assert_eq!(word.abs_diff(self.operand) % self.size, 0);
        (carry, word, direction)
    }
}

#[test]
fn the_bit_that_changes_is_in_the_decoded_word() {
    let instructions: [(usize, u8, Run); 9] = [
        (2, 0x00, run!("btsw %r9w, (%rdi)")),
        (4, 0x00, run!("btsl %r9d, (%rdi)")),
        (8, 0x00, run!("lock btsq %r9, (%rdi)")),
        (2, 0xff, run!("btrw %r9w, (%rdi)")),
        (4, 0xff, run!("lock btrl %r9d, (%rdi)")),
        (8, 0xff, run!("btrq %r9, (%rdi)")),
        (2, 0x00, run!("lock btcw %r9w, (%rdi)")),
        (4, 0x00, run!("btcl %r9d, 8(%rdi)")),
        (8, 0xff, run!("btcq %r9, -8(%rdi)")),
    ];
    for (size, before, run) in instructions {
        for mut trial in Trial::all(size) {
            trial.memory.fill(before);
            let (_, word, direction) = trial.run(run);
            let changed = trial.memory.iter().position(|&byte| byte != before);
            assert!((word..word + size).contains(&changed.unwrap()));
            assert_eq!(direction, Direction::ReadWrite);
        }
    }
}

#[test]
fn the_bit_that_is_tested_is_in_the_decoded_word() {
    let instructions: [(usize, Run); 3] = [
        (2, run!("btw %r9w, (%rdi)")),
        (4, run!("btl %r9d, (%rdi)")),
        (8, run!("btq %r9, (%rdi)")),
    ];
    for (size, run) in instructions {
        for mut trial in Trial::all(size) {
            let (carry, word, direction) = trial.run(run);
            assert_eq!((carry, direction), (false, Direction::Read));
            trial.memory[word..word + size].fill(0xff);
            assert!(trial.run(run).0, "bit {:#x} of size {size}", trial.bit);
        }
    }
}
