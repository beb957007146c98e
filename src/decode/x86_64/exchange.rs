// SPDX-License-Identifier: GPL-2.0

//! Tells the first round of a `cmpxchg` loop from a retry, which leads to the same place.
//!
//! Much of such a loop's time goes to the load before it, so that place has to be credited.

use super::{
    flag::{CARRY, HALF_CARRY, PARITY, SIGN, ZERO},
    instruction::Instruction,
    prefixes::Prefixes,
    NOT_MEMORY, RAX,
};
use crate::abstractions::code::access::{Code, Registers};

/// The loop `lea step(%rax),%new; cmpxchg %new; jne`.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub(crate) struct Retry {
    new: u8,
    step: i8,
    is_wide: bool,
}

impl Retry {
    pub(super) fn of(setup: &Code, exchange: &Code, branch: &Code) -> Option<Self> {
        let (new, is_wide) = new_value_of(exchange)?;
        let step = step_to(new, is_wide, setup)?;
        matches!(branch.at(0), [0x75, _] | [0x0f, 0x85]).then_some(Self { new, step, is_wide })
    }

    /// After a failure `%new` shows what was expected, and `%rax` what was found. The flags must be
    /// those of their comparison.
    #[inline(always)]
    pub(super) fn may_have_failed(self, cpu: &impl Registers) -> bool {
        // With the operands at the top of a word, one subtraction serves both sizes.
        let unused = if self.is_wide { 0 } else { 32 };
        let expected = cpu
            .general(self.new)
            .wrapping_sub(self.step as u64)
            .wrapping_shl(unused);
        let found = cpu.general(RAX).wrapping_shl(unused);
        let (difference, borrows) = expected.overflowing_sub(found);

        let low_byte = |word: u64| word.wrapping_shr(unused) & 0xff;
        let flag = |flag, is_set| if is_set { flag } else { 0 };
        let flags = flag(CARRY, borrows)
            | flag(PARITY, low_byte(difference).count_ones() & 1 == 0)
            | (low_byte(expected ^ found ^ difference) & HALF_CARRY)
            | flag(SIGN, (difference as i64).is_negative());
        difference != 0 && cpu.flags() & (CARRY | PARITY | HALF_CARRY | ZERO | SIGN) == flags
    }
}

/// The register that a `cmpxchg` of 32 or 64 bits would store, and whether it is of 64.
fn new_value_of(code: &Code) -> Option<(u8, bool)> {
    let (mut instruction, first) = Instruction::open(code)?;
    let (second, modrm, prefixes) = (instruction.byte(), instruction.byte(), instruction.prefixes);
    let new = prefixes.register(modrm >> 3, Prefixes::REX_R);
    let is_one = [first, second] == [0x0f, 0xb1] && modrm < NOT_MEMORY;
    (is_one && new != RAX && !prefixes.has(Prefixes::OPERAND_SIZE))
        .then_some((new, prefixes.has(Prefixes::REX_W)))
}

/// What a `lea` adds to `%rax` to make `new`, if that fits a byte.
fn step_to(new: u8, is_wide: bool, code: &Code) -> Option<i8> {
    let (mut instruction, opcode) = Instruction::open(code)?;
    let (modrm, step, prefixes) = (instruction.byte(), instruction.byte(), instruction.prefixes);
    let other_forms = Prefixes::OPERAND_SIZE | Prefixes::ADDRESS_SIZE | Prefixes::REX_B;
    let is_one = (opcode, modrm & 0xc7) == (0x8d, 0x40) && !prefixes.has(other_forms);
    let fits = prefixes.register(modrm >> 3, Prefixes::REX_R) == new
        && prefixes.has(Prefixes::REX_W) == is_wide;
    (is_one && fits).then_some(step as i8)
}
