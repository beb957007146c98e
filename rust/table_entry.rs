// SPDX-License-Identifier: GPL-2.0

//! An entry of a page table, in terms that fit every architecture.

/// What an entry leads to, by physical address.
pub(super) enum Entry {
    Absent,
    Table(usize),
    /// In a huge page's entry, the bits below its size are not part of the address.
    Leaf(usize),
}
