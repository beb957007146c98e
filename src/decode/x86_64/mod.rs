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
mod vector;

use crate::{
    abstractions::access::{Access, Code, Registers},
    credit::isa::{bit, Assignment, Finished, Flow, InstructionSet},
};
use core::ops::Range;
use instruction::Instruction;
use prefixes::Prefixes;

const RCX: u8 = 1;
const RSP: u8 = 4;
const RBP: u8 = 5;
const RSI: u8 = 6;
const RDI: u8 = 7;

/// A ModRM byte from here on names a register.
const NOT_MEMORY: u8 = 0xc0;

/// The instruction set of the kernel.
pub(crate) struct Native;

impl InstructionSet for Native {
    const ALIGNMENT: u64 = 1;
    const FUSES: bool = true;
    /// The second is after `endbr64`.
    const TRACING_HOOKS: &[Range<u64>] = &[0..5, 4..9];

    #[inline(always)]
    fn survey(code: &Code, address: u64) -> Option<(u64, Flow)> {
        let outline = length::outline(code)?;
        Some((outline.length, flow::of(&outline, code, address)))
    }

    #[inline(always)]
    fn next_access(code: &Code, registers: &impl Registers) -> Option<Access> {
        let address = registers.instruction_pointer();
        Some(execution::decode::<false>(code, address, registers)?.access)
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
    fn finished(code: &Code, address: u64, registers: &impl Registers) -> Option<Finished> {
        execution::decode::<true>(code, address, registers)
    }

    #[inline(always)]
    fn destination(code: &Code, address: u64, registers: &impl Registers) -> Option<u64> {
        flow::destination(code, address, registers.flags())
    }

    #[inline(always)]
    fn only_leads_to(place: u64, code: &Code, address: u64) -> bool {
        flow::only_leads_to(place, code, address)
    }

    /// A `mov` from a register or of a constant, a `lea`, or an `xor` to zero, of 32 or 64 bits.
    #[inline(always)]
    fn assignment(code: &Code, address: u64, registers: &impl Registers) -> Option<Assignment> {
        let (mut instruction, opcode) = Instruction::open(code)?;
        let prefixes = instruction.prefixes;
        if prefixes.has(Prefixes::OPERAND_SIZE | Prefixes::ADDRESS_SIZE) {
            return None;
        }
        let modrm = instruction.peek();
        let named = prefixes.register(modrm >> 3, Prefixes::REX_R);
        let other = prefixes.register(modrm, Prefixes::REX_B);
        let is_wide = prefixes.has(Prefixes::REX_W);

        let (register, value, sources) = match (opcode, modrm) {
            (0x89, NOT_MEMORY..) => (other, registers.general(named), bit(named)),
            (0x8b, NOT_MEMORY..) => (named, registers.general(other), bit(other)),
            (0x31, NOT_MEMORY..) if named == other => (named, 0, 0),
            (0x8d, ..NOT_MEMORY) => {
                instruction.byte();
                let place = instruction.operand(modrm, 0, address, registers);
                (named, place.offset, place.base | place.index)
            }
            (0xb8..=0xbf, _) if !is_wide => {
                let register = prefixes.register(opcode, Prefixes::REX_B);
                (register, instruction.long_displacement(), 0)
            }
            _ => return None,
        };
        Some(Assignment {
            register,
            value: if is_wide {
                value
            } else {
                (value as u32).into()
            },
            sources,
            is_copy: is_wide && matches!(opcode, 0x89 | 0x8b),
        })
    }

    /// Those on single bytes are left out, since their registers are numbered in another way.
    #[inline(always)]
    fn changed_registers(code: &Code) -> Option<u32> {
        let (instruction, opcode) = Instruction::open(code)?;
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

    #[inline(always)]
    fn may_retry(code: &Code, registers: &impl Registers) -> bool {
        exchange::may_retry(code, registers.flags())
    }

    #[inline(always)]
    fn cannot_have_failed(setup: &Code, exchange: &Code, registers: &impl Registers) -> bool {
        exchange::cannot_have_failed(setup, exchange, registers)
    }

    #[inline(always)]
    fn has_in_a_register(address: u64, registers: &impl Registers) -> bool {
        (0..16).any(|register| registers.general(register) == address)
    }

    /// A kprobe starts as `int3`, and that stays while the rest of its `jmp` is written.
    #[inline(always)]
    fn probes_among(bytes: [u8; 4]) -> u64 {
        // Nearly always there is none, which a test of all four at once shows.
        let may_have = |byte| {
            let differences = u32::from_ne_bytes(bytes) ^ u32::from_ne_bytes([byte; 4]);
            differences.wrapping_sub(0x0101_0101) & !differences & 0x8080_8080
        };
        if may_have(0xcc) | may_have(0xe9) == 0 {
            return 0;
        }
        let is_probe = |byte: &u8| u64::from(matches!(byte, 0xcc | 0xe9));
        bytes
            .iter()
            .rev()
            .fold(0, |all, byte| all.wrapping_shl(1) | is_probe(byte))
    }

    /// `optprobe_template_entry` starts with `push $__KERNEL_DS; push %rsp; pushf`.
    #[inline(always)]
    fn is_probe_handler(code: &Code) -> bool {
        code.at(0) == [0x6a, 0x18, 0x54, 0x9c]
    }
}
