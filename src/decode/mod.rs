// SPDX-License-Identifier: GPL-2.0

//! Says how long an instruction is, where it leads and what it accesses.

#[cfg(CONFIG_ARM64)]
mod arm64;
#[cfg(CONFIG_X86_64)]
mod x86_64;

#[cfg(CONFIG_ARM64)]
pub(crate) use arm64::Native;
#[cfg(CONFIG_X86_64)]
pub(crate) use x86_64::Native;
