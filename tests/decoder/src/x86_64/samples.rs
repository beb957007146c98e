// SPDX-License-Identifier: GPL-2.0

//! Checks recorded samples against their registers and the text of the running kernel.
//!
//! Unlike `vmlinux`, that text has been patched by the alternatives, as the module saw it.

use super::{after::Changes, flow, reference, Tally};
use crate::{
    abstractions::code::access::{Access, Credit},
    before::Leads,
    memory::Memory,
    script::{hex, Line},
    stopped::Cpu,
    tally::Truth,
};
use anyhow::{Context, Result};
use iced_x86::{Instruction, Mnemonic, Register};
use std::{collections::BTreeMap, io::BufRead};

/// As `perf script` names them, in the order of their numbers.
const REGISTERS: &str = "AX CX DX BX SP BP SI DI R8 R9 R10 R11 R12 R13 R14 R15";

struct Kernel {
    kcore: Memory,
    symbols: BTreeMap<u64, String>,
}

impl Kernel {
    fn open() -> Result<Self> {
        let kallsyms = std::fs::read_to_string("/proc/kallsyms")?;
        let entry = |line: &str| Some((hex(line.get(..16)?)?, line.get(19..)?.to_owned()));
        let symbols = kallsyms.lines().filter_map(entry).collect();
        Ok(Self {
            kcore: Memory::running()?,
            symbols,
        })
    }

    fn percpu_offset(&self, cpu: u64) -> Result<u64> {
        let found = self
            .symbols
            .iter()
            .find(|(_, name)| *name == "__per_cpu_offset");
        let (address, _) = found.context("kallsyms lacks __per_cpu_offset")?;
        self.kcore.read_u64(address + 8 * cpu)
    }

    fn instruction(&self, address: u64) -> Result<(Instruction, Vec<u8>)> {
        let words = [
            self.kcore.read_u64(address)?,
            self.kcore.read_u64(address + 8)?,
        ];
        let code = words.map(u64::to_ne_bytes).concat();
        Ok((reference::parse(&code, address), code))
    }

    /// From the symbol before `address` to the next.
    fn function(&self, address: u64) -> Result<Vec<Instruction>> {
        let start = self.symbols.range(..=address).next_back();
        let end = self.symbols.range(address + 1..).next();
        let ((&start, _), (&end, _)) = start.zip(end).context("there is no symbol")?;
        let (mut all, mut next) = (Vec::new(), start);
        while next < end.min(start + (64 << 10)) {
            all.push(self.instruction(next)?.0);
            next = all[all.len() - 1].next_ip();
        }
        Ok(all)
    }
}

/// A sample that follows an access, at a place that its function has no jump to, counts as missed
/// if nothing was credited.
pub(crate) fn compare(script: impl BufRead) -> Result<Tally> {
    let kernel = Kernel::open()?;
    let (mut tally, mut functions, mut offsets) = (Tally::default(), Vec::new(), BTreeMap::new());

    for text in script.lines() {
        let text = text?;
        let (line, mut cpu) = parse(&text).with_context(|| text.clone())?;
        let credit = line.credit(cpu.ip);
        if cpu.ip >> 63 == 0 || matches!(credit, Credit::Idle | Credit::HeldBack) {
            continue;
        }
        if let std::collections::btree_map::Entry::Vacant(slot) = offsets.entry(line.cpu) {
            slot.insert(kernel.percpu_offset(line.cpu)?);
        }
        cpu.gs_base = offsets[&line.cpu];
        let has_it =
            |all: &&Vec<Instruction>| all.binary_search_by_key(&cpu.ip, Instruction::ip).is_ok();
        if !functions.iter().any(|all| has_it(&all)) {
            functions.push(kernel.function(cpu.ip)?);
        }
        let function = functions
            .iter()
            .find(has_it)
            .with_context(|| format!("no instruction: {text}"))?;
        check(&mut tally, &kernel, function, &cpu, credit)?;
    }
    Ok(tally)
}

fn check(
    tally: &mut Tally,
    kernel: &Kernel,
    function: &[Instruction],
    cpu: &Cpu,
    credit: Credit,
) -> Result<()> {
    let (Credit::Access(answer, address) | Credit::Lost(answer, address)) = credit else {
        let is_join = function
            .iter()
            .any(|each| each.near_branch_target() == cpu.ip);
        let falls =
            |each: &&Instruction| each.next_ip() == cpu.ip && flow::leads(each) == Leads::Next;
        let last = function
            .iter()
            .find(falls)
            .filter(|_| !is_join)
            .copied()
            .unwrap_or_default();
        tally.record(last.code(), &[], reference::judge(&last, cpu), None);
        return Ok(());
    };
    let (instruction, code) = kernel.instruction(address)?;
    let following = kernel.instruction(instruction.next_ip())?.0;
    let is_whole = kernel
        .function(address)?
        .iter()
        .any(|each| each.ip() == address);
    let leads_here = [address, instruction.next_ip()].contains(&cpu.ip)
        || flow::destination(&following, cpu.flags) == Some(cpu.ip);
    if !is_whole || !leads_here {
        tally.fail(
            instruction.code(),
            &code,
            format!("it is not just before {:x}", cpu.ip),
        );
        return Ok(());
    }

    let truth = match address == cpu.ip {
        true => reference::judge_with_bit_offset(&instruction, cpu),
        false => finished(
            &instruction,
            cpu,
            answer,
            matches!(credit, Credit::Lost(..)),
        ),
    };
    tally.record(instruction.code(), &code, truth, Some(answer));
    Ok(())
}

/// Where the registers have lost the address, that of `answer` stands in. `steps.rs` checks those.
fn finished(instruction: &Instruction, after: &Cpu, answer: Access, is_lost: bool) -> Truth {
    let changes = Changes::of(instruction, after.flags);
    let with_overwritten = |unknown: u64| {
        let mut before = after.clone();
        for (number, value) in before.general.iter_mut().enumerate() {
            *value = match (changes.overwritten >> number) & 1 {
                0 => value.wrapping_add_signed(-changes.steps[number]),
                _ => unknown,
            };
        }
        if instruction.mnemonic() == Mnemonic::Leave {
            before.general[Register::RBP.number()] = after.general[Register::RSP.number()] - 8;
        }
        reference::judge_with_bit_offset(instruction, &before)
    };
    let (truth, is_gone) = (
        with_overwritten(1),
        with_overwritten(1) != with_overwritten(2),
    );
    match truth {
        Truth::Is(access) if is_gone => Truth::Is(Access {
            address: answer.address,
            ..access
        }),
        Truth::Is(_) if is_lost && instruction.is_string_instruction() => Truth::Is(answer),
        _ => truth,
    }
}

fn parse(line: &str) -> Option<(Line, Cpu)> {
    let line = Line::parse(line)?;
    let mut cpu = Cpu {
        ip: line.register("IP")?,
        flags: line.register("FLAGS")?,
        ..Cpu::default()
    };
    for (slot, name) in cpu.general.iter_mut().zip(REGISTERS.split(' ')) {
        *slot = line.register(name)?;
    }
    Some((line, cpu))
}
