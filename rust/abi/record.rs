// SPDX-License-Identifier: GPL-2.0

//! The record that `PERF_SAMPLE_ADDRINFO` adds to a sample.
//!
//! `uapi.rs` checks its layout against the UAPI header at compile time. It needs only `core`.

use super::kinds::{Flags, Type};

/// The bytes in a record's name, counting the NUL.
pub(crate) const NAME_LEN: usize = 32;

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
    #[allow(dead_code, reason = "only some back ends have such names")]
    pub(in crate::abstractions) const fn from_padded(
        bytes: [u8; NAME_LEN],
        truncated: bool,
    ) -> Self {
        // INVARIANT: That is what `strscpy_pad()` guarantees.
        Self { bytes, truncated }
    }
}

/// An answer, laid out as `struct perf_addrinfo`: with no padding, every byte is initialised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Record {
    pub(in crate::abstractions) address_type: Type,
    pub(in crate::abstractions) name: [u8; NAME_LEN],
    pub(in crate::abstractions) flags: Flags,
}

impl Record {
    /// The answer for no address, in which every byte is zero.
    pub(crate) const BLANK: Self = Self {
        address_type: Type::Invalid,
        name: [0; NAME_LEN],
        flags: Flags(0),
    };

    /// Returns the type of the address.
    #[inline]
    pub(crate) fn address_type(&self) -> Type {
        self.address_type
    }

    /// Returns a copy whose name has `?` for each byte that is not printable ASCII.
    #[inline]
    pub(crate) fn with_printable_name(mut self) -> Self {
        for byte in self.name.iter_mut().take_while(|byte| **byte != 0) {
            if !(b' '..=b'~').contains(byte) {
                *byte = b'?';
            }
        }
        self
    }

    /// Says whether the address was worked out from the interrupted code.
    #[inline]
    pub(crate) fn is_decoded(&self) -> bool {
        self.flags.0 & Flags::DECODED.0 != 0
    }

    /// Sets the type of the address.
    #[inline]
    pub(crate) fn set_type(&mut self, address_type: Type) {
        self.address_type = address_type;
    }

    /// Sets the name, and the flag `TRUNCATED` if that was cut.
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

    /// Adds `flags` if `condition` holds.
    #[inline]
    pub(crate) fn flag_if(&mut self, condition: bool, flags: Flags) {
        self.flag(if condition { flags } else { Flags(0) });
    }
}
