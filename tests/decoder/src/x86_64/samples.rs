// SPDX-License-Identifier: GPL-2.0

//! Checks recorded samples against their registers and the text of the running kernel.
//!
//! Unlike `vmlinux`, that text has been patched by the alternatives, as the module saw it.

use super::{cpu::Cpu, reference, Tally};
use crate::{
    abstractions::access::Access,
    kcore::Kcore,
    script::{hex, Line},
    tally::Truth,
};
use anyhow::{Context, Result};
use iced_x86::Instruction;
use std::io::BufRead;

/// As `perf script` names them, in the order of their numbers.
const REGISTERS: &str = "AX CX DX BX SP BP SI DI R8 R9 R10 R11 R12 R13 R14 R15";

pub(crate) fn compare(script: impl BufRead) -> Result<Tally> {
    let kcore = Kcore::open()?;
    let percpu_offsets = symbol("__per_cpu_offset")?;
    let mut tally = Tally::default();

    for line in script.lines() {
        let line = line?;
        let (number, mut cpu, answer) = parse(&line).with_context(|| line.clone())?;
        if cpu.ip >> 63 == 0 {
            continue;
        }
        cpu.gs_base = kcore.read_u64(percpu_offsets + 8 * number)?;
        let words = [kcore.read_u64(cpu.ip)?, kcore.read_u64(cpu.ip + 8)?];
        let code = words.map(u64::to_ne_bytes).concat();

        let instruction = reference::parse(&code, cpu.ip);
        let mut truth = reference::judge(&instruction, &cpu);
        if let Truth::Is(access) = &mut truth {
            let distance = distance_to_bit(&instruction, &cpu).unwrap_or(0);
            access.address = access.address.wrapping_add_signed(distance);
        }
        tally.record(instruction.code(), &code, truth, answer);
    }
    Ok(tally)
}

fn distance_to_bit(instruction: &Instruction, cpu: &Cpu) -> Option<i64> {
    let register = reference::bit_offset_register(instruction)?;
    let size = register.size() as i64;
    let unused_bits = 64 - 8 * size;
    let bit = (reference::value(register, cpu)? << unused_bits) as i64 >> unused_bits;
    Some(bit.div_euclid(8 * size) * size)
}

fn symbol(name: &str) -> Result<u64> {
    let kallsyms = std::fs::read_to_string("/proc/kallsyms")?;
    let is_it = |line: &&str| line.split(' ').nth(2) == Some(name);
    let address = kallsyms.lines().find(is_it).and_then(|l| hex(&l[..16]));
    address.with_context(|| format!("kallsyms lacks {name}"))
}

fn parse(line: &str) -> Option<(u64, Cpu, Option<Access>)> {
    let line = Line::parse(line)?;
    let mut cpu = Cpu {
        ip: line.register("IP")?,
        ..Cpu::default()
    };
    for (slot, name) in cpu.general.iter_mut().zip(REGISTERS.split(' ')) {
        *slot = line.register(name)?;
    }
    Some((line.cpu, cpu, line.access))
}
