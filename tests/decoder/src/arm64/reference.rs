// SPDX-License-Identifier: GPL-2.0

//! What a line of assembly accesses, by its text alone, narrowed to one access as the manual says.

use super::{
    assembly::{list, Assembly},
    cpu::Cpu,
};
use crate::{
    abstractions::code::access::{
        Access,
        Direction::{self, Read, ReadWrite, Write},
    },
    tally::Truth,
};

const ATOMIC_OPERATIONS: [&str; 8] = ["add", "clr", "eor", "set", "smax", "smin", "umax", "umin"];

pub(crate) fn judge(assembly: &Assembly, cpu: &Cpu) -> Truth {
    let is = |address, direction| {
        Truth::Is(Access {
            address,
            direction,
            width: width(assembly),
        })
    };
    match (assembly.mnemonic, &assembly.operands[..]) {
        // SVE's adr has brackets, but only computes addresses.
        _ if assembly.starts_with_any(&["prf", "rprf", "adr"]) => Truth::Nothing,
        ("dc", ["zva" | "gva" | "gzva", register]) => is(value(register, cpu), Write),
        ("dc" | "ic", [operation, register]) if operation.contains("va") => {
            is(value(register, cpu), Read)
        }
        ("ldr" | "ldrsw", [_, label]) if assembly.memory.is_empty() => {
            is(cpu.pc.wrapping_add(value(label, cpu)), Read)
        }
        // The guarded control stack has a pointer of its own.
        _ if assembly.starts_with_any(&["gcspush", "gcspop", "gcsss"]) => Truth::Unknowable,
        _ if assembly.memory.is_empty() => Truth::Nothing,

        ("ldraa" | "ldrab", _) => Truth::Unknowable,
        _ if assembly.starts_with_any(&["cpy", "set"]) => copy_or_fill(assembly, cpu),
        _ if is_scalable(assembly) || is_unpredictable(assembly) => Truth::Unknowable,
        ("ldg", _) => is(address(assembly, cpu) / 16 * 16, Read),
        _ => is(address(assembly, cpu), direction(assembly)),
    }
}

fn direction(assembly: &Assembly) -> Direction {
    let (verb, rest) = assembly.mnemonic.split_at(2);
    match verb {
        _ if assembly.starts_with_any(&["cas", "swp", "rcw"]) => ReadWrite,
        _ if ATOMIC_OPERATIONS.iter().any(|name| rest.starts_with(name)) => ReadWrite,
        "ld" => Read,
        "st" => Write,
        _ if assembly.starts_with_any(&["gcsst"]) => Write,
        _ => panic!("the direction of {assembly:?} is not known"),
    }
}

/// The manual gives none for vectors of lanes, tags and cache lines.
fn width(assembly: &Assembly) -> u16 {
    let mnemonic = assembly.mnemonic;
    let is_tag =
        assembly.starts_with_any(&["ldg", "stg", "stzg", "st2g", "stz2g"]) && mnemonic != "stgp";
    if is_tag || matches!(mnemonic, "dc" | "ic") || assembly.operands[0].starts_with('{') {
        return 0;
    }
    let one = match assembly.operands[assembly.operands.len() - 1].as_bytes()[0] {
        _ if mnemonic.ends_with("sw") => 4,
        _ if mnemonic.ends_with('b') => 1,
        _ if mnemonic.ends_with('h') => 2,
        b'#' => size_of_register(assembly.operands[0].as_bytes()[0]),
        letter => size_of_register(letter),
    };
    let is_pair =
        assembly.starts_with_any(&["casp"]) || (mnemonic.ends_with('p') && mnemonic != "swp");
    one * if is_pair || mnemonic == "ldpsw" { 2 } else { 1 }
}

fn size_of_register(letter: u8) -> u16 {
    match letter {
        b'b' => 1,
        b'h' => 2,
        b'w' | b's' => 4,
        b'q' => 16,
        _ => 8,
    }
}

/// That of a general register or of the stack pointer. The zero register has none.
pub(crate) fn number(operand: &str) -> Option<u8> {
    match operand {
        "sp" => Some(31),
        _ => operand.strip_prefix(['x', 'w'])?.parse().ok(),
    }
}

/// A post-index is outside the brackets, and so takes no part.
fn address(assembly: &Assembly, cpu: &Cpu) -> u64 {
    let (base, offset) = match assembly.memory[..] {
        [base] => (base, 0),
        [base, offset] => (base, value(offset, cpu)),
        [base, index, extension] => {
            let (extend, shift) = extension.split_once(' ').unwrap_or((extension, "#0"));
            let index = match extend {
                "sxtw" => value(index, cpu) as i32 as u64,
                "uxtw" | "sxtx" | "lsl" => value(index, cpu),
                _ => panic!("the extension in {assembly:?} is not known"),
            };
            (base, index << value(shift, cpu))
        }
        _ => panic!("the addressing of {assembly:?} is not known"),
    };
    value(base, cpu).wrapping_add(offset)
}

pub(crate) fn value(operand: &str, cpu: &Cpu) -> u64 {
    let number = |digits: &str| digits.parse::<i64>().expect(operand);
    match operand.split_at(1) {
        ("s", "p") => cpu.sp,
        ("x" | "w", "zr") => 0,
        ("x", digits) => cpu.x[number(digits) as usize],
        ("w", digits) => cpu.x[number(digits) as usize] & 0xffff_ffff,
        ("#", digits) => number(digits) as u64,
        _ => panic!("the operand {operand} is not known"),
    }
}

/// SVE and SME depend on the length of a vector, or on a predicate.
fn is_scalable(assembly: &Assembly) -> bool {
    let first = assembly.operands[0].trim_start_matches(['{', ' ']);
    first.starts_with(['z', 'p'])
}

/// The architecture lets a CPU do one of several things if a register has two of these roles.
fn is_unpredictable(assembly: &Assembly) -> bool {
    let same = |a: &str, b: &str| a.replace('w', "x") == b.replace('w', "x");
    let (operands, base) = (&assembly.operands, assembly.memory[0]);
    let first_is_repeated = operands[1..].iter().any(|other| same(other, operands[0]));

    if assembly.starts_with_any(&["stxr", "stlxr", "stxp", "stlxp"]) {
        return first_is_repeated || same(operands[0], base);
    }
    let loads_a_pair = assembly.starts_with_any(&["ldp", "ldnp", "ldxp", "ldaxp"]);
    let stores_tags = assembly.starts_with_any(&["stg", "stzg", "st2g", "stz2g"]);
    let moves_the_base = !assembly.after.is_empty();
    (loads_a_pair && first_is_repeated)
        || (moves_the_base && !stores_tags && operands.iter().any(|data| same(data, base)))
}

/// `cpyp [to]!, [from]!, count!` or `setp [to]!, count!, byte`, or a later stage of either.
fn copy_or_fill(assembly: &Assembly, cpu: &Cpu) -> Truth {
    let rest = list(assembly.after);
    let (to, from, count) = match assembly.starts_with_any(&["cpy"]) {
        true => (assembly.memory[0], Some(rest[0]), rest[1]),
        false => (assembly.memory[0], None, rest[0]),
    };
    if count == "xzr" {
        return Truth::Unknowable;
    }
    let count = value(count, cpu) as i64;
    let is_prologue = assembly.starts_with_any(&["cpyp", "cpyfp", "setp", "setgp"]);
    if count == 0 {
        return Truth::Nothing;
    }
    if count > 0 && assembly.starts_with_any(&["cpym", "cpye"]) {
        return Truth::Unknowable;
    }

    // As the kernel's arm64_mops_reset_regs() finds the start of what remains.
    let back = if is_prologue { 0 } else { count.min(0) };
    let start = |pointer| value(pointer, cpu).wrapping_add_signed(back);
    let is_user = |pointer| (start(pointer) >> 55) % 2 == 0;
    let (address, direction) = match from {
        Some(from) if !is_user(from) || is_user(to) => (start(from), Read),
        _ => (start(to), Write),
    };
    Truth::Is(Access {
        address,
        direction,
        width: 0,
    })
}
