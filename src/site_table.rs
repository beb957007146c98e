// SPDX-License-Identifier: GPL-2.0

//! Writes the table of allocation sites as text.

use crate::abstractions::{mm::sites::Site, modules::ModuleMap};
use kernel::{
    fmt::{self, Write},
    prelude::*,
};

/// Writes one line for each site: `HANDLE FILE:LINE:FUNCTION`, then `[MODULE]` if it is in one.
pub(crate) fn as_text(modules: &ModuleMap) -> Result<KVVec<u8>> {
    let mut room = 0;
    // An allocation can stall, and the walk holds up modules. So a walk that runs out of room only
    // measures, and another follows.
    loop {
        let bytes = KVVec::with_capacity(room, GFP_KERNEL_ACCOUNT)?;
        let mut text = Text { bytes, length: 0 };
        modules.for_each_site(|site| text.add_line(site).unwrap_or_default());
        if text.length == text.bytes.len() {
            return Ok(text.bytes);
        }
        room = text.length;
    }
}

/// Keeps as much as it has room for, and counts all of it.
struct Text {
    bytes: KVVec<u8>,
    length: usize,
}

impl Text {
    fn add_line(&mut self, site: &Site<'_>) -> fmt::Result {
        write!(self, "{} ", site.handle.0)?;
        self.add_word(site.file)?;
        write!(self, ":{}:", site.line)?;
        self.add_word(site.function)?;
        if let Some(module) = site.module {
            self.write_char('[')?;
            self.add_word(module)?;
            self.write_char(']')?;
        }
        self.write_char('\n')
    }

    /// Adds text as one word. The path of a module's source can have anything in it, even a
    /// newline.
    fn add_word(&mut self, word: &CStr) -> fmt::Result {
        let plain = |&byte: &u8| {
            if byte.is_ascii_graphic() {
                byte.into()
            } else {
                '?'
            }
        };
        word.to_bytes()
            .iter()
            .map(plain)
            .try_for_each(|c| self.write_char(c))
    }
}

impl Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.length = self.length.saturating_add(text.len());
        for byte in text.bytes() {
            self.bytes.push_within_capacity(byte).unwrap_or_default();
        }
        Ok(())
    }
}
