// SPDX-License-Identifier: GPL-2.0

//! The instructions of arm64.

use super::{
    architecture::{Architecture, Convention, Transfer},
    step::{Effect, Flow, Register, Step, Sum, Target, POINTER_SIZE},
};
use object::elf;
use std::ops::Range;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode, Operand, ShiftStyle, SizeCode};

/// The stack pointer as an address, and elsewhere the register that is always 0.
const SP: Register = 31;
const PAGE: u64 = !0xfff;
/// `mrs` of these, into any register. The kernel keeps its task and its per-CPU base there.
const READS_SP_EL0: u32 = 0xd538_4100;
const READS_TPIDR: [u32; 2] = [0xd538_d080, 0xd53c_d040];
const EQUAL: u8 = 0;
const UNEQUAL: u8 = 1;
/// How many instructions a compiler is likely to put between `adrp` and its `add`.
const ADRP_REACH: usize = 6;

pub struct Arm64;

impl Architecture for Arm64 {
    fn convention(&self) -> &'static Convention {
        &Convention {
            arguments: &[0, 1, 2, 3, 4, 5, 6, 7],
            results: [0, 1],
            stack_pointer: SP,
        }
    }

    fn steps(&self, code: &[u8], address: u64) -> Vec<Step> {
        let mut previous = None;
        let lift = |(address, word)| {
            let instruction = decode(word);
            let mut step = step(instruction.as_ref(), word, address);
            let opcode = instruction.map(|one| one.opcode);
            // A switch adds an entry of its table to an address, and jumps there.
            if (previous, opcode) == (Some(Opcode::ADD), Some(Opcode::BR)) {
                step.flow = Flow::Switch;
            }
            previous = opcode;
            step
        };
        words(code, address).map(lift).collect()
    }

    fn transfer(&self, code: &[u8]) -> Option<Transfer> {
        let (_, word) = words(code, 0).next()?;
        let instruction = decode(word)?;
        let text = instruction.to_string();
        let is_any = |starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
        let modifies = is_any(&["cas", "swp"]) || text.get(2..).is_some_and(is_atomic_operation);
        let transfer = Transfer {
            reads: modifies || is_any(&["ld"]),
            writes: modifies || is_any(&["st"]),
            width: step(Some(&instruction), word, 0).width,
        };
        (transfer.reads || transfer.writes).then_some(transfer)
    }

    fn assembly(&self, code: &[u8], address: u64) -> Vec<(u64, String)> {
        let spell = |word| decode(word).map_or(format!(".inst {word:#x}"), |one| one.to_string());
        let each = words(code, address);
        each.map(|(address, word)| (address, spell(word))).collect()
    }

    fn addresses_taken(&self, code: &[u8], address: u64, data: &Range<u64>) -> Vec<(u64, u64)> {
        let taken = |(at, word): (u64, u32)| {
            (word & 0x9f00_0000 == 0x9000_0000).then_some(())?;
            let Operand::PCOffset(distance) = decode(word)?.operands[1] else {
                return None;
            };
            let adds_to_it = 0x9100_0000 | ((word & 31) << 5);
            let mut following = words(&code[(at - address) as usize..], at).take(ADRP_REACH);
            let (_, add) = following.find(|(_, next)| next & 0xffc0_03e0 == adds_to_it)?;
            let target = (at & PAGE).wrapping_add_signed(distance) | u64::from((add >> 10) & 0xfff);
            data.contains(&target).then_some((target, at))
        };
        words(code, address).filter_map(taken).collect()
    }

    fn relocate(&self, kind: u32, bytes: &mut [u8], place: u64, target: u64) -> Option<()> {
        let low = |shift: u32| ((target as u32 & 0xfff) >> shift) << 10;
        let bits = match kind {
            elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => {
                (target.wrapping_sub(place) as u32 >> 2) & 0x3ff_ffff
            }
            elf::R_AARCH64_ADR_PREL_PG_HI21 => {
                let pages = ((target & PAGE).wrapping_sub(place & PAGE) >> 12) as u32;
                ((pages & 3) << 29) | (((pages >> 2) & 0x7_ffff) << 5)
            }
            elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => low(0),
            elf::R_AARCH64_LDST16_ABS_LO12_NC => low(1),
            elf::R_AARCH64_LDST32_ABS_LO12_NC => low(2),
            elf::R_AARCH64_LDST64_ABS_LO12_NC => low(3),
            _ => return None,
        };
        let word = bytes.first_chunk_mut()?;
        *word = (u32::from_le_bytes(*word) | bits).to_le_bytes();
        Some(())
    }
}

fn words(code: &[u8], address: u64) -> impl Iterator<Item = (u64, u32)> + '_ {
    let words = code.chunks_exact(4).filter_map(|word| word.first_chunk());
    (address..)
        .step_by(4)
        .zip(words.copied().map(u32::from_le_bytes))
}

fn decode(word: u32) -> Option<Instruction> {
    let bytes = word.to_le_bytes();
    InstDecoder::default()
        .decode(&mut U8Reader::new(&bytes))
        .ok()
}

/// Takes what follows the `ld` or the `st` of a mnemonic.
fn is_atomic_operation(rest: &str) -> bool {
    let operations = ["add", "clr", "eor", "set", "smax", "smin", "umax", "umin"];
    operations
        .iter()
        .any(|operation| rest.starts_with(operation))
}

/// Gives the number of a register that holds something, and whether all 64 bits are meant.
fn register(operand: Operand) -> Option<(Register, bool)> {
    match operand {
        Operand::Register(_, 31) => None,
        Operand::Register(size, number) | Operand::RegisterOrSP(size, number) => {
            Some((number as Register, size == SizeCode::X))
        }
        _ => None,
    }
}

fn value(operand: Operand) -> Option<Sum> {
    use ShiftStyle::*;

    Some(match operand {
        Operand::Register(_, 31) | Operand::RegShift(_, _, _, 31) => Sum::constant(0),
        Operand::Immediate(number) => Sum::constant(number.into()),
        Operand::Imm64(number) => Sum::constant(number as i64),
        Operand::ImmShift(number, shift) => Sum::constant(i64::from(number) << shift),
        Operand::RegShift(LSR | ASR | ROR, 1.., ..) | Operand::RegShift(_, 31.., ..) => {
            return None
        }
        Operand::RegShift(_, shift, _, number) => {
            Sum::default().indexed(number as Register, 1 << shift)
        }
        other => Sum::default().indexed(register(other)?.0, 1),
    })
}

fn step(instruction: Option<&Instruction>, word: u32, address: u64) -> Step {
    let mut step = Step {
        address,
        ..Step::default()
    };
    let first = (word & 31) as Register;
    let Some(instruction) = instruction else {
        // Whatever it is, its result is most likely where all others have theirs.
        (step.effects).extend((first != SP).then_some(Effect::Clobber(first)));
        return step;
    };
    if word & !31 == READS_SP_EL0 {
        step.effects.push(Effect::Current(first));
    } else if READS_TPIDR.contains(&(word & !31)) {
        step.effects.push(Effect::Set(first, Sum::constant(0)));
    } else if let Some(flow) = flow(instruction, address) {
        step.flow = flow;
    } else if add_transfer(instruction, word, &mut step).is_none() {
        if let Some((to, is_whole)) = register(instruction.operands[0]) {
            let effect = arithmetic(instruction, to, is_whole, address);
            step.effects.push(effect.unwrap_or(Effect::Clobber(to)));
            if !is_whole && !matches!(instruction.opcode, Opcode::CCMP | Opcode::CCMN) {
                step.effects.push(Effect::Narrow(to));
            }
        }
    }
    add_condition(instruction, &mut step);
    step
}

fn add_condition(instruction: &Instruction, step: &mut Step) {
    use Opcode::*;

    let [first, second, third, fourth] = instruction.operands;
    let whole =
        |operand| register(operand).and_then(|(number, is_whole)| is_whole.then_some(number));
    step.needs_equal = match (instruction.opcode, fourth) {
        (CBZ | Bcc(EQUAL), _) | (CSEL, Operand::ConditionCode(EQUAL)) => Some(true),
        (CBNZ | Bcc(UNEQUAL), _) | (CSEL, Operand::ConditionCode(UNEQUAL)) => Some(false),
        _ => None,
    };
    step.effects.push(Effect::Compare(match instruction.opcode {
        CBZ | CBNZ => whole(first),
        SUBS if register(first).is_none() && value(third) == Some(Sum::constant(0)) => {
            whole(second)
        }
        SUBS | ADDS | ANDS | BICS | ADCS | SBCS | CCMP | CCMN | MSR => None,
        _ => return,
    }));
}

fn flow(instruction: &Instruction, address: u64) -> Option<Flow> {
    use Opcode::*;

    let direct = instruction
        .operands
        .iter()
        .find_map(|operand| match operand {
            Operand::PCOffset(distance) => Some(address.wrapping_add_signed(*distance)),
            _ => None,
        });
    let indirect = || Some(Target::Register(register(instruction.operands[0])?.0));
    Some(match instruction.opcode {
        BL => Flow::Call(Target::Address(direct?)),
        BLR => Flow::Call(indirect()?),
        B => Flow::Jump(Target::Address(direct?)),
        BR => Flow::Jump(indirect()?),
        Bcc(_) | BCcc(_) | CBZ | CBNZ | TBZ | TBNZ => Flow::Branch(direct?),
        RET | RETAA | RETAB => Flow::Return,
        BRK => Flow::Trap,
        ERET | UDF => Flow::Stop,
        _ => return None,
    })
}

/// For any instruction that has an operand in memory.
fn add_transfer(instruction: &Instruction, word: u32, step: &mut Step) -> Option<()> {
    use Opcode::*;

    let at = |base: u16, distance: i32| Sum::of(base as Register).plus(distance.into());
    let (address, moved) = instruction
        .operands
        .iter()
        .find_map(|operand| match *operand {
            Operand::RegPreIndex(base, by, moves) => {
                Some((at(base, by), moves.then(|| at(base, by))))
            }
            Operand::RegPostIndex(base, by) => Some((at(base, 0), (by != 0).then(|| at(base, by)))),
            Operand::RegPostIndexReg(base, by) => {
                Some((at(base, 0), Some(at(base, 0).indexed(by as Register, 1))))
            }
            Operand::RegRegOffset(base, 31, ..) => Some((at(base, 0), None)),
            Operand::RegRegOffset(base, index, _, _, shift) => {
                Some((at(base, 0).indexed(index as Register, 1 << shift), None))
            }
            _ => None,
        })?;
    let [first, second, third, _] = instruction.operands;
    let is_pair = matches!(instruction.opcode, LDP | LDNP | STP | STNP);
    let is_whole = matches!(first, Operand::Register(SizeCode::X, _));
    step.access = Some(address);
    step.width = match (is_pair, first) {
        (true, _) => 4 << u8::from(is_whole),
        (_, Operand::Register(..)) => 1 << (word >> 30),
        _ => 0,
    };
    let mut data = vec![(first, address)];
    data.extend(is_pair.then(|| (second, address.plus(step.width.into()))));
    let clobber = |operand| Some(Effect::Clobber(register(operand)?.0));
    match instruction.opcode {
        LDR | LDUR | LDAR | LDAPR | LDAPUR | LDXR | LDAXR | LDP | LDNP if is_whole => {
            // The register that is also the base has to wait for the other.
            data.sort_by_key(|&(to, _)| register(to).map(|(to, _)| to) == address.base);
            let load = |&(to, from)| Some(Effect::Load(register(to)?.0, from));
            step.effects.extend(data.iter().filter_map(load));
        }
        STR | STUR | STLR | STLUR | STP | STNP | STRB | STRH | STURB | STURH | STLRB | STLRH
        | STLURB | STLURH | STTR | STTRB | STTRH => {
            let is_word = step.width == POINTER_SIZE;
            let store = |&(from, to)| Effect::Store(to, value(from).filter(|_| is_word));
            step.effects.extend(data.iter().map(store));
        }
        // These write their first register, and only read a second.
        CAS(_) | CASB(_) | CASH(_) | STXR | STLXR | STXRB | STLXRB | STXRH | STLXRH | STXP
        | STLXP => step.effects.extend(clobber(first)),
        CASP(_) => {
            let low = ((word >> 16) & 30) as Register;
            let both = [low, low + 1].into_iter().filter(|&one| one != SP);
            step.effects.extend(both.map(Effect::Clobber));
        }
        _ => (step.effects).extend([first, second, third].into_iter().filter_map(clobber)),
    }
    (step.effects).extend(moved.and_then(|to| Some(Effect::Set(to.base?, to))));
    Some(())
}

fn arithmetic(instruction: &Instruction, to: Register, is_whole: bool, at: u64) -> Option<Effect> {
    use Opcode::*;

    let [_, first, second, third] = instruction.operands;
    let left = || Some(register(first)?.0);
    let sum = match (instruction.opcode, first) {
        (ADR, Operand::PCOffset(distance)) => Sum::constant(at as i64).plus(distance),
        (ADRP, Operand::PCOffset(distance)) => Sum::constant((at & PAGE) as i64).plus(distance),
        (MOVZ, _) => value(first)?,
        (MOVN, _) => Sum::constant(!value(first)?.constant),
        (ORR, Operand::Register(_, 31)) => value(second)?,
        (ADD | ADDS, _) => Sum {
            base: Some(left()?),
            ..value(second)?
        },
        (SUB | SUBS, _) => {
            let Sum {
                index, constant, ..
            } = value(second)?;
            Sum {
                base: Some(left()?),
                index: index.map(|(register, scale)| (register, -scale)),
                constant: constant.wrapping_neg(),
            }
        }
        (AND | ANDS, _) => {
            let mask = value(second).filter(|mask| mask.index.is_none())?;
            return Some(Effect::Mask(to, left()?, mask.constant));
        }
        (CSEL, _) => return Some(Effect::Either(to, value(first)?, value(second)?)),
        (CCMP | CCMN, _) => Sum::of(to),
        (MADD | SMADDL | UMADDL, _) => {
            return Some(Effect::AddProduct(
                to,
                value(third)?,
                left()?,
                register(second)?.0,
            ));
        }
        // These are the shifts to the left, and the extensions of a word.
        (UBFM | SBFM, _) => {
            let (rotation, top) = (value(second)?.constant, value(third)?.constant);
            let shift = match rotation {
                0 if top == 31 => 0,
                _ if top < rotation => (32 << u8::from(is_whole)) - rotation,
                _ => return None,
            };
            Sum::default().indexed(left()?, 1i64.checked_shl(shift as u32)?.try_into().ok()?)
        }
        _ => return None,
    };
    Some(Effect::Set(to, sum))
}
