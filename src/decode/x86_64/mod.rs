// SPDX-License-Identifier: GPL-2.0

//! Works out which memory an x86-64 instruction accesses, and where it leads.
//!
//! The tables list what is known to access memory, and in which encodings. Anything else has no
//! address, be it `lea`, a gather or an invalid instruction.

mod exchange;
mod execution;
mod flow;
mod form;
mod general;
mod instruction;
mod length;
mod prefixes;
mod string;
mod vector;

use crate::{
    abstractions::code::access::{Access, Code, Registers},
    credit::{
        formula::{Finish, Formula, Part, Term},
        isa::{bit, Assignment, Branch, Decoded, Flow, InstructionSet},
    },
};
use core::ops::Range;
use exchange::Retry;
use flow::FlagTest;
use form::effect;
use instruction::Instruction;
use prefixes::Prefixes;
use string::Stream;

const RAX: u8 = 0;
const RCX: u8 = 1;
const RSP: u8 = 4;
const RBP: u8 = 5;
const RSI: u8 = 6;
const RDI: u8 = 7;

/// The bits of RFLAGS.
mod flag {
    pub(super) const CARRY: u64 = 1 << 0;
    pub(super) const PARITY: u64 = 1 << 2;
    pub(super) const HALF_CARRY: u64 = 1 << 4;
    pub(super) const ZERO: u64 = 1 << 6;
    pub(super) const SIGN: u64 = 1 << 7;
    pub(super) const DIRECTION: u64 = 1 << 10;
    pub(super) const OVERFLOW: u64 = 1 << 11;
}

/// A ModRM byte from here on names a register.
const NOT_MEMORY: u8 = 0xc0;

/// What a `jcc` depends on.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub(crate) enum Condition {
    Flags(FlagTest),
    /// An exchange that fails.
    Retry(Retry),
}

/// The instruction set of the kernel.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
pub(crate) struct Native;

impl InstructionSet for Native {
    type Condition = Condition;
    type Stream = Stream;

    const ALIGNMENT: u64 = 1;
    const FUSES: bool = true;
    /// An optimized one is a jump.
    const LONGEST_PROBE: u64 = 5;
    /// The second is after `endbr64`.
    const TRACING_HOOKS: &[Range<u64>] = &[0..5, 4..9];

    #[inline(always)]
    fn survey(code: &Code, address: u64) -> Option<(u64, Flow)> {
        let outline = length::outline(code)?;
        Some((outline.length, flow::of(&outline, code, address)))
    }

    #[inline(always)]
    fn decode(code: &Code, address: u64) -> Option<Decoded> {
        execution::decode(code, address)
    }

    /// The resume flag would tell whether a repetition has begun, but not all CPUs set it there.
    #[inline(always)]
    fn is_under_way(code: &Code) -> bool {
        let opcode = match code.at(0) {
            [0xf2 | 0xf3, 0x48, opcode] | [0xf2 | 0xf3, opcode, _] | [0x66, 0xf3, opcode] => opcode,
            _ => 0,
        };
        matches!(opcode, 0x6c..=0x6f | 0xa4..=0xa7 | 0xaa..=0xaf)
    }

    #[inline(always)]
    fn stream(code: &Code) -> Option<Stream> {
        Stream::of(code)
    }

    #[inline(always)]
    fn element(stream: &Stream, cpu: &impl Registers, has_finished: bool) -> Option<Access> {
        stream.element(cpu, has_finished)
    }

    #[inline(always)]
    fn branch(code: &Code, address: u64) -> Option<Branch<Condition>> {
        flow::branch(code, address)
    }

    #[inline(always)]
    fn holds(condition: &Condition, registers: &impl Registers) -> bool {
        match condition {
            Condition::Flags(test) => test.holds(registers.flags()),
            Condition::Retry(retry) => retry.may_have_failed(registers),
        }
    }

    fn effort(condition: &Condition) -> u16 {
        match condition {
            Condition::Flags(_) => 12,
            Condition::Retry(_) => 50,
        }
    }

    fn only_leads_to(place: u64, code: &Code, address: u64) -> bool {
        flow::only_leads_to(place, code, address)
    }

    #[inline(always)]
    fn may_become_a_call(code: &Code) -> bool {
        code.at(0) == [0x0f, 0x1f, 0x44, 0x00, 0x00]
    }

    /// A `mov` from a register or of a constant, a `lea`, or an `xor` to zero, of 32 or 64 bits.
    fn assignment(code: &Code, address: u64) -> Option<Assignment> {
        let (mut instruction, opcode) = Instruction::open_plain(code);
        let (modrm, prefixes) = (instruction.peek(), instruction.prefixes);
        let named = prefixes.register(modrm >> 3, Prefixes::REX_R);
        let other = prefixes.register(modrm, Prefixes::REX_B);
        let is_wide = prefixes.has(Prefixes::REX_W);
        let copy = |register| {
            let part = if is_wide {
                Part::Whole
            } else {
                Part::Unsigned32
            };
            Formula::of(
                Term {
                    register,
                    part,
                    shift: 0,
                },
                None,
            )
        };

        let (register, value) = match (opcode, modrm) {
            (0x89, NOT_MEMORY..) => (other, copy(named)),
            (0x8b, NOT_MEMORY..) => (named, copy(other)),
            (0x31, NOT_MEMORY..) if named == other => (named, Formula::constant(0)),
            (0x8d, ..NOT_MEMORY) => {
                instruction.byte();
                let finish = if is_wide {
                    Finish::Nothing
                } else {
                    Finish::CutTo32
                };
                (named, instruction.operand(modrm, 0, address).then(finish))
            }
            (0xb8..=0xbf, _) if !is_wide => {
                let constant = instruction.long_displacement() as u32;
                (
                    prefixes.register(opcode, Prefixes::REX_B),
                    Formula::constant(constant.into()),
                )
            }
            _ => return None,
        };
        Some(Assignment { register, value })
    }

    /// Those on single bytes are left out, since their registers are numbered in another way.
    fn changed_registers(code: &Code) -> Option<u32> {
        let (instruction, opcode) = Instruction::open_plain(code);
        let (modrm, prefixes) = (instruction.peek(), instruction.prefixes);
        let named = bit(prefixes.register(modrm >> 3, Prefixes::REX_R));
        let other = match modrm {
            NOT_MEMORY.. => bit(prefixes.register(modrm, Prefixes::REX_B)),
            _ => 0,
        };
        match opcode {
            // add, or, adc, sbb, and, sub, xor and cmp, in both directions
            ..0x40 if opcode & 7 == 1 => Some(other),
            ..0x40 if opcode & 7 == 3 => Some(named),
            // The same with a constant, mov, and the shifts
            0x81 | 0x83 | 0x89 | 0xc1 | 0xd1 | 0xd3 => Some(other),
            // movsxd, imul, mov and lea
            0x63 | 0x69 | 0x6b | 0x8b | 0x8d => Some(named),
            0xb8..=0xbf => Some(bit(prefixes.register(opcode, Prefixes::REX_B))),
            _ => None,
        }
    }

    fn changes_nothing_if(code: &Code) -> Option<Condition> {
        const JE: u8 = 0x74;
        let (_, form) = Instruction::start(code)?;
        (form.effects & effect::UNLESS_EQUAL != 0).then_some(Condition::Flags(FlagTest::of(JE)))
    }

    fn retry(setup: &Code, exchange: &Code, branch: &Code) -> Option<Condition> {
        Retry::of(setup, exchange, branch).map(Condition::Retry)
    }

    /// A kprobe starts as `int3`, and that stays while the rest of its `jmp` is written.
    fn may_be_a_probe(code: Code) -> bool {
        matches!(code.at(0), [0xcc | 0xe9])
    }

    /// `optprobe_template_entry` starts with `push $__KERNEL_DS; push %rsp; pushf`.
    #[inline(always)]
    fn is_probe_handler(code: &Code) -> bool {
        code.at(0) == [0x6a, 0x18, 0x54, 0x9c]
    }
}
