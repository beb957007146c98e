// SPDX-License-Identifier: GPL-2.0

//! Single-steps a program, and checks what would be credited at each stop against what just ran.

use super::{decode::Native, reference};
use crate::{
    abstractions::code::access::{Access, Credit},
    arrival::Arrivals,
    credit::{credit, Interrupt},
    elf::ElfImage,
    heap::index_of,
    process::Process,
    stopped::{Cpu, Stopped},
    tally::Truth,
};
use anyhow::{bail, Context, Result};
use iced_x86::Instruction;
use nix::{
    sys::{
        ptrace,
        signal::Signal,
        wait::{waitpid, WaitStatus},
    },
    unistd::Pid,
};
use serde_json::{json, Value};
use std::{collections::BTreeMap, ffi::OsString};

const EXAMPLES: usize = 10;

/// An instruction, and its access by the registers that it started with.
#[derive(Clone, Copy)]
struct Step(Instruction, Truth);

pub(crate) fn compare(most: usize, command: &[String]) -> Result<Value> {
    let command: Vec<_> = command.iter().map(OsString::from).collect();
    let process = Process::start(&command).with_context(|| format!("{:?}", command[0]))?;
    let image = ElfImage::of_program(&process.executable()?, process.entry_point()?)?;
    let (index, arrivals) = (index_of::<Native>(&image), Arrivals::<Native>::new(&image));

    let mut counts = BTreeMap::from(["steps", "confirmed", "lost", "wrong"].map(|key| (key, 0)));
    let mut count = |key| *counts.entry(key).or_default() += 1;
    let mut examples = BTreeMap::new();
    // The next step, the last, and the one before that.
    let mut steps = [Step(Instruction::default(), Truth::Nothing); 3];
    for _ in 0..most {
        let cpu = registers(process.id())?;
        let next = reference::parse(image.bytes(cpu.ip).unwrap_or_default(), cpu.ip);
        steps = [
            Step(next, reference::judge_with_bit_offset(&next, &cpu)),
            steps[0],
            steps[1],
        ];

        let stopped = Stopped::new(&cpu, &image);
        let arrival = arrivals.source(&stopped);
        let credit = credit(Some(&index), &stopped, Interrupt::Maskable);
        count("steps");
        if !is_true(arrival, credit, &steps) {
            count("wrong");
            if examples.len() < EXAMPLES {
                let last = steps[1].0.ip();
                let what = format!("after {last:x}: {arrival:x?}, {credit:x?}");
                examples.insert(format!("{:x}", cpu.ip), what);
            }
        } else if let Credit::Access(..) = credit {
            count("confirmed");
        } else if let Credit::Lost(..) = credit {
            count("lost");
        }
        if !step(process.id())? {
            break;
        }
    }
    let mut result = json!(counts);
    result["examples"] = json!(examples);
    Ok(result)
}

fn is_true(arrival: Option<u64>, credit: Credit, [next, last, before_last]: &[Step; 3]) -> bool {
    // A repetition stops after each round, at its own address.
    let is_repeating = last.0.ip() == next.0.ip() && next.0.is_string_instruction();
    if arrival.is_some_and(|source| source != last.0.ip()) && !is_repeating {
        return false;
    }
    let (Credit::Access(mut access, address) | Credit::Lost(mut access, address)) = credit else {
        return true;
    };
    let Step(instruction, truth) = match last.0.is_jcc_short_or_near() {
        _ if address == next.0.ip() && next.0.is_string_instruction() => next,
        true => before_last,
        false => last,
    };
    match (credit, *truth) {
        (Credit::Lost(..), Truth::Is(Access { address, .. })) => access.address = address,
        // Nothing shows that a repetition had no round.
        (Credit::Lost(..), _) if instruction.is_string_instruction() => {
            return instruction.ip() == address
        }
        _ => {}
    }
    instruction.ip() == address && truth.allows(access)
}

fn registers(process: Pid) -> Result<Cpu> {
    let r = ptrace::getregs(process)?;
    Ok(Cpu {
        ip: r.rip,
        general: [
            r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi, r.r8, r.r9, r.r10, r.r11,
            r.r12, r.r13, r.r14, r.r15,
        ],
        flags: r.eflags,
        gs_base: r.gs_base,
    })
}

/// Returns whether the program is still there.
fn step(process: Pid) -> Result<bool> {
    ptrace::step(process, None)?;
    match waitpid(process, None)? {
        WaitStatus::Stopped(_, Signal::SIGTRAP) => Ok(true),
        WaitStatus::Exited(_, 0) => Ok(false),
        other => bail!("give a program that succeeds and gets no signal: {other:?}"),
    }
}
