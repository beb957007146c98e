// SPDX-License-Identifier: GPL-2.0

//! The record that `PERF_SAMPLE_ADDRINFO` adds to a sample.
//!
//! The UAPI header defines it. `uapi.rs` checks this copy against that at compile time.

/// The bytes in a record's name, counting the NUL.
pub(crate) const NAME_LEN: usize = 32;

/// What an address is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Type {
    /// No address, or a value that is not a pointer.
    Invalid = 0,
    /// In the user half.
    User = 1,
    /// None of the others.
    Kernel = 2,
    /// Memory in the linear map that is not known to be a slab.
    Linear = 3,
    /// The kernel image, with its data.
    Text = 4,
    /// In the vmalloc area.
    Vmalloc = 5,
    /// The kernel stack of the task that was sampled.
    OwnStack = 6,
    /// A module or generated code.
    Module = 7,
    /// A slab.
    Slab = 8,
}

/// What qualifies an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Flags(pub(super) u32);

impl Flags {
    /// The memory changed hands meanwhile, so the answer is a coarser one.
    pub(crate) const RACED: Self = Self(1 << 0);
    /// The name was cut.
    pub(crate) const TRUNCATED: Self = Self(1 << 1);
    /// The objects of other caches live in this one too.
    pub(crate) const MERGED: Self = Self(1 << 2);
    /// The address is that of the access that the sample was credited to.
    pub(super) const DECODED: Self = Self(1 << 3);
    /// That access reads.
    pub(super) const READ: Self = Self(1 << 4);
    /// That access writes.
    pub(super) const WRITE: Self = Self(1 << 5);
    /// That access had finished, or was under way.
    pub(super) const CREDITED: Self = Self(1 << 6);
    /// Its instruction overwrote what the address came from, so the sample has none.
    pub(super) const LOST: Self = Self(1 << 7);
    /// The sample has no access, because the CPU was idle.
    pub(super) const IDLE: Self = Self(1 << 8);
    /// The sample has no access, because it had to wait until interrupts were enabled.
    pub(super) const HELD_BACK: Self = Self(1 << 9);
}

/// The name of a cache or a module, cut to fit a record. It need not be UTF-8.
///
/// # Invariants
///
/// The last byte is NUL, as is every byte after the first NUL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Name {
    bytes: [u8; NAME_LEN],
    truncated: bool,
}

impl Name {
    /// Takes `text` up to its first NUL, or as much of that as fits.
    pub(crate) fn new(text: &[u8]) -> Self {
        let mut text = text.iter().take_while(|&&byte| byte != 0);
        let mut bytes = [0; NAME_LEN];
        let [room @ .., _nul] = &mut bytes;
        for (slot, &byte) in room.iter_mut().zip(&mut text) {
            *slot = byte;
        }
        // INVARIANT: Only a run of other bytes was written, and not to the last place.
        Self {
            bytes,
            truncated: text.next().is_some(),
        }
    }

    /// Takes what `strscpy_pad()` wrote, without the cost of looking at each byte.
    #[inline]
    #[cfg_attr(stock, expect(dead_code))]
    pub(super) const fn from_padded(bytes: [u8; NAME_LEN], truncated: bool) -> Self {
        // INVARIANT: That is what `strscpy_pad()` guarantees.
        Self { bytes, truncated }
    }
}

/// An answer, laid out as `struct perf_addrinfo`: with no padding, every byte is initialised.
///
/// # Examples
///
/// A name that does not fit is cut, and the record says so.
///
/// ```
/// use kernel::addrinfo::record::{Flags, Name, Record, NAME_LEN};
///
/// let mut long = Record::BLANK;
/// long.set_name(&Name::new(&[b'x'; NAME_LEN]));
///
/// let mut cut = Record::BLANK;
/// cut.set_name(&Name::new(&[b'x'; NAME_LEN - 1]));
/// assert!(long != cut);
/// cut.flag(Flags::TRUNCATED);
/// assert_eq!(long, cut);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Record {
    pub(super) address_type: Type,
    pub(super) name: [u8; NAME_LEN],
    pub(super) flags: Flags,
}

impl Record {
    /// The answer for no address, in which every byte is zero.
    pub(crate) const BLANK: Self = Self {
        address_type: Type::Invalid,
        name: [0; NAME_LEN],
        flags: Flags(0),
    };

    /// What the address is.
    #[inline]
    pub(crate) fn address_type(&self) -> Type {
        self.address_type
    }

    /// A copy whose name has `?` for each byte that is not printable ASCII.
    #[inline]
    pub(crate) fn with_printable_name(mut self) -> Self {
        for byte in self.name.iter_mut().take_while(|byte| **byte != 0) {
            if !(b' '..=b'~').contains(byte) {
                *byte = b'?';
            }
        }
        self
    }

    /// Whether the address was worked out from the interrupted code.
    #[inline]
    pub(crate) fn is_decoded(&self) -> bool {
        self.flags.0 & Flags::DECODED.0 != 0
    }

    /// Says what the address is.
    #[inline]
    pub(crate) fn set_type(&mut self, address_type: Type) {
        self.address_type = address_type;
    }

    /// Also adds the flag that goes with a name that was cut.
    #[inline]
    pub(crate) fn set_name(&mut self, name: &Name) {
        self.name = name.bytes;
        self.flag_if(name.truncated, Flags::TRUNCATED);
    }

    /// Adds `flags` to those that are set.
    #[inline]
    pub(crate) fn flag(&mut self, flags: Flags) {
        self.flags.0 |= flags.0;
    }

    /// The same, if `condition` holds.
    #[inline]
    pub(crate) fn flag_if(&mut self, condition: bool, flags: Flags) {
        self.flag(if condition { flags } else { Flags(0) });
    }
}
