// SPDX-License-Identifier: GPL-2.0

//! Splits a line of A64 assembly around its operand in memory.

/// Such as `ldp x0, x1, [sp, #16]!`.
#[derive(Debug)]
pub(crate) struct Assembly<'a> {
    pub(crate) mnemonic: &'a str,
    /// Those before the brackets, or all if there are none.
    pub(crate) operands: Vec<&'a str>,
    /// What is in the brackets: the base, then an offset, or an index and its extension.
    pub(crate) memory: Vec<&'a str>,
    /// What follows the brackets: a `!`, a post-index, or the other operands of a copy or a fill.
    pub(crate) after: &'a str,
}

impl<'a> Assembly<'a> {
    pub(crate) fn parse(line: &'a str) -> Self {
        // The bracket of a lane or of a tile's slice has no space before it.
        let (before, rest) = line.split_once(" [").unwrap_or((line, ""));
        let (mnemonic, operands) = before.split_once(' ').unwrap_or((before, ""));
        let (memory, after) = rest.split_once(']').unwrap_or_default();
        Self {
            mnemonic,
            operands: list(operands),
            memory: list(memory),
            after,
        }
    }

    pub(crate) fn starts_with_any(&self, stems: &[&str]) -> bool {
        stems.iter().any(|stem| self.mnemonic.starts_with(stem))
    }
}

pub(crate) fn list(operands: &str) -> Vec<&str> {
    let bare = operands.split(',');
    let bare = bare.map(|operand| operand.trim_matches([' ', '!', '[', ']']));
    bare.filter(|operand| !operand.is_empty()).collect()
}
