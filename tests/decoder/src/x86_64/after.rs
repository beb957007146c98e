// SPDX-License-Identifier: GPL-2.0

//! Gives the decoder the registers that iced-x86 says an instruction leaves behind.

use super::{
    cpu::window,
    decode::Native,
    reference::{self, number},
};
use crate::{
    credit::isa::{bit, InstructionSet},
    evaluate::Afterwards,
    stopped::Cpu,
    tally::Truth,
};
use anyhow::{ensure, Context, Result};
use iced_x86::{
    FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};

const ZERO_FLAG: u64 = 1 << 6;
const DIRECTION_FLAG: u64 = 1 << 10;

/// What an instruction does to the general registers, if it left these flags.
pub(crate) struct Changes {
    /// Those that get a value that the registers do not tell, by [`bit`].
    pub(crate) overwritten: u32,
    /// What is added to each of the others.
    pub(crate) steps: [i64; 16],
}

impl Changes {
    /// A repetition counts as its last round.
    pub(crate) fn of(instruction: &Instruction, flags: u64) -> Self {
        use Mnemonic::{Cmpxchg, Cmpxchg16b, Cmpxchg8b, Leave};
        let mut changes = Self {
            overwritten: 0,
            steps: [0; 16],
        };
        if matches!(instruction.mnemonic(), Cmpxchg | Cmpxchg8b | Cmpxchg16b)
            && instruction.op0_kind() == OpKind::Memory
            && flags & ZERO_FLAG != 0
        {
            return changes;
        }
        let size = instruction.memory_size().size() as i64;
        let is_string = instruction.is_string_instruction();
        let pops_itself = instruction.mnemonic() == Mnemonic::Pop
            && instruction.op0_register().full_register() == Register::RSP;

        let mut factory = InstructionInfoFactory::new();
        for used in factory.info(instruction).used_registers() {
            let is_read_only = matches!(used.access(), OpAccess::Read | OpAccess::CondRead);
            if is_read_only || !used.register().is_gpr() {
                continue;
            }
            let register = used.register().full_register();
            changes.steps[number(register)] = match register {
                Register::RSI | Register::RDI if is_string && flags & DIRECTION_FLAG != 0 => -size,
                Register::RSI | Register::RDI if is_string => size,
                Register::RCX if is_string => -1,
                Register::RSP
                    if instruction.is_stack_instruction()
                        && !pops_itself
                        && instruction.mnemonic() != Leave =>
                {
                    instruction.stack_pointer_increment().into()
                }
                _ => {
                    changes.overwritten |= bit(number(register) as u8);
                    0
                }
            };
        }
        changes
    }
}

fn run(instruction: &Instruction, before: &Cpu) -> (Cpu, u32) {
    let changes = Changes::of(instruction, before.flags);
    let mut after = Cpu {
        ip: instruction.next_ip(),
        ..before.clone()
    };
    for (number, value) in after.general.iter_mut().enumerate() {
        *value = match changes.overwritten & bit(number as u8) {
            0 => value.wrapping_add_signed(changes.steps[number]),
            _ => !value.rotate_left(17),
        };
    }
    if instruction.mnemonic() == Mnemonic::Leave {
        after.general[number(Register::RSP)] =
            before.general[number(Register::RBP)].wrapping_add(8);
    }
    (after, changes.overwritten)
}

/// From the registers afterwards, the decoder must find the same access or know that it cannot.
pub(crate) fn check(bytes: &[u8], instruction: &Instruction, before: &Cpu) -> Result<()> {
    let (after, overwritten) = run(instruction, before);
    let code = window(bytes, before.ip);
    let Some(decoded) = Native::decode(&code, before.ip).filter(|decoded| decoded.goes_on) else {
        return Ok(());
    };
    ensure!(
        instruction.flow_control() == FlowControl::Next,
        "it does not go on"
    );
    ensure!(
        usize::from(decoded.length) == instruction.len(),
        "{decoded:x?} has the wrong length"
    );

    let found = Afterwards::of::<Native, _>(&code, &decoded, [before, &after]);
    let mut found = found.context("it has no element")?;
    let (truth, is_string) = (
        reference::judge(instruction, before),
        instruction.is_string_instruction(),
    );
    match truth {
        // Its count was 0.
        Truth::Nothing if is_string && (found.is_lost || found.is_recovered) => return Ok(()),
        Truth::Is(access) if found.is_lost => {
            found.access.address = access.address;
            // Which side of a copy counts depends on the addresses.
            if is_string {
                found.access.direction = access.direction;
            }
        }
        _ => {}
    }
    ensure!(
        truth.allows(found.access),
        "afterwards {found:x?}, but {truth:x?}"
    );
    ensure!(
        !found.is_recovered || overwritten & !decoded.changed() == 0,
        "it overwrites more than {decoded:x?}"
    );
    Ok(())
}
