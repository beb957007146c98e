// SPDX-License-Identifier: GPL-2.0

//! Decodes the loads and stores of two registers: `ldp`, `ldnp`, `ldpsw`, `stp`, `stnp` and `stgp`.

use super::instruction::{bytes, Instruction, Operand};
use crate::abstractions::code::access::Direction::{Read, Write};

const NON_TEMPORAL: u32 = 0b00;
const POST_INDEX: u32 = 0b01;
const PRE_INDEX: u32 = 0b11;

pub(super) fn decode(instruction: Instruction) -> Option<Operand> {
    let (mode, direction) = (instruction.bits(24, 23), instruction.load_or_store());
    let (scale, is_stgp) = match (instruction.is_simd(), instruction.size(), direction) {
        (false, 0b01, _) if mode == NON_TEMPORAL => return None,
        (false, 0b01, Write) => (4, true),
        (_, 0b00, _) | (false, 0b01, _) => (2, false),
        (false, 0b10, _) | (true, 0b01, _) => (3, false),
        (true, 0b10, _) => (4, false),
        _ => return None,
    };

    let (first, second) = (instruction.rt(), instruction.rt2());
    let loads_one_twice = direction == Read && first == second;
    let moves_its_data = matches!(mode, PRE_INDEX | POST_INDEX)
        && (instruction.base_is(first) || instruction.base_is(second));
    if loads_one_twice || (moves_its_data && !is_stgp) {
        return None;
    }

    let offset = match mode {
        POST_INDEX => 0,
        _ => instruction.signed(21, 15).wrapping_shl(scale),
    };
    let width = if is_stgp {
        16
    } else {
        bytes(scale.wrapping_add(1))
    };
    Some(instruction.access(offset, direction, width))
}
