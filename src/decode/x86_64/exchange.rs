// SPDX-License-Identifier: GPL-2.0

//! Tells the first round of a `cmpxchg` loop from a retry, which leads to the same place.
//!
//! Much of such a loop's time goes to the load before it, so that place has to be credited.

use super::{instruction::Instruction, prefixes::Prefixes, NOT_MEMORY};
use crate::abstractions::access::{Code, Registers};

const RAX: u8 = 0;
const CARRY: u64 = 1 << 0;
const PARITY: u64 = 1 << 2;
const HALF_CARRY: u64 = 1 << 4;
const ZERO: u64 = 1 << 6;
const SIGN: u64 = 1 << 7;

/// Whether it is a `jne` that these flags take.
#[inline(always)]
pub(super) fn may_retry(code: &Code, flags: u64) -> bool {
    flags & ZERO == 0 && matches!(code.at(0), [0x75, _] | [0x0f, 0x85])
}

/// After `lea step(%rax),%new` and a `cmpxchg %new` that fails, `%new` shows what was expected and
/// `%rax` what was found. The flags must be those of their comparison.
#[inline(always)]
pub(super) fn cannot_have_failed(setup: &Code, exchange: &Code, cpu: &impl Registers) -> bool {
    let Some((new, is_wide)) = new_value_of(exchange) else {
        return false;
    };
    let Some(step) = step_to(new, is_wide, setup) else {
        return false;
    };
    // With the operands at the top of a word, one subtraction serves both sizes.
    let unused = if is_wide { 0 } else { 32 };
    let expected = cpu.general(new).wrapping_sub(step).wrapping_shl(unused);
    let found = cpu.general(RAX).wrapping_shl(unused);
    let (difference, borrows) = expected.overflowing_sub(found);

    let low_byte = |word: u64| word.wrapping_shr(unused) & 0xff;
    let flag = |flag, is_set| if is_set { flag } else { 0 };
    let flags = flag(CARRY, borrows)
        | flag(PARITY, low_byte(difference).count_ones() & 1 == 0)
        | (low_byte(expected ^ found ^ difference) & HALF_CARRY)
        | flag(ZERO, difference == 0)
        | flag(SIGN, (difference as i64).is_negative());
    cpu.flags() & (CARRY | PARITY | HALF_CARRY | ZERO | SIGN) != flags
}

/// The register that a `cmpxchg` of 32 or 64 bits would store, and whether it is of 64.
#[inline(always)]
fn new_value_of(code: &Code) -> Option<(u8, bool)> {
    let (mut instruction, first) = Instruction::open(code)?;
    let (second, modrm, prefixes) = (instruction.byte(), instruction.byte(), instruction.prefixes);
    let new = prefixes.register(modrm >> 3, Prefixes::REX_R);
    let is_one = [first, second] == [0x0f, 0xb1] && modrm < NOT_MEMORY;
    (is_one && new != RAX && !prefixes.has(Prefixes::OPERAND_SIZE))
        .then_some((new, prefixes.has(Prefixes::REX_W)))
}

/// What a `lea` adds to `%rax` to make `new`, if that fits a byte.
#[inline(always)]
fn step_to(new: u8, is_wide: bool, code: &Code) -> Option<u64> {
    let (mut instruction, opcode) = Instruction::open(code)?;
    let (modrm, step, prefixes) = (instruction.byte(), instruction.byte(), instruction.prefixes);
    let other_forms = Prefixes::OPERAND_SIZE | Prefixes::ADDRESS_SIZE | Prefixes::REX_B;
    let is_one = (opcode, modrm & 0xc7) == (0x8d, 0x40) && !prefixes.has(other_forms);
    let fits = prefixes.register(modrm >> 3, Prefixes::REX_R) == new
        && prefixes.has(Prefixes::REX_W) == is_wide;
    (is_one && fits).then_some(i64::from(step as i8) as u64)
}
