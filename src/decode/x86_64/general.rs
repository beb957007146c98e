// SPDX-License-Identifier: GPL-2.0

//! The tables of general-purpose, system and x87 instructions that access memory.
//!
//! They follow the opcode maps in appendix A of volume 2 of Intel's manual. A digit is the middle
//! field of the ModRM byte, which the manual writes as `/0` to `/7`.

use super::{
    form::{
        effect::{ANY, EXTENDS, FUSES, LEAVES, RAX, RDX, REGISTER, UNLESS_EQUAL},
        Form,
        Operand::{self, SourceAndDestination},
        Scale::Wide,
        LOAD, STORE, UPDATE,
    },
    prefixes::{
        Prefixes,
        Selector::{self, Np, Pf2, Pf3, P66},
    },
};
use crate::abstractions::code::access::Direction::{self, Read, ReadWrite, Write};

const SHORT: u32 = Prefixes::OPERAND_SIZE;

const LOCKABLE: Form = UPDATE.allowing(Prefixes::LOCK);
const BIT_UPDATE: Form = Form::new(Operand::BitString, ReadWrite).allowing(Prefixes::LOCK);
const COMPARE_AND_EXCHANGE: Form = LOCKABLE.with(RAX | UNLESS_EQUAL);
const TO_REGISTER: Form = LOAD.sized().with(REGISTER);

const PUSH: Form = on_the_stack(Operand::Push, Write);
const PUSH_MODRM: Form = on_the_stack(Operand::PushModRm, Read);
const POP_MODRM: Form = on_the_stack(Operand::PopModRm, Write);
const POP: Form = on_the_stack(Operand::Pop, Read);
const LEAVE: Form = on_the_stack(Operand::Frame, Read);

/// With 66 the stack pointer moves by two bytes, or for a call it depends on who made the CPU.
const fn on_the_stack(operand: Operand, direction: Direction) -> Form {
    let form = Form::new(operand, direction).bytes(8);
    form.refusing(SHORT)
}

/// Most instructions have an opcode of one byte, so their table is laid out for a single load.
#[inline]
pub(super) fn one_byte(opcode: u8, digit: u8) -> Option<&'static Form> {
    #[expect(
        clippy::indexing_slicing,
        reason = "the compiler checks the indexing as it builds the table"
    )]
    static FORMS: [[Option<Form>; 8]; 256] = {
        let mut table = [[None; 8]; 256];
        let mut entry = 0;
        while entry < 256 * 8 {
            let (opcode, digit) = (entry / 8, entry % 8);
            table[opcode][digit] = one_byte_map(opcode as u8, digit as u8);
            entry += 1;
        }
        table
    };
    let forms = FORMS.get(usize::from(opcode))?;
    forms.get(usize::from(digit))?.as_ref()
}

#[rustfmt::skip]
const fn one_byte_map(opcode: u8, digit: u8) -> Option<Form> {
    const fn implied(opcode: u8, operand: Operand, direction: Direction) -> Form {
        Form::new(operand, direction).sized_by(opcode)
    }
    let (load, store) = (LOAD.sized_by(opcode), STORE.sized_by(opcode));
    let (update, lockable) = (UPDATE.sized_by(opcode), LOCKABLE.sized_by(opcode));
    let compare = load.with(FUSES);

    Some(match (opcode, digit) {
        // add, or, adc, sbb, and, sub and xor have eight opcodes each. cmp is next, and only reads.
        (0x00..=0x37, _) if opcode & 7 < 2  => lockable,
        (0x02 | 0x03 | 0x22 | 0x23 | 0x2a | 0x2b, _) => load.with(REGISTER | FUSES),
        (0x00..=0x37, _) if opcode & 7 < 4  => load.with(REGISTER),
        (0x38..=0x3b, _)                    => compare,
        (0x80 | 0x83, 0..=6)                => lockable.immediate(1),
        (0x80 | 0x83, 7)                    => compare.immediate(1),
        (0x81, 0..=6)                       => lockable.immediate(4),
        (0x81, 7)                           => compare.immediate(4),

        (0x63, _)                           => TO_REGISTER.bytes(4).refusing(SHORT), // movsxd
        (0x69, _)                           => TO_REGISTER.immediate(4),    // imul
        (0x6b, _)                           => TO_REGISTER.immediate(1),
        (0x84 | 0x85, _)                    => compare,                     // test
        (0xf6, 0 | 1)                       => compare.immediate(1),
        (0xf7, 0 | 1)                       => compare.immediate(4),
        (0xf6 | 0xf7, 2 | 3)                => lockable,                    // not, neg
        (0xf6, 4..=7)                       => load.with(RAX),              // mul, div
        (0xf7, 4..=7)                       => load.with(RAX | RDX),
        (0xfe | 0xff, 0 | 1)                => lockable,                    // inc, dec
        (0x86 | 0x87, _)                    => lockable.with(REGISTER),     // xchg
        (0xc0 | 0xc1, _)                    => update.immediate(1),         // shifts, rotations
        (0xd0..=0xd3, _)                    => update,

        // mov
        (0x88 | 0x89, _)                    => store,
        (0x8a | 0x8b, _)                    => load.with(REGISTER),
        (0x8c, 0..=5)                       => STORE.bytes(2),
        (0x8e, 0 | 2..=5)                   => LOAD.bytes(2),
        (0xc6, 0)                           => store.immediate(1),
        (0xc7, 0)                           => store.immediate(4),
        (0xa0 | 0xa1, _)                    => implied(opcode, Operand::Absolute, Read).with(RAX),
        (0xa2 | 0xa3, _)                    => implied(opcode, Operand::Absolute, Write),

        (0x50..=0x57 | 0x9c, _)             => PUSH,                        // push, pushf
        (0x6a, _)                           => PUSH.immediate(1),
        (0x68, _)                           => PUSH.immediate(4),
        (0xff, 6)                           => PUSH_MODRM,
        (0xe8, _)                           => PUSH.immediate(4).with(LEAVES),  // call
        (0xff, 2)                           => PUSH_MODRM.with(LEAVES),
        (0xff, 3..=5)                       => LOAD.with(LEAVES),           // lcall, jmp, ljmp
        (0x5c, _)                           => POP.with(ANY),               // pop to %rsp or %r12
        (0x58..=0x5f | 0x9d, _)             => POP,                         // pop, popf
        (0x8f, 0)                           => POP_MODRM,
        (0xc3, _)                           => POP.with(LEAVES),            // ret
        (0xcb | 0xcf, _)                    => POP.bytes(0).with(LEAVES),   // lret, iret
        (0xc2 | 0xca, _)                    => POP.bytes(0).immediate(2).with(LEAVES),
        (0xc9, _)                           => LEAVE,

        // movs; cmps; stos; scas; lods; ins; outs
        (0xa4 | 0xa5, _)                    => implied(opcode, SourceAndDestination, Write),
        (0xa6 | 0xa7, _)                    => implied(opcode, SourceAndDestination, Read),
        (0xaa | 0xab, _)                    => implied(opcode, Operand::Destination, Write),
        (0xae | 0xaf, _)                    => implied(opcode, Operand::Destination, Read),
        (0xac | 0xad, _)                    => implied(opcode, Operand::Source, Read).with(RAX),
        (0x6c | 0x6d, _)                    => Form::new(Operand::Destination, Write),
        (0x6e | 0x6f, _)                    => Form::new(Operand::Source, Read),

        // x87
        (0xd8 | 0xda | 0xdc | 0xde, _)      => LOAD,
        (0xd9 | 0xdf, 0 | 4 | 5)            => LOAD,
        (0xdb, 0 | 5) | (0xdd, 0 | 4)       => LOAD,
        (0xd9, 2 | 3 | 6 | 7)               => STORE,
        (0xdb, 1..=3 | 7)                   => STORE,
        (0xdd | 0xdf, 1..=3 | 6 | 7)        => STORE,

        _ => return None,
    })
}

/// Map 1 is that of `0f`, and map 2 that of `0f 38`.
#[inline]
#[rustfmt::skip]
pub(super) fn escaped(map: u8, selector: Selector, opcode: u8, digit: u8) -> Option<Form> {
    Some(match (map, opcode, digit, selector) {
        (1, 0xb6 | 0xbe, ..)                => TO_REGISTER.bytes(1).with(EXTENDS), // movzx, movsx
        (1, 0xb7 | 0xbf, ..)                => TO_REGISTER.bytes(2),
        (1, 0x40..=0x4f | 0xaf, ..)         => TO_REGISTER,                 // cmov, imul
        (1, 0x90..=0x9f, ..)                => STORE.bytes(1),              // set
        (1, 0xb0 | 0xb1, ..)                => COMPARE_AND_EXCHANGE.sized_by(opcode),
        (1, 0xc7, 1, _)                     => COMPARE_AND_EXCHANGE.scaled(8, Wide).with(RDX),
        (1, 0xc0 | 0xc1, ..)                => LOCKABLE.sized_by(opcode).with(REGISTER), // xadd
        (1, 0xa4 | 0xac, ..)                => UPDATE.sized().immediate(1), // shld, shrd
        (1, 0xa5 | 0xad, ..)                => UPDATE.sized(),
        (1, 0xbc | 0xbd, ..)                => TO_REGISTER,                 // bsf, tzcnt, ...
        (1, 0xb8, _, Pf3)                   => TO_REGISTER,                 // popcnt
        (1, 0xc3, _, Np)                    => STORE.sized(),               // movnti
        (1, 0xa0 | 0xa8, ..)                => PUSH,                        // of %fs and %gs
        (1, 0xa1 | 0xa9, ..)                => POP,

        // bt; then bts, btr and btc
        (1, 0xa3, ..)                       => Form::new(Operand::BitString, Read).sized(),
        (1, 0xba, 4, _)                     => LOAD.sized().immediate(1),
        (1, 0xab | 0xb3 | 0xbb, ..)         => BIT_UPDATE.sized(),
        (1, 0xba, 5..=7, _)                 => LOCKABLE.sized().immediate(1),

        (1, 0x00, 0 | 1, _)                 => STORE,               // sldt, str
        (1, 0x00, 2..=5, _)                 => LOAD,                // lldt, ltr, verr, verw
        (1, 0x01, 0 | 1 | 4, _)             => STORE,               // sgdt, sidt, smsw
        (1, 0x01, 2 | 3 | 6, _)             => LOAD,                // lgdt, lidt, lmsw
        (1, 0x02 | 0x03, ..)                => LOAD.with(REGISTER), // lar, lsl
        (1, 0xae, 0, Np)                    => STORE,               // fxsave
        (1, 0xae, 1 | 5, Np)                => LOAD,                // fxrstor, xrstor
        (1, 0xae, 4 | 6, Np)                => UPDATE,              // xsave, xsaveopt
        (1, 0xae, 7, Np | P66)              => LOAD,                // clflush, clflushopt
        (1, 0xae, 6, P66)                   => LOAD,                // clwb
        (1, 0xc7, 3, Np)                    => LOAD,                // xrstors
        (1, 0xc7, 4 | 5, Np)                => STORE,               // xsavec, xsaves
        (1, 0x78, _, Np) | (1, 0xc7, 7, Np) => STORE,               // vmread, vmptrst
        (1, 0x79, _, Np)                    => LOAD,                // vmwrite
        (1, 0xc7, 6, Np | P66 | Pf3)        => LOAD,                // vmptrld, vmclear, vmxon
        (2, 0x80..=0x82, _, P66)            => LOAD,                // invept, invvpid, invpcid

        (2, 0xf0, _, Np | P66)              => TO_REGISTER,         // movbe
        (2, 0xf1, _, Np | P66)              => STORE.sized(),
        (2, 0xf0, _, Pf2)                   => TO_REGISTER.bytes(1).with(EXTENDS), // crc32
        (2, 0xf1, _, Pf2)                   => TO_REGISTER,
        (2, 0xf6, _, P66 | Pf3)             => TO_REGISTER.scaled(4, Wide), // adcx, adox

        _ => return None,
    })
}
