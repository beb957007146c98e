// SPDX-License-Identifier: GPL-2.0

//! Works out which registers an instruction's address comes from, and what it does to them.

use super::{
    form::{effect, Form, Operand},
    instruction::Instruction,
    prefixes::Prefixes,
    NOT_MEMORY, RBP, RCX, RDI, RSI, RSP,
};
use crate::{
    abstractions::code::access::{Code, Direction},
    credit::{
        formula::{Finish, Formula, Part, Term},
        isa::{bit, Address, Assignment, Decoded},
    },
};

#[inline(always)]
pub(super) fn decode(code: &Code, address: u64) -> Option<Decoded> {
    let (mut instruction, form) = Instruction::start(code)?;
    let (modrm, prefixes) = (instruction.peek(), instruction.prefixes);
    let (mut direction, width) = (form.direction, form.width(prefixes));
    let mut overwritten = 0;

    let top = Formula::register(RSP);
    let place = match (form.operand, modrm) {
        (Operand::ModRm | Operand::BitString, NOT_MEMORY..) => return None,
        (Operand::Push, _) => Address::At(top.plus(-8)),
        (Operand::Pop, _) => {
            if form.effects & effect::ANY != 0 && !prefixes.has(Prefixes::REX_B) {
                overwritten = bit(RSP);
            }
            Address::At(top)
        }
        (Operand::Frame, _) => Address::At(Formula::register(RBP)),
        (Operand::PushModRm, NOT_MEMORY..) => {
            instruction.byte();
            direction = Direction::Write;
            Address::At(top.plus(-8))
        }
        (Operand::PopModRm, NOT_MEMORY..) => {
            overwritten = bit(prefixes.register(instruction.byte(), Prefixes::REX_B));
            direction = Direction::Read;
            Address::At(top)
        }
        (Operand::Absolute, _) => in_segment(Formula::constant(instruction.absolute()), prefixes),

        (Operand::ModRm | Operand::BitString | Operand::PushModRm | Operand::PopModRm, _) => {
            instruction.byte();
            overwritten = overwritten_by(&form, prefixes, modrm);
            let operand = instruction.operand(modrm, form.immediate, address);
            let offset = match form.operand {
                Operand::BitString => operand.with(word_with_the_bit(prefixes, modrm))?,
                // A pop moves the stack pointer before it writes its operand.
                Operand::PopModRm => operand.replacing(RSP, top.plus(8))?,
                _ => operand,
            };
            in_segment(offset, prefixes)
        }

        (Operand::Source | Operand::Destination | Operand::SourceAndDestination, _) => {
            overwritten = bit(RCX) | bit(RSI) | bit(RDI) | u32::from(form.effects);
            // Those of a port have no width in the table.
            if width == 0 || prefixes.has(Prefixes::ADDRESS_SIZE) {
                Address::UnknownElement
            } else if prefixes.has(Prefixes::REP | Prefixes::REPNE) {
                Address::Repeated { count: RCX }
            } else {
                Address::Element
            }
        }
    };
    let moved = match form.operand {
        _ if overwritten & bit(RSP) != 0 => None,
        Operand::Push | Operand::PushModRm => Some(Assignment::undoing(RSP, -8)),
        Operand::Pop | Operand::PopModRm => Some(Assignment::undoing(RSP, 8)),
        Operand::Frame => Some(Assignment {
            register: RBP,
            value: top.plus(-8),
        }),
        _ => None,
    };
    Some(Decoded {
        address: place,
        direction,
        width,
        overwritten,
        moved,
        length: instruction.whole_length(form.immediate)?,
        goes_on: form.effects & effect::LEAVES == 0,
        fuses: form.effects & effect::FUSES != 0,
    })
}

fn overwritten_by(form: &Form, prefixes: Prefixes, modrm: u8) -> u32 {
    let has = |effect| form.effects & effect != 0;
    if has(effect::ANY) {
        u32::MAX
    } else if has(effect::REGISTER) {
        let register = prefixes.register(modrm >> 3, Prefixes::REX_R);
        // Without REX, four of the byte registers are the second bytes of the first four.
        let may_be_high =
            form.width(prefixes) == 1 && !prefixes.has(Prefixes::REX) && !has(effect::EXTENDS);
        bit(if may_be_high { register & 3 } else { register })
    } else {
        u32::from(form.effects & (effect::RAX | effect::RCX | effect::RDX))
    }
}

/// How far from the operand a signed bit offset reaches, in whole words of the operand's size.
fn word_with_the_bit(prefixes: Prefixes, modrm: u8) -> Term {
    let (part, shift) = match prefixes.operand_size() {
        2 => (Part::WordOf16, 1),
        4 => (Part::WordOf32, 2),
        _ => (Part::WordOf64, 3),
    };
    Term {
        register: prefixes.register(modrm >> 3, Prefixes::REX_R),
        part,
        shift,
    }
}

fn in_segment(offset: Formula, prefixes: Prefixes) -> Address {
    let is_short = prefixes.has(Prefixes::ADDRESS_SIZE);
    Address::At(offset.then(match (is_short, prefixes.has(Prefixes::GS)) {
        (false, false) => Finish::Nothing,
        (true, false) => Finish::CutTo32,
        (false, true) => Finish::ThisCpu,
        (true, true) => Finish::CutTo32ThisCpu,
    }))
}
