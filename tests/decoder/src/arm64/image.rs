// SPDX-License-Identifier: GPL-2.0

//! Runs the decoder on every instruction of a kernel or a module, with random registers.

use super::{
    cpu::Cpu,
    llvm::{Listing, ALL_EXTENSIONS},
    text, Tally,
};
use anyhow::{Context, Result};
use fastrand::Rng;

pub(crate) fn compare(paths: &[String]) -> Result<Tally> {
    let mut words = Vec::new();
    for path in paths {
        words.extend(read(path).with_context(|| path.clone())?);
    }
    let listing = Listing::new(&words, ALL_EXTENSIONS)?;

    let (mut tally, mut rng) = (Tally::default(), Rng::with_seed(1));
    for word in words {
        tally.check_all(&listing, word, &Cpu::random(&mut rng));
    }
    Ok(tally)
}

fn read(path: &str) -> Result<Vec<u32>> {
    let data = std::fs::read(path)?;
    let instructions = text::instructions(&object::File::parse(&*data)?)?;
    Ok(instructions.into_iter().map(|(_, word)| word).collect())
}
