// SPDX-License-Identifier: GPL-2.0

//! Writes the table of allocation sites as text.

use crate::abstractions::{modules::ModuleMap, sites::Site};
use kernel::{
    fmt::{self, Write},
    prelude::*,
};

/// One line for each site: `HANDLE FILE:LINE:FUNCTION`, and then `[MODULE]` if it is in one.
pub(crate) fn as_text(modules: &ModuleMap) -> Result<KVVec<u8>> {
    let mut text = Text(KVVec::new());
    modules.for_each_site(|site| text.add_line(site).map_err(|_| ENOMEM))?;
    Ok(text.0)
}

struct Text(KVVec<u8>);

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

    /// The path of a module's source can have anything in it, a newline included.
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
        self.0
            .extend_from_slice(text.as_bytes(), GFP_KERNEL_ACCOUNT)
            .map_err(|_| fmt::Error)
    }
}
