// SPDX-License-Identifier: GPL-2.0

//! Where LLVM's text says that instructions lead, and what they leave in a register.

use super::{
    assembly::Assembly,
    cpu::Cpu,
    decode::Native,
    llvm::{Listing, ALL_EXTENSIONS},
    reference::{number, value},
};
use crate::{
    abstractions::code::access::{Image, Registers},
    before::{Leads, Reference, Verdict},
    credit::isa::{bit, Flow, InstructionSet},
    elf::ElfImage,
    evaluate,
};
use anyhow::{ensure, Result};
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};

fn leads(assembly: &Assembly, address: u64) -> Leads {
    let label = || {
        value(
            assembly.operands[assembly.operands.len() - 1],
            &Cpu::default(),
        )
    };
    let target = || address.wrapping_add(label());
    match assembly.mnemonic {
        "b" => Leads::Jump(target()),
        "bl" => Leads::Call(Some(target())),
        _ if assembly.starts_with_any(&["b.", "bc.", "cbz", "cbnz", "tbz", "tbnz"]) => {
            Leads::Branch(target())
        }
        "brk" | "hlt" | "svc" | "hvc" | "smc" | "udf" => Leads::Call(None),
        _ if assembly.starts_with_any(&["blr", "dcps"]) => Leads::Call(None),
        "br" | "drps" => Leads::Nowhere,
        _ if assembly.starts_with_any(&["bra", "ret", "eret"]) => Leads::Nowhere,
        _ => Leads::Next,
    }
}

/// Where a conditional branch at `address` goes with these registers.
fn destination(assembly: &Assembly, address: u64, cpu: &Cpu) -> Option<u64> {
    let Leads::Branch(target) = leads(assembly, address) else {
        return None;
    };
    let [n, z, c, v] = [31, 30, 29, 28].map(|position| (cpu.pstate >> position) & 1 == 1);
    let operand = |position: usize| value(assembly.operands[position], cpu);
    let is_taken = match assembly.mnemonic.rsplit('.').next()? {
        "cbz" => operand(0) == 0,
        "cbnz" => operand(0) != 0,
        "tbz" => (operand(0) >> operand(1)) & 1 == 0,
        "tbnz" => (operand(0) >> operand(1)) & 1 == 1,
        "eq" => z,
        "ne" => !z,
        "hs" => c,
        "lo" => !c,
        "mi" => n,
        "pl" => !n,
        "vs" => v,
        "vc" => !v,
        "hi" => c && !z,
        "ls" => !c || z,
        "ge" => n == v,
        "lt" => n != v,
        "gt" => !z && n == v,
        "le" => z || n != v,
        "al" | "nv" => true,
        other => panic!("the condition {other} is not known"),
    };
    Some(if is_taken {
        target
    } else {
        address.wrapping_add(4)
    })
}

/// The register that a `mov`, an `add` of a constant or an `adr` sets, its value, and its sources.
fn assignment(assembly: &Assembly, address: u64, cpu: &Cpu) -> Option<(u8, u64, u32)> {
    let to = number(assembly.operands.first().filter(|to| to.starts_with('x'))?)?;
    let plus =
        |from, constant: u64| Some((value(from, cpu).wrapping_add(constant), bit(number(from)?)));
    let (value, sources) = match (assembly.mnemonic, &assembly.operands[1..]) {
        ("mov", [from]) if number(from).is_some() => plus(from, 0)?,
        ("add", [from, constant]) if constant.starts_with('#') => plus(from, value(constant, cpu))?,
        ("add", [from, constant, "lsl #12"]) if constant.starts_with('#') => {
            plus(from, value(constant, cpu) << 12)?
        }
        ("adr", [label]) => (address.wrapping_add(value(label, cpu)), 0),
        ("adrp", [label]) => ((address & !0xfff).wrapping_add(value(label, cpu)), 0),
        _ => return None,
    };
    Some((to, value, sources))
}

/// Whatever the module says of a valid instruction's flow must be so.
pub(crate) fn check(word: u32, assembly: &Assembly, cpu: &Cpu) -> Result<()> {
    let code = cpu.window(word);
    let (Some((_, flow)), false) = (
        Native::survey(&code, cpu.pc),
        assembly.mnemonic == "invalid",
    ) else {
        return Ok(());
    };
    let is_right = match (flow, leads(assembly, cpu.pc)) {
        (Flow::Branch(to), Leads::Branch(target))
        | (Flow::Jump(to), Leads::Jump(target))
        | (Flow::Call(to), Leads::Call(Some(target))) => to == target,
        (Flow::Next | Flow::Unmask | Flow::Away, Leads::Next) => true,
        (Flow::Away | Flow::Breakpoint, Leads::Call(None)) => true,
        (Flow::IndirectJump(register), Leads::Nowhere) => {
            number(assembly.operands[0]).unwrap_or(31) == register
        }
        (Flow::Stop, Leads::Nowhere) => true,
        // Only an external debugger can run these, and the kernel has none of the others.
        (Flow::Next, Leads::Nowhere) => assembly.mnemonic.ends_with("sppc"),
        _ => false,
    };
    ensure!(is_right, "it does not lead as {flow:x?}");
    let went = evaluate::destination::<Native>(&code, cpu);
    ensure!(
        went == destination(assembly, cpu.pc, cpu),
        "it does not go to {went:x?}"
    );
    if let Some(found) = Native::assignment(&code, cpu.pc) {
        let answer = (
            found.register,
            found.value.value(cpu),
            found.value.sources(),
        );
        ensure!(
            assignment(assembly, cpu.pc, cpu) == Some(answer),
            "it is not {found:x?}"
        );
    }
    Ok(())
}

pub(crate) struct Disassembly {
    words: BTreeMap<u64, u32>,
    listing: Listing,
}

impl Reference for Disassembly {
    type Module = Native;
    type Cpu = Cpu;

    fn read(image: &ElfImage, _: &BTreeSet<u64>) -> Result<Self> {
        let word = |address| {
            Some((
                address,
                u32::from_le_bytes(*image.bytes(address)?.first_chunk()?),
            ))
        };
        let words: BTreeMap<_, _> = image.range().step_by(4).filter_map(word).collect();
        let listing = Listing::new(&words.values().copied().collect::<Vec<_>>(), ALL_EXTENSIONS)?;
        Ok(Self { words, listing })
    }

    fn steps(&self) -> impl Iterator<Item = (u64, u64, Leads)> {
        let step = |(&address, &word)| (address, 4, leads(&self.listing.get(word), address));
        self.words.iter().map(step)
    }

    fn random_cpu(pc: u64, rng: &mut Rng) -> Cpu {
        let mut cpu = Cpu {
            pc,
            ..Cpu::random(rng)
        };
        // Then a `cbz` can be taken.
        if rng.bool() {
            cpu.x = [0; 31];
        }
        cpu
    }

    fn judge(&self, source: u64, place: u64, cpu: &Cpu) -> Verdict {
        let assembly = self.listing.get(self.words[&source]);
        match (
            destination(&assembly, source, cpu),
            assignment(&assembly, source, cpu),
        ) {
            (Some(to), _) if to != place => Verdict::Impossible,
            (_, Some((to, value, sources)))
                if sources & bit(to) == 0 && cpu.general(to) != value =>
            {
                Verdict::Impossible
            }
            _ => Verdict::Possible,
        }
    }
}
