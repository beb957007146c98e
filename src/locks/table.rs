// SPDX-License-Identifier: GPL-2.0

//! Adds up waits in a fixed number of rows. When those run short it loses detail, but never a wait.

use crate::abstractions::abi::{
    kinds::Type,
    waits::{Waiter, Waits},
};
use core::ops::DerefMut;

/// The rows of a table, which never uses them all.
pub(crate) const ROWS: usize = 512;
/// Beyond this many, a new row is for all the locks that are alike.
const MOST_OF_ONE_OBJECT: usize = ROWS / 2;
/// Beyond this many, there is one more for all the rest.
const MOST_NAMED: usize = ROWS / 8 * 7;
const MULTIPLIER: u64 = 0x61c8_8646_80b5_83eb;

/// Spreads two words over all the bits of one, of which the highest are the best.
#[inline]
pub(crate) fn mix(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(23) ^ word).wrapping_mul(MULTIPLIER)
}

/// A hash table, in which a row with no waits is free.
pub(crate) struct Table<Rows> {
    rows: Rows,
    used: usize,
}

impl<Rows: DerefMut<Target = [Waits]>> Table<Rows> {
    /// Takes [`ROWS`] rows that are [`Waits::NONE`].
    pub(crate) fn new(rows: Rows) -> Self {
        Self { rows, used: 0 }
    }

    pub(crate) fn add(&mut self, waiter: &Waiter, nanoseconds: u64) {
        if !self.add_within(MOST_OF_ONE_OBJECT, waiter, nanoseconds) {
            self.add_in_general(waiter, nanoseconds);
        }
    }

    /// Empties the table.
    pub(crate) fn drain(&mut self, mut consume: impl FnMut(&Waits)) {
        let used = self.rows.iter_mut().filter(|row| row.count != 0);
        for row in used.take(core::mem::take(&mut self.used)) {
            consume(row);
            row.count = 0;
        }
    }

    #[cold]
    fn add_in_general(&mut self, waiter: &Waiter, nanoseconds: u64) {
        let mut alike = *waiter;
        // Only its address says which variable a lock is in.
        if !matches!(alike.record.address_type(), Type::Text | Type::Module) {
            (alike.address, alike.detail) = (0, alike.detail.of_any_object());
        }
        if !self.add_within(MOST_NAMED, &alike, nanoseconds) {
            self.add_within(ROWS, &Waiter::BLANK, nanoseconds);
        }
    }

    /// Says whether it did. It starts a row only while fewer than `limit` are in use.
    fn add_within(&mut self, limit: usize, waiter: &Waiter, nanoseconds: u64) -> bool {
        let start = mix(waiter.address, waiter.detail.offset().unwrap_or(0));
        let hash = (waiter.frames.iter()).fold(start, |hash, &frame| mix(hash, frame));
        let Some((before, after)) = self.rows.split_at_mut_checked((hash >> 32) as usize % ROWS)
        else {
            return false;
        };
        let mut rows = after.iter_mut().chain(before);
        let Some(row) = rows.find(|row| row.count == 0 || row.waiter == *waiter) else {
            return false;
        };
        if row.count == 0 {
            if self.used >= limit {
                return false;
            }
            self.used = self.used.wrapping_add(1);
            (row.waiter, row.total_ns, row.max_ns) = (*waiter, 0, 0);
        }
        row.count = row.count.saturating_add(1);
        row.total_ns = row.total_ns.saturating_add(nanoseconds);
        row.max_ns = row.max_ns.max(nanoseconds);
        true
    }
}
