// SPDX-License-Identifier: GPL-2.0

//! What iced-x86 says that an instruction accesses, narrowed to one access as the manual says.

use crate::{
    abstractions::code::access::{Access, Direction},
    stopped::Cpu,
    tally::Truth,
};
use iced_x86::{
    Decoder, DecoderOptions, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
    Register, UsedMemory,
};

pub(crate) fn parse(code: &[u8], ip: u64) -> Instruction {
    Decoder::with_ip(64, code, ip, DecoderOptions::NONE).decode()
}

/// The register with the offset of a bit in memory, which iced-x86 leaves out of the address.
pub(crate) fn bit_offset_register(instruction: &Instruction) -> Option<Register> {
    use Mnemonic::{Bt, Btc, Btr, Bts};
    let applies = matches!(instruction.mnemonic(), Bt | Btc | Btr | Bts)
        && instruction.op0_kind() == OpKind::Memory
        && instruction.op1_kind() == OpKind::Register;
    applies.then(|| instruction.op1_register())
}

pub(crate) fn number(register: Register) -> usize {
    register.full_register().number()
}

pub(crate) fn judge(instruction: &Instruction, cpu: &Cpu) -> Truth {
    let mut factory = InstructionInfoFactory::new();
    let info = factory.info(instruction);
    let used = info.used_memory();
    if used.is_empty() || repeats_no_times(instruction, cpu) {
        return Truth::Nothing;
    }
    let accesses = used.iter().map(|memory| evaluate(memory, cpu));
    let Some(accesses) = accesses.collect::<Option<Vec<_>>>() else {
        return Truth::Unknowable;
    };

    let explicit = (0..instruction.op_count()).find(|&n| instruction.op_kind(n) == OpKind::Memory);
    let mut chosen = if let Some(operand) = explicit {
        let is_it = |memory: &UsedMemory| memory.access() == info.op_access(operand);
        accesses[used.iter().position(is_it).unwrap_or(0)]
    } else if let (true, &[first, second]) = (instruction.is_string_instruction(), &accesses[..]) {
        let is_kernel = |access: Access| access.address >> 63 == 1;
        let (source, destination) = match used[0].base().full_register() {
            Register::RSI => (first, second),
            _ => (second, first),
        };
        match (is_kernel(source), is_kernel(destination)) {
            (false, true) => destination,
            _ => source,
        }
    } else {
        accesses[0]
    };
    // iced-x86 gives a repetition no size, and the manual gives it that of one element.
    if instruction.is_string_instruction() {
        chosen.width = instruction.memory_size().size() as u16;
    }
    Truth::Is(chosen)
}

/// As `judge`, with the whole of a bit's offset.
pub(crate) fn judge_with_bit_offset(instruction: &Instruction, cpu: &Cpu) -> Truth {
    let mut truth = judge(instruction, cpu);
    if let (Truth::Is(access), Some(register)) = (&mut truth, bit_offset_register(instruction)) {
        let size = register.size() as i64;
        let unused_bits = 64 - 8 * size;
        let bit = (cpu.general[number(register)] << unused_bits) as i64 >> unused_bits;
        let distance = bit.div_euclid(8 * size) * size;
        access.address = access.address.wrapping_add_signed(distance);
    }
    truth
}

fn repeats_no_times(instruction: &Instruction, cpu: &Cpu) -> bool {
    use OpKind::{MemoryESEDI, MemorySegESI};
    let is_short = |kind| matches!(kind, MemoryESEDI | MemorySegESI);
    let counter = if instruction.op_kinds().any(is_short) {
        Register::ECX
    } else {
        Register::RCX
    };
    instruction.is_string_instruction()
        && (instruction.has_rep_prefix() || instruction.has_repne_prefix())
        && value(counter, cpu) == Some(0)
}

fn evaluate(memory: &UsedMemory, cpu: &Cpu) -> Option<Access> {
    let direction = match memory.access() {
        OpAccess::Read | OpAccess::CondRead => Direction::Read,
        OpAccess::Write | OpAccess::CondWrite => Direction::Write,
        OpAccess::ReadWrite | OpAccess::ReadCondWrite => Direction::ReadWrite,
        other => unreachable!("memory is used for {other:?}"),
    };
    let address = memory.virtual_address(0, |register, _, _| value(register, cpu))?;
    Some(Access {
        address,
        direction,
        width: memory.memory_size().size() as u16,
    })
}

/// Of a segment register, the base.
pub(crate) fn value(register: Register, cpu: &Cpu) -> Option<u64> {
    match register {
        Register::ES | Register::CS | Register::SS | Register::DS => Some(0),
        Register::GS => Some(cpu.gs_base),
        _ if register.is_gpr() => {
            Some(cpu.general[number(register)] & (u64::MAX >> (64 - 8 * register.size())))
        }
        _ => None,
    }
}
