// SPDX-License-Identifier: GPL-2.0

//! Puts registers into what a decoder says of one instruction.

use crate::{
    abstractions::code::access::{Access, Code, Registers},
    credit::{
        formula::Formula,
        isa::{Address, Decoded, InstructionSet},
    },
};

/// The access that the instruction is about to make.
pub(crate) fn next_access<I: InstructionSet>(code: &Code, cpu: &impl Registers) -> Option<Access> {
    let decoded = I::decode(code, cpu.instruction_pointer());
    match decoded.map(|decoded| (decoded, decoded.address)) {
        Some((decoded, Address::At(address))) => Some(access(&decoded, address.value(cpu))),
        _ => I::element(&I::stream(code)?, cpu, false),
    }
}

/// Where it goes, if it is a conditional branch.
pub(crate) fn destination<I: InstructionSet>(code: &Code, cpu: &impl Registers) -> Option<u64> {
    let branch = I::branch(code, cpu.instruction_pointer())?;
    Some(match I::holds(&branch.condition, cpu) {
        true => branch.target,
        false => branch.next,
    })
}

/// What the decoder makes of the registers after an access.
#[derive(Debug)]
pub(crate) struct Afterwards {
    /// Its address means nothing if it is lost.
    pub(crate) access: Access,
    pub(crate) is_lost: bool,
    /// Whether it relies on a value that one register had before, and on the others being the same.
    pub(crate) is_recovered: bool,
}

impl Afterwards {
    pub(crate) fn of<I: InstructionSet, R: Registers>(
        code: &Code,
        decoded: &Decoded,
        [before, after]: [&R; 2],
    ) -> Option<Self> {
        let Address::At(formula) = decoded.address else {
            return Some(Self {
                access: I::element(&I::stream(code)?, after, true)?,
                is_lost: matches!(decoded.address, Address::UnknownElement),
                is_recovered: matches!(decoded.address, Address::Repeated { .. }),
            });
        };
        let mut is_recovered = false;
        let address = match I::changes_nothing_if(code) {
            Some(condition) if I::holds(&condition, after) => Some(formula),
            _ => decoded.afterwards(formula, |register| {
                is_recovered = true;
                Some(Formula::constant(before.general(register)))
            }),
        };
        Some(Self {
            access: access(decoded, address.map_or(0, |address| address.value(after))),
            is_lost: address.is_none(),
            is_recovered,
        })
    }
}

fn access(decoded: &Decoded, address: u64) -> Access {
    Access {
        address,
        direction: decoded.direction,
        width: decoded.width,
    }
}
