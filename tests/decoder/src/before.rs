// SPDX-License-Identifier: GPL-2.0

//! Asks for the instruction before every place in a kernel, and sets that against a disassembler.

use crate::{
    abstractions::code::access::{Image, Registers},
    arrival::Arrivals,
    credit::isa::InstructionSet,
    elf::ElfImage,
    heap::index_of,
    stopped::Stopped,
};
use anyhow::{Context, Result};
use fastrand::Rng;
use object::{File, Object, ObjectSymbol};
use serde_json::{json, Value};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// With this many random states, some state is all but sure to suit a conditional branch.
const STATES: usize = 64;
const EXAMPLES: usize = 20;

/// Where an instruction leads, by the disassembler.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Leads {
    Next,
    /// To the next, but it may be there only to fill a gap.
    Padding,
    Branch(u64),
    Jump(u64),
    /// To other code, which comes back to the next.
    Call(Option<u64>),
    Nowhere,
}

/// What the registers say of an instruction that may just have run.
pub(crate) enum Verdict {
    Possible,
    Impossible,
    /// It changes nothing, so it is possible if one of the ways to it is.
    AsItsWays,
}

/// A reference disassembler's reading of a kernel.
pub(crate) trait Reference: Sized {
    type Module: InstructionSet;
    type Cpu: Registers;
    /// The size of the kernel's `struct exception_table_entry`.
    const FIXUP_SIZE: usize = 12;

    fn read(image: &ElfImage, symbols: &BTreeSet<u64>) -> Result<Self>;
    /// Each instruction's address, its length and where it leads.
    fn steps(&self) -> impl Iterator<Item = (u64, u64, Leads)>;
    fn random_cpu(ip: u64, rng: &mut Rng) -> Self::Cpu;
    fn judge(&self, source: u64, place: u64, cpu: &Self::Cpu) -> Verdict;
}

/// How control can come to each instruction.
#[derive(Default)]
struct Ways {
    sources: BTreeMap<u64, Vec<u64>>,
    /// Where it can also come from elsewhere: by a call, a return, a static key or a fault.
    entries: HashSet<u64>,
    /// For each place after padding that never runs, where that starts.
    after_dead_padding: HashMap<u64, u64>,
}

impl Ways {
    fn of<R: Reference>(reference: &R, file: &File, image: &ElfImage) -> Result<Self> {
        let mut ways = Self::default();
        // Only a jump leads to the cold part of a function, and `$x` only marks code.
        let is_entry = |name: &str| !name.contains(".cold") && !name.starts_with(['$', '.']);
        let functions = file.symbols().filter(|s| s.name().is_ok_and(is_entry));
        ways.entries.extend(functions.map(|s| s.address()));

        let keys = detours(file, image, "___jump_table", 16)?;
        let fixups = detours(file, image, "___ex_table", R::FIXUP_SIZE)?;
        let mut jumps = HashMap::<_, Vec<_>>::new();
        for (address, length, leads) in reference.steps() {
            let next = address + length;
            match leads {
                Leads::Branch(to) | Leads::Jump(to) => jumps.entry(to).or_default().push(address),
                Leads::Call(to) => ways.entries.extend(to.into_iter().chain([next])),
                _ => {}
            }
            if let (Some(&to), Leads::Jump(_)) = (keys.get(&address), leads) {
                ways.entries.extend([to, next]);
            }
            let detours = [keys.get(&address), fixups.get(&address)].into_iter();
            ways.entries
                .extend(detours.flatten().filter(|&&to| to != next));
        }

        let mut falling = None;
        for (address, length, leads) in reference.steps() {
            let mut sources = jumps.remove(&address).unwrap_or_default();
            sources.extend(falling.filter(|&(_, end)| end == address).map(|(at, _)| at));
            let is_reached = !sources.is_empty() || ways.entries.contains(&address);
            let goes_on = match leads {
                Leads::Next | Leads::Branch(_) => true,
                Leads::Padding if is_reached => true,
                Leads::Padding => {
                    ways.after_dead_padding.insert(address + length, address);
                    false
                }
                _ => false,
            };
            falling = goes_on.then_some((address, address + length));
            ways.sources.insert(address, sources);
        }
        Ok(ways)
    }

    fn is_possible<R: Reference>(&self, reference: &R, way: (u64, u64), cpu: &R::Cpu) -> bool {
        let (mut pending, mut seen) = (vec![way], HashSet::new());
        while let Some((source, place)) = pending.pop() {
            match reference.judge(source, place, cpu) {
                Verdict::Impossible => {}
                Verdict::AsItsWays if !self.entries.contains(&source) => {
                    let earlier = self.sources[&source].iter().map(|&each| (each, source));
                    pending.extend(earlier.filter(|&way| seen.insert(way)));
                }
                _ => return true,
            }
        }
        false
    }

    fn is_the_only_one<R: Reference>(&self, reference: &R, source: u64, cpu: &R::Cpu) -> bool {
        let place = cpu.instruction_pointer();
        let sources = &self.sources[&place];
        let mut others = sources.iter().filter(|&&other| other != source);
        sources.contains(&source)
            && !self.entries.contains(&place)
            && !others.any(|&other| self.is_possible(reference, (other, place), cpu))
    }
}

/// From the instruction of each entry in one of the kernel's tables, to where it may lead.
fn detours(file: &File, image: &ElfImage, name: &str, size: usize) -> Result<HashMap<u64, u64>> {
    let bound = |end| {
        let symbol = file.symbol_by_name(&format!("__{end}{name}"));
        symbol.map(|symbol| symbol.address())
    };
    let target = |field: u64| {
        let distance = i32::from_le_bytes(*image.bytes(field)?.first_chunk()?);
        Some(field.wrapping_add_signed(distance.into()))
    };
    let entries = (bound("start").unwrap_or(0)..bound("stop").unwrap_or(0)).step_by(size);
    let pairs = entries.map(|entry| target(entry).zip(target(entry + 4)));
    pairs.collect::<Option<_>>().context("a table is cut short")
}

pub(crate) fn compare<R: Reference>(vmlinux: &[u8]) -> Result<Value> {
    let (file, image) = (File::parse(vmlinux)?, ElfImage::of_kernel(vmlinux)?);
    let symbols = file.symbols().map(|symbol| symbol.address());
    let reference = R::read(&image, &symbols.collect())?;
    let ways = Ways::of(&reference, &file, &image)?;
    let arrivals = Arrivals::<R::Module>::new(&image);

    let mut rng = Rng::with_seed(1);
    // For the places with one way and those with several: how many there are, and have an answer.
    let (mut single, mut several) = ([0; 2], [0; 2]);
    let (mut wrong, mut unanswered) = (Vec::new(), Vec::new());
    for place in image.range().step_by(R::Module::ALIGNMENT as usize) {
        let sources = ways.sources.get(&place);
        let count = sources.map_or(0, Vec::len);
        let (mut is_answered, mut is_wrong) = (false, false);
        for _ in 0..if count == 0 { 1 } else { STATES } {
            let cpu = R::random_cpu(place, &mut rng);
            let is_possible = |&source: &u64| ways.is_possible(&reference, (source, place), &cpu);
            let can_occur = || sources.into_iter().flatten().any(is_possible);
            if let Some(source) = arrivals.source(&Stopped::new(&cpu, &image)) {
                let is_listed = sources.is_some_and(|sources| sources.contains(&source));
                // No CPU comes here with registers that rule out every way.
                if count > 0 && !is_listed && !ways.entries.contains(&place) && !can_occur() {
                    continue;
                }
                is_answered = true;
                is_wrong |= match count {
                    0 => {
                        ways.after_dead_padding.get(&place) != Some(&source)
                            || ways.entries.contains(&place)
                    }
                    _ => !ways.is_the_only_one(&reference, source, &cpu),
                };
                if count == 1 {
                    break;
                }
            }
        }
        wrong.extend(is_wrong.then_some(place));
        let counts = match count {
            _ if ways.entries.contains(&place) => continue,
            0 => continue,
            1 => &mut single,
            _ => &mut several,
        };
        *counts = [counts[0] + 1, counts[1] + usize::from(is_answered)];
        unanswered.extend((count == 1 && !is_answered).then_some(place));
    }

    let some_of = |places: &[u64]| -> Vec<_> {
        let spread = places.iter().step_by(places.len() / EXAMPLES + 1);
        spread.map(|place| format!("{place:x}")).collect()
    };
    Ok(json!({
        "text_bytes": image.range().count(),
        "index_bytes": index_of::<R::Module>(&image).size(),
        "one_way": { "places": single[0], "answered": single[1] },
        "several_ways": { "places": several[0], "answered_in_some_state": several[1] },
        "wrong": wrong.len(),
        "examples": { "wrong": some_of(&wrong), "unanswered": some_of(&unanswered) },
    }))
}
