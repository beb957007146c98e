// SPDX-License-Identifier: GPL-2.0

//! Runs the decoder on every instruction of a kernel or a module, with random registers.

use super::Tally;
use crate::stopped::Cpu;
use anyhow::{ensure, Context, Result};
use fastrand::Rng;
use object::{Architecture, Object, ObjectSection, ObjectSymbol, SectionKind};
use std::collections::BTreeSet;

pub(crate) fn compare(paths: &[String]) -> Result<Tally> {
    let (mut tally, mut rng) = (Tally::default(), Rng::with_seed(1));
    for path in paths {
        compare_file(path, &mut tally, &mut rng).with_context(|| path.clone())?;
    }
    Ok(tally)
}

fn compare_file(path: &str, tally: &mut Tally, rng: &mut Rng) -> Result<()> {
    let data = std::fs::read(path)?;
    let file = object::File::parse(&*data)?;
    ensure!(
        file.architecture() == Architecture::X86_64,
        "not for x86-64, as the first file is"
    );

    for section in file.sections().filter(|s| s.kind() == SectionKind::Text) {
        let text = section.data()?;
        // Data amid the code can throw the walk out of step, but only until the next symbol.
        let symbols: BTreeSet<_> = file
            .symbols()
            .filter(|symbol| symbol.section_index() == Some(section.index()))
            .map(|symbol| symbol.address().wrapping_sub(section.address()) as usize)
            .collect();

        let mut offset = 0;
        while offset < text.len() {
            let instruction = tally.check(&text[offset..], Cpu::random(rng));
            let next = offset + instruction.len();
            offset = *symbols.range(offset + 1..=next).next().unwrap_or(&next);
        }
    }
    Ok(())
}
