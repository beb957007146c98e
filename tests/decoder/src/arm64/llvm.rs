// SPDX-License-Identifier: GPL-2.0

//! Has `llvm-mc` disassemble many words at once.

use super::assembly::Assembly;
use crate::script::hex;
use anyhow::{ensure, Context, Result};
use std::{
    collections::{HashMap, HashSet},
    io::{BufWriter, Write},
    process::{Command, Stdio},
    thread,
};

pub(crate) const ALL_EXTENSIONS: &str = "+all";
/// An LLVM that does not know the names of the extensions goes on without them, and so lacks this.
const CPYP: u32 = 0x1d02_0461;

/// The text of each valid word.
pub(crate) struct Listing(HashMap<u32, String>);

impl Listing {
    pub(crate) fn new(words: &[u32], extensions: &str) -> Result<Self> {
        let words: HashSet<_> = words.iter().copied().chain([CPYP]).collect();
        let mut llvm = Command::new("llvm-mc")
            .args(["--disassemble", "--show-encoding", "--triple=aarch64"])
            .arg(format!("--mattr={extensions}"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // It warns of each invalid word.
            .stderr(Stdio::null())
            .spawn()
            .context("cannot run llvm-mc: install LLVM 19 or later")?;

        let mut input = BufWriter::new(llvm.stdin.take().context("llvm-mc has no input")?);
        let writer = thread::spawn(move || {
            for [a, b, c, d] in words.into_iter().map(u32::to_le_bytes) {
                writeln!(input, "{a} {b} {c} {d}")?;
            }
            input.flush()
        });
        let output = llvm.wait_with_output()?;
        ensure!(output.status.success(), "llvm-mc: {}", output.status);
        writer.join().expect("writing does not panic")?;

        let text = String::from_utf8(output.stdout)?;
        let lines: HashMap<_, _> = text.lines().filter_map(entry).collect();
        ensure!(
            lines.contains_key(&CPYP),
            "llvm-mc is too old: install LLVM 19 or later"
        );
        Ok(Self(lines))
    }

    pub(crate) fn get(&self, word: u32) -> Assembly<'_> {
        Assembly::parse(self.0.get(&word).map_or("invalid", String::as_str))
    }
}

/// Reads a line such as `ldar x4, [x26]  // encoding: [0x44,0xff,0xdf,0xc8]`.
///
/// The bytes are the text assembled again. So a word with the wrong value in a field that should be
/// all ones is not listed, and counts as invalid.
fn entry(line: &str) -> Option<(u32, String)> {
    let (text, bytes) = line.split_once("// encoding: [")?;
    let mut bytes = bytes.strip_suffix(']')?.rsplit(',');
    let word = bytes.try_fold(0, |word, byte| Some((word << 8) | hex(byte)? as u32))?;
    Some((word, text.trim().replace('\t', " ")))
}
