// SPDX-License-Identifier: GPL-2.0

//! Works out an instruction's access from the registers, as they are before it or after it.

use super::{
    form::{effect, Form, Operand},
    instruction::{Instruction, Place},
    prefixes::Prefixes,
    NOT_MEMORY, RBP, RCX, RDI, RSI, RSP,
};
use crate::{
    abstractions::access::{Access, Code, Direction, Registers},
    credit::isa::{bit, Doubt, Finished},
};

const ZERO_FLAG: u64 = 1 << 6;
const DIRECTION_FLAG: u64 = 1 << 10;

/// Decodes the instruction at `address`. With `AFTER` the registers are those that it left behind,
/// and without it only the access in the result means anything.
#[inline(always)]
pub(super) fn decode<const AFTER: bool>(
    code: &Code,
    address: u64,
    registers: &impl Registers,
) -> Option<Finished> {
    // In this copy the compiler knows which prefixes are absent, and so drops the tests for them.
    if let Some((instruction, form)) = Instruction::start_plain(code) {
        if matches!(form.operand, Operand::ModRm) {
            return execute::<AFTER>(instruction, form, address, registers);
        }
    }
    let mut spare = None;
    let (instruction, form) = Instruction::start(code, &mut spare)?;
    execute::<AFTER>(instruction, form, address, registers)
}

#[inline(always)]
fn execute<const AFTER: bool>(
    mut instruction: Instruction,
    form: &Form,
    address: u64,
    registers: &impl Registers,
) -> Option<Finished> {
    if AFTER && form.effects & effect::LEAVES != 0 {
        return None;
    }
    let cpu = Execution::<_, AFTER> {
        prefixes: instruction.prefixes,
        registers,
    };
    let (mut direction, width) = (form.direction, form.width(cpu.prefixes));
    let (mut doubt, mut overwritten) = (Doubt::Sure, 0);

    let modrm = instruction.peek();
    let first_byte = match (form.operand, modrm) {
        (Operand::ModRm | Operand::BitString, NOT_MEMORY..) => return None,
        (Operand::Push, _) => cpu.pushed(),
        (Operand::Pop, _) => {
            if form.effects != 0 && !cpu.has(Prefixes::REX_B) {
                doubt = Doubt::Gone;
            }
            cpu.popped(RSP)
        }
        (Operand::Frame, _) => cpu.popped(RBP),
        (Operand::PushModRm, NOT_MEMORY..) => {
            instruction.byte();
            direction = Direction::Write;
            cpu.pushed()
        }
        (Operand::PopModRm, NOT_MEMORY..) => {
            if cpu.prefixes.register(instruction.byte(), Prefixes::REX_B) == RSP {
                doubt = Doubt::Gone;
            }
            direction = Direction::Read;
            cpu.popped(RSP)
        }
        (Operand::Absolute, _) => cpu.in_segment(instruction.absolute()),

        (Operand::ModRm | Operand::BitString | Operand::PushModRm | Operand::PopModRm, _) => {
            instruction.byte();
            let place = instruction.operand(modrm, form.immediate, address, registers);
            if AFTER && form.effects != 0 {
                overwritten = cpu.overwritten(form, modrm, width);
                doubt = cpu.doubt(place, overwritten);
            }
            // A push reads its operand before it moves the stack pointer, and a pop writes after.
            let distance = match form.operand {
                Operand::ModRm => 0,
                Operand::BitString => cpu.word_with_the_bit(modrm),
                Operand::PushModRm if AFTER && place.base == bit(RSP) => 8,
                Operand::PopModRm if !AFTER && place.base == bit(RSP) => 8,
                _ => 0,
            };
            cpu.in_segment(place.offset.wrapping_add_signed(distance))
        }

        (Operand::Source | Operand::Destination | Operand::SourceAndDestination, _) => {
            if cpu.has(Prefixes::REP | Prefixes::REPNE) {
                if !AFTER && cpu.cut_to_size(registers.general(RCX)) == 0 {
                    return None;
                }
                doubt = Doubt::Count { register: RCX };
                overwritten = bit(RCX) | bit(RSI) | bit(RDI) | u32::from(form.effects);
            }
            // Those of a port have no width in the table.
            if width == 0 || cpu.has(Prefixes::ADDRESS_SIZE) {
                doubt = Doubt::Gone;
            }
            // No segment prefix applies to a destination.
            let source = cpu.in_segment(cpu.element(RSI, width));
            let destination = cpu.cut_to_size(cpu.element(RDI, width));
            match form.operand {
                Operand::Destination => destination,
                // The source comes first, but a copy from user space is told by its kernel side.
                Operand::SourceAndDestination if is_kernel(destination) && !is_kernel(source) => {
                    destination
                }
                _ => {
                    direction = Direction::Read;
                    source
                }
            }
        }
    };
    Some(Finished {
        access: Access {
            address: first_byte,
            direction,
            width,
        },
        doubt,
        overwritten,
        length: instruction.whole_length(form.immediate)?,
        fuses: form.effects & effect::FUSES != 0,
    })
}

fn is_kernel(address: u64) -> bool {
    (address as i64).is_negative()
}

/// The prefixes of an instruction, with the registers from before or `AFTER` it.
struct Execution<'a, R, const AFTER: bool> {
    prefixes: Prefixes,
    registers: &'a R,
}

impl<R: Registers, const AFTER: bool> Execution<'_, R, AFTER> {
    #[inline(always)]
    fn pushed(&self) -> u64 {
        let top = self.registers.general(RSP);
        top.wrapping_sub(if AFTER { 0 } else { 8 })
    }

    /// Whichever register says where to pop from, the stack pointer ends up just above that.
    #[inline(always)]
    fn popped(&self, pointer: u8) -> u64 {
        if AFTER {
            self.registers.general(RSP).wrapping_sub(8)
        } else {
            self.registers.general(pointer)
        }
    }

    /// The next element of a string, or the last.
    #[inline(always)]
    fn element(&self, pointer: u8, width: u16) -> u64 {
        let next = self.registers.general(pointer);
        match (AFTER, self.registers.flags() & DIRECTION_FLAG) {
            (false, _) => next,
            (true, 0) => next.wrapping_sub(width.into()),
            (true, _) => next.wrapping_add(width.into()),
        }
    }

    #[inline(always)]
    fn overwritten(&self, form: &Form, modrm: u8, width: u16) -> u32 {
        let has = |effect| form.effects & effect != 0;
        if has(effect::REGISTER) && !has(effect::ANY) {
            let register = self.prefixes.register(modrm >> 3, Prefixes::REX_R);
            // Without REX, four of the byte registers are the second bytes of the first four.
            let may_be_high = width == 1 && !self.has(Prefixes::REX) && !has(effect::EXTENDS);
            bit(if may_be_high { register & 3 } else { register })
        } else if has(effect::ANY) {
            u32::MAX
        } else if has(effect::UNLESS_EQUAL) && self.registers.flags() & ZERO_FLAG != 0 {
            0
        } else {
            u32::from(form.effects & (effect::RAX | effect::RCX | effect::RDX))
        }
    }

    #[inline(always)]
    fn doubt(&self, place: Place, overwritten: u32) -> Doubt {
        let lost = (place.base | place.index) & overwritten;
        if lost == 0 {
            return Doubt::Sure;
        }
        if lost & lost.wrapping_sub(1) != 0 || self.has(Prefixes::ADDRESS_SIZE) {
            return Doubt::Gone;
        }
        let as_index = if place.index == lost { place.scale } else { 0 };
        Doubt::Overwritten {
            register: lost.trailing_zeros() as u8,
            factor: as_index.wrapping_add((place.base == lost).into()),
        }
    }

    /// How far from the operand a signed bit offset reaches, in whole words of the operand's size.
    #[inline(always)]
    fn word_with_the_bit(&self, modrm: u8) -> i64 {
        let bit = self
            .registers
            .general(self.prefixes.register(modrm >> 3, Prefixes::REX_R));
        match self.prefixes.operand_size() {
            2 => (i64::from(bit as i16) >> 3) & !1,
            4 => (i64::from(bit as i32) >> 3) & !3,
            _ => ((bit as i64) >> 3) & !7,
        }
    }

    #[inline(always)]
    fn in_segment(&self, offset: u64) -> u64 {
        if !self.has(Prefixes::ADDRESS_SIZE | Prefixes::GS) {
            return offset;
        }
        let offset = self.cut_to_size(offset);
        if self.has(Prefixes::GS) {
            offset.wrapping_add(self.registers.percpu_offset())
        } else {
            offset
        }
    }

    #[inline(always)]
    fn cut_to_size(&self, offset: u64) -> u64 {
        if self.has(Prefixes::ADDRESS_SIZE) {
            (offset as u32).into()
        } else {
            offset
        }
    }

    #[inline(always)]
    fn has(&self, any: u32) -> bool {
        self.prefixes.has(any)
    }
}
