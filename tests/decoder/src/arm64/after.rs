// SPDX-License-Identifier: GPL-2.0

//! Gives the decoder the registers that an instruction's text says it leaves behind.

use super::{
    assembly::{list, Assembly},
    cpu::Cpu,
    decode::Native,
    reference::{self, number, value},
};
use crate::{
    abstractions::code::access::{Access, Direction, Registers},
    credit::isa::{bit, InstructionSet},
    evaluate::Afterwards,
    tally::Truth,
};
use anyhow::{ensure, Context, Result};

/// The registers that an access in this direction loads, or sets to its status.
fn overwritten(assembly: &Assembly, direction: Direction) -> Vec<u8> {
    let operands = &assembly.operands[..];
    let operands = match direction {
        _ if matches!(assembly.mnemonic, "dc" | "ic") => &[],
        _ if assembly.starts_with_any(&["stxr", "stlxr", "stxp", "stlxp"]) => &operands[..1],
        _ if assembly.starts_with_any(&["st"]) => &[],
        _ if assembly.starts_with_any(&["cas"]) => &operands[..operands.len() / 2],
        Direction::ReadWrite => &operands[1..],
        _ => operands,
    };
    operands
        .iter()
        .filter_map(|operand| number(operand))
        .collect()
}

/// The base, and what is added to it.
fn writeback(assembly: &Assembly, cpu: &Cpu) -> Option<(u8, u64)> {
    let step = match (assembly.after, &assembly.memory[..]) {
        ("", _) => return None,
        ("!", [_, offset]) => value(offset, cpu),
        ("!", _) => 0,
        (post_index, _) => value(list(post_index)[0], cpu),
    };
    Some((number(assembly.memory[0])?, step))
}

/// The access of the instruction before `after`. If its address is gone, `stand_in` takes its place.
pub(crate) fn judge(assembly: &Assembly, after: &Cpu, stand_in: u64) -> Truth {
    let Truth::Is(access) = reference::judge(assembly, after) else {
        return reference::judge(assembly, after);
    };
    if assembly.starts_with_any(&["cpy", "set"]) {
        return Truth::Unknowable;
    }
    let with_overwritten = |unknown| {
        let mut before = Cpu {
            pc: after.pc - 4,
            ..after.clone()
        };
        if let Some((base, step)) = writeback(assembly, after) {
            *before.slot(base) = after.general(base).wrapping_sub(step);
        }
        for register in overwritten(assembly, access.direction) {
            *before.slot(register) = unknown;
        }
        reference::judge(assembly, &before)
    };
    match with_overwritten(0) {
        truth if truth == with_overwritten(0x1000) => truth,
        _ => Truth::Is(Access {
            address: stand_in,
            ..access
        }),
    }
}

/// From the registers afterwards, the decoder must find the same access or know that it cannot.
pub(crate) fn check(word: u32, assembly: &Assembly, before: &Cpu) -> Result<()> {
    let truth = reference::judge(assembly, before);
    let (mut after, mut changed) = (before.clone(), 0);
    if let (Truth::Is(access), false) = (truth, assembly.starts_with_any(&["cpy", "set"])) {
        if let Some((base, step)) = writeback(assembly, before) {
            *after.slot(base) = before.general(base).wrapping_add(step);
        }
        for register in overwritten(assembly, access.direction) {
            *after.slot(register) = !before.general(register).rotate_left(17);
            changed |= bit(register);
        }
    }
    after.pc = before.pc.wrapping_add(4);
    let code = before.window(word);
    let Some(decoded) = Native::decode(&code, before.pc) else {
        return Ok(());
    };
    let found = Afterwards::of::<Native, _>(&code, &decoded, [before, &after]);
    let mut found = found.context("it has no element")?;
    if let (true, Truth::Is(access)) = (found.is_lost, truth) {
        found.access.address = access.address;
    }
    ensure!(
        truth.allows(found.access),
        "afterwards {found:x?}, but {truth:x?}"
    );
    ensure!(
        !found.is_recovered || changed & !decoded.changed() == 0,
        "it overwrites more than {decoded:x?}"
    );
    Ok(())
}
