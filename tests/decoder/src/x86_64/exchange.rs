// SPDX-License-Identifier: GPL-2.0

//! The flags that the host's own CPU leaves after a `cmpxchg`.

use std::arch::asm;

/// Carry, parity, half carry, zero and sign.
pub(crate) const ARITHMETIC_FLAGS: u64 = 0xd5;

#[expect(unsafe_code)]
pub(crate) fn flags_of_exchange(expected: u64, mut found: u64, is_wide: bool) -> u64 {
    let flags;
    macro_rules! run {
        ($exchange:literal) => {
            // SAFETY: It writes only `found`, the named registers and the flags.
            unsafe {
                asm!($exchange, "pushfq", "pop {flags}", found = in(reg) &raw mut found,
                    flags = lateout(reg) flags, inout("rax") expected => _)
            }
        };
    }
    match is_wide {
        true => run!("cmpxchg [{found}], rdx"),
        false => run!("cmpxchg [{found}], edx"),
    }
    flags
}
