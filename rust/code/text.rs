// SPDX-License-Identifier: GPL-2.0

//! Reads the text of the running kernel and its modules, from any context.

use super::access::{Code, Image, Text};
use crate::abstractions::{
    arch::{self, MODULE_AREA},
    backend::{Active, Backend},
    bindings,
};
use core::{marker::PhantomData, ops::Range, ptr};
use kernel::{
    page::{PAGE_MASK, PAGE_SIZE},
    task::might_sleep,
};

/// Copies the text at `address`, or as much of it as is mapped.
///
/// Gives `None` for firmware, whose text may border on a device. `known` is text that stays during
/// the call: where devices are mapped among the modules, nothing else is read.
///
/// In a sample, the copy never starts with part of an old instruction and part of a new one. One of
/// a fixed size is written and read whole. Others are patched behind a breakpoint, in steps that
/// each wait for this CPU to take an interrupt.
///
/// # Safety
///
/// `known` is text that is mapped during the call, or the one byte at which a CPU was interrupted.
#[inline(always)]
pub(super) unsafe fn read_code(address: usize, known: &Range<usize>) -> Option<Code> {
    if let Some(size) = arch::FIXED_INSTRUCTION_SIZE {
        known.contains(&address).then_some(())?;
        // SAFETY: The caller guarantees that what is in `known` is text.
        return unsafe { read_aligned(address, size) };
    }
    if known.start <= address && address < known.end.saturating_sub(Code::SIZE) {
        let bytes = read_words(address, |word| {
            // SAFETY: It is in `known`, which the caller keeps mapped. `Word` needs no alignment.
            Some(unsafe { ptr::with_exposed_provenance::<Word>(word).read_volatile() }.0)
        })?;
        return Some(Code::new(bytes, Code::SIZE));
    }

    if !Active::image().text.contains(&address) && !MODULE_AREA.contains(&address) {
        return None;
    }
    // SAFETY: Where instructions vary in size, no device is mapped in or just after the kernel's
    // text or the module area. All reads are within 16 bytes of `address`.
    let read = |word| unsafe { arch::read_word_nofault(word) };
    if let Some(bytes) = read_words(address, read) {
        return Some(Code::new(bytes, Code::SIZE));
    }

    // The next page is not mapped.
    let length = PAGE_SIZE.wrapping_sub(address % PAGE_SIZE);
    let missing = Code::SIZE.checked_sub(length)?;
    let bytes = read_words(address.wrapping_sub(missing), read)?;
    Some(Code::new(
        bytes.wrapping_shr((missing as u32).wrapping_mul(8)),
        length,
    ))
}

/// Reads one instruction of a fixed size.
///
/// # Safety
///
/// There is or was text at `address`. On such architectures the module area also has devices.
#[inline(always)]
unsafe fn read_aligned(address: usize, size: usize) -> Option<Code> {
    if !MODULE_AREA.contains(&address) || address.checked_rem(size) != Some(0) {
        return None;
    }
    const WORD_SIZE: usize = size_of::<usize>();
    let skipped = address % WORD_SIZE;
    // SAFETY: The word is in the module area, and in the page that the caller knows to be text.
    let word = usize::from_le(unsafe { arch::read_word_nofault(address.wrapping_sub(skipped)) }?);
    let bytes = word.wrapping_shr((skipped as u32).wrapping_mul(8));
    Some(Code::new(bytes as u128, size))
}

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Word(usize);

#[inline(always)]
fn read_words(address: usize, read: impl Fn(usize) -> Option<usize>) -> Option<u128> {
    let low = usize::from_le(read(address)?);
    let high = usize::from_le(read(address.wrapping_add(size_of::<Word>()))?);
    Some(((high as u128) << usize::BITS) | low as u128)
}

/// One range of text of the kernel or of a module, with its tables. Using it may sleep.
///
/// # Invariants
///
/// `text` is mapped during `'a`, and the other ranges are in the same image, so they hold no
/// device.
pub(crate) struct LiveImage<'a> {
    text: Range<usize>,
    constants: Range<usize>,
    detour_tables: [Range<usize>; 2],
    /// A module's array of `Elf64_Sym`, since the kernel would search all of it for each symbol.
    symbols: Option<Range<usize>>,
    owner: PhantomData<&'a ()>,
}

impl LiveImage<'_> {
    /// Makes a view of the text and its tables.
    ///
    /// # Safety
    ///
    /// The invariants hold of the arguments.
    pub(crate) unsafe fn new(
        text: Range<usize>,
        constants: Range<usize>,
        detour_tables: [Range<usize>; 2],
        symbols: Option<Range<usize>>,
    ) -> Self {
        // INVARIANT: The caller guarantees them.
        Self {
            text,
            constants,
            detour_tables,
            symbols,
            owner: PhantomData,
        }
    }

    /// Makes a view of the kernel's own text.
    pub(super) fn of_kernel() -> Self {
        let image = Active::image();
        // The bounds of its tables are not exported, but they are among the constants.
        let tables = [image.rodata.clone(), 0..0];
        // SAFETY: These are the true bounds, by the contract of `Backend`, and are never unmapped.
        unsafe { Self::new(image.text, image.rodata, tables, None) }
    }
}

fn widened(range: &Range<usize>) -> Range<u64> {
    range.start as u64..range.end as u64
}

impl Text for LiveImage<'_> {
    #[inline(always)]
    fn code(&self, address: u64) -> Option<Code> {
        // SAFETY: By the invariant, `text` is mapped.
        unsafe { read_code(address as usize, &self.text) }
    }
}

impl Image for LiveImage<'_> {
    fn range(&self) -> Range<u64> {
        widened(&self.text)
    }

    fn constants(&self) -> impl Iterator<Item = Range<u64>> {
        [widened(&self.constants)].into_iter()
    }

    fn detour_tables(&self) -> impl Iterator<Item = Range<u64>> {
        self.detour_tables.iter().map(widened)
    }

    #[inline(always)]
    fn word(&self, address: u64) -> Option<u64> {
        // Elsewhere there may be a device, which must not be read.
        let [first, second] = &self.detour_tables;
        let (start, last) = (address as usize, address as usize | 7);
        let overlaps = |range: &Range<usize>| range.start <= last && start < range.end;
        (start % 8 == 0 && [&self.constants, first, second].into_iter().any(overlaps))
            .then_some(())?;
        // SAFETY: The word is aligned, and overlaps a range that by the invariant holds no device.
        unsafe { arch::read_word_nofault(start) }.map(|word| word as u64)
    }

    fn function_at(&self, address: u64) -> Option<Range<u64>> {
        let (address, mut symbol) = (address as usize, 0..0);
        // SAFETY: The helper takes any number, and writes only through the two pointers.
        unsafe { bindings::addrinfo_helper_symbol_at(address, &mut symbol.start, &mut symbol.end) };
        symbol.contains(&address).then(|| widened(&symbol))
    }

    fn for_each_symbol(&self, mut take: impl FnMut(u64)) {
        const ENTRY_SIZE: usize = 24;
        const VALUE_OFFSET: usize = 8;

        if let Some(table) = self.symbols.clone() {
            let fields = table.skip(VALUE_OFFSET).step_by(ENTRY_SIZE);
            // SAFETY: The field is in `symbols`, which by the invariant holds no device.
            let values = fields.filter_map(|field| unsafe { arch::read_word_nofault(field) });
            return values.for_each(|value| take(value as u64));
        }
        let mut address = self.range().start;
        while address < self.range().end {
            self.pause();
            // The first pages of arm64's text have no symbol.
            address = match self.function_at(address) {
                Some(function) => {
                    take(function.start);
                    function.end
                }
                None => (address | !PAGE_MASK as u64).saturating_add(1),
            };
        }
    }

    fn pause(&self) {
        might_sleep();
    }
}
