// SPDX-License-Identifier: GPL-2.0

//! The calls and jumps of a kernel that are not what they seem.

use super::{
    step::{Flow, Register, Step, Target},
    x86_64::REGISTER_NAMES,
};
use crate::symbols::{table::Symbol, Symbols};
use std::ops::Range;

/// These keep every register.
const TRANSPARENT: &[&str] = &["__fentry__", "ftrace_caller", "ftrace_regs_caller"];
/// What follows a call to one of these has nothing to do with it.
const NEVER_RETURN: &[&str] = &[
    "__stack_chk_fail",
    "__fortify_panic",
    "panic",
    "usercopy_abort",
    "do_exit",
];
/// The padding before a function, which a call enters at when call depths are tracked.
const PADDING: &str = "__pfx_";

pub fn callee(symbols: &Symbols, address: u64) -> Option<&Symbol> {
    let symbol = symbols.function_at(address)?;
    match symbol.name.starts_with(PADDING) {
        true => symbols.function_at(symbols.code_of(symbol)?.end),
        false => Some(symbol).filter(|symbol| symbol.address == address),
    }
}

/// Makes each step say what the compiler meant by it.
pub fn see_through(steps: &mut [Step], code: &Range<u64>, symbols: &Symbols) {
    let mut has_begun = false;
    for step in steps {
        let (Flow::Call(Target::Address(to)) | Flow::Jump(Target::Address(to))) = step.flow else {
            has_begun |= !step.effects.is_empty();
            continue;
        };
        if code.contains(&to) {
            continue;
        }
        let name = symbols.function_at(to).map_or("", |symbol| &symbol.name);
        step.flow = match (step.flow, thunked_register(name)) {
            (Flow::Call(_), Some(register)) => Flow::Call(Target::Register(register)),
            (_, Some(register)) => Flow::Jump(Target::Register(register)),
            // A tracer's own trampoline has no symbol.
            (Flow::Call(_), _) if TRANSPARENT.contains(&name) || name.is_empty() && !has_begun => {
                Flow::Next
            }
            (Flow::Call(_), _) if NEVER_RETURN.contains(&name) => Flow::Stop,
            (Flow::Jump(_), _) if name.ends_with("return_thunk") => Flow::Return,
            // `memset()` starts with a jump that is patched out on most CPUs.
            (Flow::Jump(_), _) if !has_begun && name.ends_with("_orig") => Flow::Branch(to),
            (flow, _) => flow,
        };
    }
}

/// As in `__x86_indirect_thunk_rax`, which is also the start of the array of them all.
fn thunked_register(name: &str) -> Option<Register> {
    let (_, register) = name.strip_prefix("__x86_indirect_")?.rsplit_once('_')?;
    let number = REGISTER_NAMES.iter().position(|&one| one == register);
    Some(number.or((register == "array").then_some(0))? as Register)
}
