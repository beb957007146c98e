// SPDX-License-Identifier: GPL-2.0

//! Gives the decoder the registers that iced-x86 says an instruction leaves behind.

use super::{
    cpu::window,
    decode::Native,
    reference::{self, number},
};
use crate::{
    abstractions::access::Access,
    credit::isa::{bit, Doubt, InstructionSet},
    stopped::Cpu,
    tally::Truth,
};
use anyhow::{ensure, Result};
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
    let Some(finished) = Native::finished(&window(bytes, before.ip), before.ip, &after) else {
        return Ok(());
    };
    ensure!(
        instruction.flow_control() == FlowControl::Next,
        "it does not go on"
    );
    ensure!(
        finished.length == instruction.len() as u64,
        "{finished:x?} has the wrong length"
    );

    let truth = reference::judge(instruction, before);
    let address = match (finished.doubt, truth) {
        (Doubt::Gone, Truth::Is(access)) => access.address,
        (Doubt::Count { .. } | Doubt::Gone, Truth::Nothing)
            if instruction.is_string_instruction() =>
        {
            return Ok(())
        }
        (Doubt::Overwritten { register, factor }, _) => {
            let [old, new] = [before, &after].map(|cpu| cpu.general[usize::from(register)]);
            let correction = old.wrapping_sub(new).wrapping_mul(factor.into());
            finished.access.address.wrapping_add(correction)
        }
        _ => finished.access.address,
    };
    let mut access = Access {
        address,
        ..finished.access
    };
    // Which side of a copy counts depends on the addresses.
    if let (Doubt::Gone, Truth::Is(true_access), true) =
        (finished.doubt, truth, instruction.is_string_instruction())
    {
        access.direction = true_access.direction;
    }
    ensure!(
        truth.allows(access),
        "afterwards {finished:x?}, but {truth:x?}"
    );
    if matches!(
        finished.doubt,
        Doubt::Overwritten { .. } | Doubt::Count { .. }
    ) {
        ensure!(
            overwritten & !finished.overwritten == 0,
            "it overwrites more than {finished:x?}"
        );
    }
    Ok(())
}
