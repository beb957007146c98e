// SPDX-License-Identifier: GPL-2.0

//! Finds the line that an instruction of the kernel's image was compiled from.

use super::Kernel;
use addr2line::Loader;

/// A function that every kernel has, and its file.
const LANDMARK: (&str, &str) = ("start_kernel", "init/main.c");
/// Nobody is helped by a line in the definition of `atomic_inc()` or `READ_ONCE()`.
const PRIMITIVES: &[&str] = &[
    "/include/asm/",
    "include/asm-generic/",
    "include/linux/atomic/",
];

/// Holds the debug information of a kernel.
pub(crate) struct SourceLines {
    loader: Loader,
    /// How far the kernel was from the addresses in that.
    slide: u64,
    /// Where it was built.
    top: String,
}

impl Kernel {
    /// There are none without a `vmlinux` that has debug information.
    pub(crate) fn source_lines(&self) -> Option<SourceLines> {
        let (vmlinux, table) = (self.facts.vmlinux()?, &self.symbols().ok()?.table);
        let start = table.address_of("_stext")?;
        let mut lines = SourceLines {
            loader: Loader::new(&vmlinux.path).ok()?,
            slide: start.wrapping_sub(vmlinux.text_address().ok()?),
            top: String::new(),
        };
        let landmark = table
            .address_of(LANDMARK.0)
            .and_then(|at| lines.exactly(at));
        let top = landmark.and_then(|(file, _)| Some(file.strip_suffix(LANDMARK.1)?.to_owned()));
        lines.top = top.unwrap_or_default();
        Some(lines)
    }
}

impl SourceLines {
    /// The file, as the compiler knew it, and the line.
    pub fn exactly(&self, address: u64) -> Option<(String, u32)> {
        let own = address.wrapping_sub(self.slide);
        let location = self.loader.find_location(own).ok()??;
        Some((location.file?.to_owned(), location.line?))
    }

    /// The innermost line that is in no primitive, as `FILE:LINE` from the top of the tree.
    pub fn for_people(&self, address: u64) -> Option<String> {
        let own = address.wrapping_sub(self.slide);
        let mut frames = self.loader.find_frames(own).ok()?;
        let mut place = None;
        while let Ok(Some(frame)) = frames.next() {
            let location = frame.location?;
            let file = location.file?;
            let short = file.strip_prefix(&self.top).unwrap_or(file);
            place = Some(format!("{short}:{}", location.line?));
            if !PRIMITIVES.iter().any(|one| file.contains(one)) {
                break;
            }
        }
        place
    }
}
