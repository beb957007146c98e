// SPDX-License-Identifier: GPL-2.0

//! The instructions of x86-64.

use super::{
    architecture::{Architecture, Convention, Transfer},
    step::{Effect, Flow, Register, Step, Sum, Target, POINTER_SIZE, SCRATCH},
};
use iced_x86::{
    ConditionCode, Decoder, DecoderOptions, FlowControl, Formatter, GasFormatter, Instruction,
    InstructionInfoFactory, InstructionInfoOptions, Mnemonic, OpAccess, OpKind, Register as Named,
    RflagsBits,
};
use object::elf::{R_X86_64_32S, R_X86_64_64, R_X86_64_PC32, R_X86_64_PLT32};
use std::ops::Range;

/// In the order of their numbers.
pub const REGISTER_NAMES: [&str; 16] = [
    "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13",
    "r14", "r15",
];
const RAX: Register = 0;
const RCX: Register = 1;
const RDX: Register = 2;
const RSP: Register = 4;
const RBP: Register = 5;
const RSI: Register = 6;
const RDI: Register = 7;
const WORD: i64 = POINTER_SIZE as i64;
/// `mov $imm32, %r64`, which is how the kernel's code model takes an address.
const MOVE_IMMEDIATE: u8 = 0xc7;

pub struct X86_64;

impl Architecture for X86_64 {
    fn convention(&self) -> &'static Convention {
        &Convention {
            arguments: &[RDI, RSI, RDX, RCX, 8, 9],
            results: [RAX, RDX],
            stack_pointer: RSP,
        }
    }

    fn steps(&self, code: &[u8], address: u64) -> Vec<Step> {
        let mut factory = InstructionInfoFactory::new();
        let mut steps = Vec::with_capacity(code.len() / 4);
        steps.extend(decode(code, address).map(|one| step(&one, &mut factory)));
        steps
    }

    fn transfer(&self, code: &[u8]) -> Option<Transfer> {
        use OpAccess::*;

        let instruction = decode(code, 0).next()?;
        let operand = instruction
            .op_kinds()
            .position(|kind| kind == OpKind::Memory)?;
        let access = InstructionInfoFactory::new()
            .info(&instruction)
            .op_access(operand as u32);
        let transfer = Transfer {
            reads: matches!(access, Read | CondRead | ReadWrite | ReadCondWrite),
            writes: matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite),
            width: instruction.memory_size().size().try_into().unwrap_or(0),
        };
        (transfer.reads || transfer.writes).then_some(transfer)
    }

    fn assembly(&self, code: &[u8], address: u64) -> Vec<(u64, String)> {
        let mut formatter = GasFormatter::new();
        let options = formatter.options_mut();
        options.set_uppercase_hex(false);
        options.set_branch_leading_zeros(false);
        options.set_first_operand_char_index(7);
        let spell = |instruction: Instruction| {
            let mut text = String::new();
            formatter.format(&instruction, &mut text);
            (instruction.ip(), text)
        };
        decode(code, address).map(spell).collect()
    }

    fn addresses_taken(&self, code: &[u8], address: u64, data: &Range<u64>) -> Vec<(u64, u64)> {
        let taken = |at: usize| match *code.get(at.checked_sub(1)?..)?.first_chunk()? {
            [0x48 | 0x49, _, 0xc0..=0xc7, a, b, c, d] => {
                let target = i32::from_le_bytes([a, b, c, d]) as u64;
                (data.contains(&target)).then(|| (target, address + at as u64))
            }
            _ => None,
        };
        let places = memchr::memchr_iter(MOVE_IMMEDIATE, code);
        places.filter_map(taken).collect()
    }

    fn relocate(&self, kind: u32, bytes: &mut [u8], place: u64, target: u64) -> Option<()> {
        match kind {
            R_X86_64_64 => *bytes.first_chunk_mut()? = target.to_le_bytes(),
            R_X86_64_32S => *bytes.first_chunk_mut()? = (target as u32).to_le_bytes(),
            R_X86_64_PC32 | R_X86_64_PLT32 => {
                *bytes.first_chunk_mut()? = (target.wrapping_sub(place) as u32).to_le_bytes();
            }
            _ => return None,
        }
        Some(())
    }
}

fn decode(code: &[u8], address: u64) -> impl Iterator<Item = Instruction> + '_ {
    Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter()
}

fn number(register: Named) -> Option<Register> {
    (register.is_gpr()).then(|| register.full_register().number() as Register)
}

fn memory(instruction: &Instruction) -> Sum {
    let scale = instruction.memory_index_scale() as i32;
    // The displacement from the instruction pointer is an address already.
    Sum {
        base: number(instruction.memory_base()),
        index: number(instruction.memory_index()).map(|index| (index, scale)),
        constant: instruction.memory_displacement64() as i64,
    }
}

fn step(instruction: &Instruction, factory: &mut InstructionInfoFactory) -> Step {
    let mut step = Step {
        address: instruction.ip(),
        is_bulk: instruction.is_string_instruction(),
        ..Step::default()
    };
    let mnemonic = instruction.mnemonic();
    if matches!(mnemonic, Mnemonic::Nop | Mnemonic::Ud1) {
        return step;
    }
    for kind in instruction.op_kinds() {
        match kind {
            OpKind::Memory if mnemonic != Mnemonic::Lea => step.access = Some(memory(instruction)),
            OpKind::MemorySegRSI => step.access = Some(Sum::of(RSI)),
            OpKind::MemoryESRDI => step.destination = Some(Sum::of(RDI)),
            _ => {}
        }
    }
    step.access = step.access.or_else(|| step.destination.take());
    if step.access.is_some() {
        step.width = instruction.memory_size().size().try_into().unwrap_or(0);
    }
    if add_flow(instruction, &mut step).is_none() && add_move(instruction, &mut step).is_none() {
        step.effects.clear();
        add_clobbers(instruction, factory, &mut step);
    }
    step.needs_equal = match instruction.condition_code() {
        ConditionCode::e => Some(true),
        ConditionCode::ne => Some(false),
        _ => None,
    };
    if instruction.rflags_modified() & RflagsBits::ZF != 0 {
        step.effects
            .push(Effect::Compare(compared_with_zero(instruction)));
    }
    if instruction.is_stack_instruction() {
        step.access.get_or_insert(Sum::of(RSP));
    }
    step
}

fn compared_with_zero(instruction: &Instruction) -> Option<Register> {
    let register = instruction.op0_register();
    let is_with_zero = match instruction.mnemonic() {
        Mnemonic::Test => instruction.op1_register() == register,
        Mnemonic::Cmp => instruction.try_immediate(1).is_ok_and(|number| number == 0),
        _ => false,
    };
    number(register).filter(|_| is_with_zero && register.is_gpr64())
}

fn add_flow(instruction: &Instruction, step: &mut Step) -> Option<()> {
    let direct = instruction.near_branch_target();
    let mut indirect = || {
        let loaded = step.access.map(|address| Effect::Load(SCRATCH, address));
        step.effects.extend(loaded);
        Target::Register(number(instruction.op0_register()).unwrap_or(SCRATCH))
    };
    step.flow = match instruction.flow_control() {
        FlowControl::Call if direct != 0 => Flow::Call(Target::Address(direct)),
        FlowControl::IndirectCall => Flow::Call(indirect()),
        FlowControl::UnconditionalBranch => Flow::Jump(Target::Address(direct)),
        FlowControl::IndirectBranch if instruction.memory_index() != Named::None => Flow::Switch,
        FlowControl::IndirectBranch => Flow::Jump(indirect()),
        FlowControl::ConditionalBranch => Flow::Branch(direct),
        FlowControl::Return => Flow::Return,
        FlowControl::Exception => Flow::Trap,
        FlowControl::Interrupt => Flow::Stop,
        _ => return None,
    };
    Some(())
}

/// Gives the value of an operand. One in memory is loaded first.
fn source(instruction: &Instruction, operand: u32, step: &mut Step) -> Option<Sum> {
    match instruction.op_kind(operand) {
        OpKind::Register => {
            let register = instruction.op_register(operand);
            number(register)
                .filter(|_| register.size() >= 4)
                .map(Sum::of)
        }
        OpKind::Memory if step.width == POINTER_SIZE => {
            step.effects.push(Effect::Load(SCRATCH, step.access?));
            Some(Sum::of(SCRATCH))
        }
        OpKind::Memory => None,
        OpKind::Immediate8to32 | OpKind::Immediate32 => Some(Sum::constant(
            (instruction.immediate(operand) as i32).into(),
        )),
        _ => Some(Sum::constant(
            instruction.try_immediate(operand).ok()? as i64
        )),
    }
}

/// For the instructions that carry a pointer or an index along.
fn add_move(instruction: &Instruction, step: &mut Step) -> Option<()> {
    let top = Sum::of(RSP);
    match instruction.mnemonic() {
        Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Endbr64 => {}
        Mnemonic::Push => {
            let value = source(instruction, 0, step);
            let below = top.plus(-WORD);
            (step.effects).extend([Effect::Store(below, value), Effect::Set(RSP, below)]);
        }
        Mnemonic::Pop => {
            let to = number(instruction.op0_register())?;
            (step.effects).extend([Effect::Load(to, top), Effect::Set(RSP, top.plus(WORD))]);
        }
        Mnemonic::Leave => {
            let frame = Sum::of(RBP);
            (step.effects).extend([Effect::Set(RSP, frame.plus(WORD)), Effect::Load(RBP, frame)]);
        }
        Mnemonic::Mov if instruction.op0_kind() == OpKind::Memory => {
            let value = source(instruction, 1, step).filter(|_| step.width == POINTER_SIZE);
            step.effects.push(Effect::Store(step.access?, value));
        }
        Mnemonic::Cdqe => step.effects.push(Effect::Narrow(RAX)),
        _ => {
            let register = instruction.op0_register();
            let is_whole = instruction.op0_kind() == OpKind::Register && register.size() >= 4;
            let to = number(register).filter(|_| is_whole)?;
            let effect = arithmetic(instruction, to, step)?;
            step.effects.push(effect);
            if register.size() == 4 || instruction.mnemonic() == Mnemonic::Movsxd {
                step.effects.push(Effect::Narrow(to));
            }
        }
    }
    Some(())
}

fn arithmetic(instruction: &Instruction, to: Register, step: &mut Step) -> Option<Effect> {
    use Mnemonic::*;

    let (own, mnemonic) = (Sum::of(to), instruction.mnemonic());
    let times =
        |register, factor: i64| Some(Sum::default().indexed(register, factor.try_into().ok()?));
    let sum = match mnemonic {
        Lea => memory(instruction),
        Mov if step.width == POINTER_SIZE => return Some(Effect::Load(to, step.access?)),
        Mov | Movsxd => source(instruction, 1, step)?,
        Inc => own.plus(1),
        Dec => own.plus(-1),
        Xor if instruction.op0_register() == instruction.op1_register() => Sum::constant(0),
        Imul if instruction.op_count() == 3 => {
            let factor = source(instruction, 2, step)?.constant;
            times(source(instruction, 1, step)?.base?, factor)?
        }
        Add | Sub | Shl | And => {
            let other = source(instruction, 1, step)?;
            let sign = if mnemonic == Sub { -1 } else { 1 };
            match (mnemonic, other.base) {
                (Add | Sub, Some(register)) => own.indexed(register, sign),
                (Add | Sub, None) => own.plus(other.constant.wrapping_mul(sign.into())),
                (Shl, None) => times(to, 1 << (other.constant & 63))?,
                (And, None) => return Some(Effect::Mask(to, to, other.constant)),
                _ => return None,
            }
        }
        Cmova | Cmovae | Cmovb | Cmovbe | Cmove | Cmovg | Cmovge | Cmovl | Cmovle | Cmovne
        | Cmovns | Cmovs => return Some(Effect::Either(to, source(instruction, 1, step)?, own)),
        _ => return None,
    };
    Some(Effect::Set(to, sum))
}

fn add_clobbers(instruction: &Instruction, factory: &mut InstructionInfoFactory, step: &mut Step) {
    let writes = |access| {
        use OpAccess::*;
        matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
    };
    let info = factory.info_options(instruction, InstructionInfoOptions::NO_MEMORY_USAGE);
    if instruction.op0_kind() == OpKind::Memory && writes(info.op0_access()) {
        let stored = step.access.map(|address| Effect::Store(address, None));
        step.effects.extend(stored);
    }
    let written = info
        .used_registers()
        .iter()
        .filter(|one| writes(one.access()));
    for register in written.filter_map(|one| number(one.register())) {
        step.effects
            .push(match instruction.stack_pointer_increment() {
                pushed if register == RSP && pushed != 0 => {
                    Effect::Set(RSP, Sum::of(RSP).plus(pushed.into()))
                }
                _ => Effect::Clobber(register),
            });
    }
}
