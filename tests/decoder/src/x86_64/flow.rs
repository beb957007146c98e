// SPDX-License-Identifier: GPL-2.0

//! Where iced-x86 says that instructions end and lead, and what they leave in a register.

use super::{
    cpu::window,
    decode::Native,
    exchange::{flags_of_exchange, ARITHMETIC_FLAGS},
    reference::{self, number},
};
use crate::{
    abstractions::code::access::Image,
    before::{Leads, Reference, Verdict},
    credit::isa::{bit, Flow, InstructionSet},
    elf::ElfImage,
    evaluate,
    stopped::Cpu,
};
use anyhow::{ensure, Result};
use fastrand::Rng;
use iced_x86::{
    ConditionCode, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
    Register,
};
use std::collections::{BTreeMap, BTreeSet};

pub(crate) fn leads(instruction: &Instruction) -> Leads {
    use Mnemonic::*;
    let target = instruction.near_branch_target();
    match (instruction.mnemonic(), instruction.flow_control()) {
        (Nop, _) => Leads::Padding,
        // The kernel returns from the trap of a warning, and the others leave for a while.
        (Ud2 | Syscall | Sysenter | Vmcall | Vmmcall | Vmlaunch | Vmresume | Vmrun, _) => {
            Leads::Next
        }
        (Vmgexit | Tdcall | Seamcall | Xabort | Xend, _) => Leads::Next,
        (Int3 | INVALID, _) | (_, FlowControl::Return | FlowControl::IndirectBranch) => {
            Leads::Nowhere
        }
        (_, FlowControl::Next) => Leads::Next,
        (_, FlowControl::UnconditionalBranch) => Leads::Jump(target),
        (_, FlowControl::ConditionalBranch | FlowControl::XbeginXabortXend) => {
            Leads::Branch(target)
        }
        (_, FlowControl::Call) => Leads::Call(Some(target)),
        _ => Leads::Call(None),
    }
}

/// Where a `jcc` goes with these flags.
pub(crate) fn destination(instruction: &Instruction, flags: u64) -> Option<u64> {
    use ConditionCode::*;
    let [carry, parity, zero, sign, overflow] = [0, 2, 6, 7, 11].map(|n| (flags >> n) & 1 == 1);
    let is_taken = match instruction.condition_code() {
        _ if !instruction.is_jcc_short_or_near() => return Option::None,
        None => unreachable!("a jcc has a condition"),
        o => overflow,
        no => !overflow,
        b => carry,
        ae => !carry,
        e => zero,
        ne => !zero,
        be => carry || zero,
        a => !carry && !zero,
        s => sign,
        ns => !sign,
        p => parity,
        np => !parity,
        l => sign != overflow,
        ge => sign == overflow,
        le => zero || sign != overflow,
        g => !zero && sign == overflow,
    };
    Some(if is_taken {
        instruction.near_branch_target()
    } else {
        instruction.next_ip()
    })
}

/// The register that a `mov`, a `lea` or an `xor` with itself sets, its value, and its sources.
fn assignment(instruction: &Instruction, cpu: &Cpu) -> Option<(u8, u64, u32)> {
    let (to, from) = (instruction.op0_register(), instruction.op1_register());
    let set_of = |registers: &[Register]| {
        let general = registers.iter().filter(|register| register.is_gpr());
        general.fold(0, |all, &register| all | bit(number(register) as u8))
    };
    let (value, sources) = match (instruction.mnemonic(), instruction.op1_kind()) {
        _ if !to.is_gpr32() && !to.is_gpr64() => return None,
        (Mnemonic::Mov, OpKind::Register) => (reference::value(from, cpu)?, set_of(&[from])),
        (Mnemonic::Mov, OpKind::Immediate32) => (instruction.immediate(1), 0),
        (Mnemonic::Xor, OpKind::Register) if from == to => (0, 0),
        (Mnemonic::Lea, _) => (
            instruction.virtual_address(1, 0, |register, _, _| reference::value(register, cpu))?,
            set_of(&[instruction.memory_base(), instruction.memory_index()]),
        ),
        _ => return None,
    };
    Some((
        number(to) as u8,
        value & (u64::MAX >> (64 - 8 * to.size())),
        sources,
    ))
}

fn is_inert(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Ud2
        || matches!(leads(instruction), Leads::Padding | Leads::Jump(_))
}

/// Whatever the module says of a valid instruction's flow must be so.
pub(crate) fn check(bytes: &[u8], instruction: &Instruction, cpu: &Cpu) -> Result<()> {
    if instruction.is_invalid() {
        return Ok(());
    }
    let (code, truth) = (window(bytes, cpu.ip), leads(instruction));
    if let Some((length, flow)) = Native::survey(&code, cpu.ip) {
        ensure!(length == instruction.len() as u64, "a length of {length}");
        // CPUs differ over a branch with the prefix 66, and compilers make none.
        let is_right = match (flow, truth) {
            (Flow::Branch(to), Leads::Branch(target)) => to == target || bytes.contains(&0x66),
            (Flow::Jump(to), Leads::Jump(target)) => to == target,
            (Flow::Call(to), Leads::Call(Some(target))) => to == target,
            (Flow::Next | Flow::Unmask | Flow::Padding, Leads::Next | Leads::Padding) => true,
            (Flow::Away, Leads::Call(_)) => true,
            (Flow::IndirectJump(register), Leads::Nowhere) => {
                usize::from(register) == number(instruction.op0_register())
            }
            (Flow::Stop | Flow::Breakpoint, Leads::Nowhere) => true,
            // These are for firmware and hypervisors, and the next instruction has no way in.
            (Flow::Next, Leads::Nowhere | Leads::Call(_)) => instruction.op_count() == 0,
            _ => false,
        };
        ensure!(is_right, "it does not lead as {flow:x?}");
    }
    if let Some(to) = evaluate::destination::<Native>(&code, cpu) {
        ensure!(
            destination(instruction, cpu.flags) == Some(to),
            "it does not go to {to:x}"
        );
    }
    if let Some(found) = Native::assignment(&code, cpu.ip) {
        let answer = (
            found.register,
            found.value.value(cpu),
            found.value.sources(),
        );
        ensure!(
            assignment(instruction, cpu) == Some(answer),
            "it is not {found:x?}"
        );
    }
    if let Some(changed) = Native::changed_registers(&code) {
        let mut factory = InstructionInfoFactory::new();
        for used in factory.info(instruction).used_registers() {
            let is_read = matches!(used.access(), OpAccess::Read | OpAccess::CondRead);
            let is_missed =
                used.register().is_gpr() && changed & bit(number(used.register()) as u8) == 0;
            ensure!(
                is_read || !is_missed,
                "it also changes {:?}",
                used.register()
            );
        }
    }
    let place = match truth {
        Leads::Jump(target) => target,
        _ => instruction.next_ip(),
    };
    // The kernel's NOPs all have the digit 0, and the others are hints that change nothing either.
    let is_harmless = is_inert(instruction) || instruction.mnemonic() == Mnemonic::Reservednop;
    ensure!(
        is_harmless || !Native::only_leads_to(place, &code, cpu.ip),
        "it has an effect"
    );
    Ok(())
}

pub(crate) struct Disassembly(BTreeMap<u64, Instruction>);

impl Disassembly {
    /// A `jne` after `lea step(%rax),%new` and `cmpxchg %new`, with flags that those cannot leave.
    fn is_impossible_retry(&self, branch: &Instruction, cpu: &Cpu) -> bool {
        let mut earlier = self.0.range(..branch.ip()).rev().map(|(_, each)| each);
        let (Some(exchange), Some(setup)) = (earlier.next(), earlier.next()) else {
            return false;
        };
        let new = exchange.op1_register();
        let is_loop = branch.mnemonic() == Mnemonic::Jne
            && (setup.mnemonic(), exchange.mnemonic()) == (Mnemonic::Lea, Mnemonic::Cmpxchg)
            && (setup.memory_base(), setup.memory_index()) == (Register::RAX, Register::None)
            && setup.op0_register() == new;
        is_loop && {
            let expected = cpu.general[number(new)].wrapping_sub(setup.memory_displacement64());
            let flags = flags_of_exchange(expected, cpu.general[0], new.is_gpr64());
            (flags ^ cpu.flags) & ARITHMETIC_FLAGS != 0
        }
    }
}

impl Reference for Disassembly {
    type Module = Native;
    type Cpu = Cpu;

    fn read(image: &ElfImage, symbols: &BTreeSet<u64>) -> Result<Self> {
        let (mut all, mut address) = (BTreeMap::new(), image.range().start);
        while address < image.range().end {
            let instruction = reference::parse(image.bytes(address).unwrap_or(&[0x06]), address);
            all.insert(address, instruction);
            // Data amid the code can throw the walk out of step, but only until the next symbol.
            let next = instruction.next_ip();
            address = *symbols.range(address + 1..=next).next().unwrap_or(&next);
        }
        Ok(Self(all))
    }

    fn steps(&self) -> impl Iterator<Item = (u64, u64, Leads)> {
        self.0
            .values()
            .map(|each| (each.ip(), each.len() as u64, leads(each)))
    }

    fn random_cpu(ip: u64, rng: &mut Rng) -> Cpu {
        let mut cpu = Cpu {
            ip,
            ..Cpu::random(rng)
        };
        // Then some assignments are not ruled out.
        if rng.bool() {
            cpu.general = [0; 16];
        }
        cpu
    }

    fn judge(&self, source: u64, place: u64, cpu: &Cpu) -> Verdict {
        let instruction = &self.0[&source];
        match (
            destination(instruction, cpu.flags),
            assignment(instruction, cpu),
        ) {
            (Some(to), _) if to != place => Verdict::Impossible,
            (_, Some((to, value, sources)))
                if sources & bit(to) == 0 && cpu.general[usize::from(to)] != value =>
            {
                Verdict::Impossible
            }
            _ if self.is_impossible_retry(instruction, cpu) => Verdict::Impossible,
            _ if is_inert(instruction) => Verdict::AsItsWays,
            _ => Verdict::Possible,
        }
    }
}
