// SPDX-License-Identifier: GPL-2.0

//! A map from ranges of addresses to values, which can be searched in NMI.

use super::rcu::{self, ReadSection};
use core::{ops::Range, ptr};
use kernel::{
    bindings::{call_rcu, callback_head},
    container_of,
    page::{PAGE_MASK, PAGE_SIZE},
    prelude::*,
    sync::{
        atomic::{Acquire, Atomic, Relaxed, Release},
        rcu::rcu_barrier,
        Mutex, MutexGuard,
    },
    types::Opaque,
};

/// Ranges that do not overlap, in a sorted table under RCU.
///
/// Adding takes a new table. Removing is done in place, because it must not fail: a range that is
/// missing costs an answer, but one that is stale gives a wrong one.
///
/// A [`Directory`] makes a search of a few entries slower, and one of many quicker.
///
/// # Invariants
///
/// `table` is null or comes from `KBox::into_raw`. It is replaced only with `updating` held, and
/// freed only an RCU grace period after that, or with `self`.
#[pin_data(PinnedDrop)]
pub(super) struct RangeMap<T: Value, const HAS_DIRECTORY: bool = false> {
    table: Atomic<*mut Table<T>>,
    #[pin]
    updating: Mutex<()>,
}

/// Old tables are dropped in a softirq, so a value must have nothing to drop.
pub(super) trait Value: Copy + Send + Sync + 'static {}
impl<T: Copy + Send + Sync + 'static> Value for T {}

struct Table<T> {
    entries: KVVec<Entry<T>>,
    directory: Directory,
    rcu: Opaque<callback_head>,
}

struct Entry<T> {
    range: Range<usize>,
    value: T,
    retired: Atomic<bool>,
}

impl<T> Entry<T> {
    #[inline]
    fn live(&self) -> Option<(&Range<usize>, &T)> {
        (!rcu::load(&self.retired)).then_some((&self.range, &self.value))
    }
}

/// Cuts the addresses into equal stretches, so that a search takes no longer with more entries.
struct Directory {
    start: usize,
    /// The logarithm of the length of a stretch.
    shift: u32,
    /// The entries that overlap each stretch.
    stretches: KVVec<Range<u32>>,
}

impl Directory {
    const STRETCHES_FOR_AN_ENTRY: usize = 16;

    fn of<T>(entries: &[Entry<T>]) -> Result<Self> {
        let start = entries.first().map_or(0, |entry| entry.range.start) & PAGE_MASK;
        let span = entries
            .last()
            .map_or(0, |entry| entry.range.end)
            .saturating_sub(start);
        let most = entries.len().saturating_mul(Self::STRETCHES_FOR_AN_ENTRY);
        let length = span
            .checked_div(most)
            .unwrap_or(0)
            .max(PAGE_SIZE)
            .next_power_of_two();
        let shift = length.trailing_zeros();
        let number = |address: usize| address.wrapping_sub(start).wrapping_shr(shift);

        let mut stretches = KVVec::from_elem(0..0, span.div_ceil(length), GFP_KERNEL)?;
        for (index, Entry { range, .. }) in (0u32..).zip(entries) {
            let overlapped = number(range.start)..=number(range.end.wrapping_sub(1));
            for stretch in stretches.get_mut(overlapped).unwrap_or_default() {
                let first = if stretch.end == 0 {
                    index
                } else {
                    stretch.start
                };
                *stretch = first..index.wrapping_add(1);
            }
        }
        Ok(Self {
            start,
            shift,
            stretches,
        })
    }

    /// The entries that may hold `address`.
    #[inline(always)]
    fn near(&self, address: usize) -> Option<Range<usize>> {
        let stretch = self
            .stretches
            .get(address.wrapping_sub(self.start).wrapping_shr(self.shift))?;
        Some(stretch.start as usize..stretch.end as usize)
    }
}

impl<T: Value, const HAS_DIRECTORY: bool> RangeMap<T, HAS_DIRECTORY> {
    /// The caller makes the lock, so that each map has a lockdep class of its own.
    pub(super) fn new(lock: impl PinInit<Mutex<()>>) -> impl PinInit<Self> {
        // INVARIANT: `table` is null.
        pin_init!(Self {
            table: Atomic::new(ptr::null_mut()),
            updating <- lock,
        })
    }

    /// A range that held `address` at some instant during the call.
    #[inline(always)]
    pub(super) fn find<'a>(
        &'a self,
        address: usize,
        _: ReadSection<'a>,
    ) -> Option<(&'a Range<usize>, &'a T)> {
        // SAFETY: By the invariant, since `'a` is within a read-side section.
        let table = unsafe { rcu::load(&self.table).as_ref() }?;
        let entries = match HAS_DIRECTORY {
            true => table.entries.get(table.directory.near(address)?)?,
            false => &table.entries,
        };
        last_starting_by(entries, address)?
            .live()
            .filter(|(range, _)| range.contains(&address))
    }

    pub(super) fn update(&self) -> Update<'_, T, HAS_DIRECTORY> {
        Update {
            map: self,
            _guard: self.updating.lock(),
        }
    }
}

#[pinned_drop]
impl<T: Value, const HAS_DIRECTORY: bool> PinnedDrop for RangeMap<T, HAS_DIRECTORY> {
    fn drop(self: Pin<&mut Self>) {
        let table = self.table.load(Acquire);
        if !table.is_null() {
            // SAFETY: By the invariant. Readers borrow `self`, so there are none.
            drop(unsafe { KBox::from_raw(table) });
        }
        // The callbacks for older tables are this module's code.
        rcu_barrier();
    }
}

/// Or the first entry, if none does. `partition_point()` would link an overflow panic.
#[inline]
fn last_starting_by<T>(entries: &[Entry<T>], address: usize) -> Option<&Entry<T>> {
    if entries.is_empty() {
        return None;
    }
    let (mut found, mut left) = (entries.as_ptr(), entries.len());
    // SAFETY: `left` entries from `found` on are within `entries`, and that is never 0.
    unsafe {
        while left > 1 {
            let middle = found.add(left / 2);
            if (*middle).range.start <= address {
                found = middle;
            }
            left = left.wrapping_sub(left / 2);
        }
        Some(&*found)
    }
}

/// The right to change a map.
pub(super) struct Update<'a, T: Value, const HAS_DIRECTORY: bool = false> {
    map: &'a RangeMap<T, HAS_DIRECTORY>,
    _guard: MutexGuard<'a, ()>,
}

impl<T: Value, const HAS_DIRECTORY: bool> Update<'_, T, HAS_DIRECTORY> {
    fn entries(&self) -> &[Entry<T>] {
        // SAFETY: By the invariant of `RangeMap`: we hold the lock, and `add` needs `&mut self`.
        unsafe { self.map.table.load(Acquire).as_ref() }.map_or(&[], |table| &table.entries)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Range<usize>, &T)> {
        self.entries().iter().filter_map(Entry::live)
    }

    pub(super) fn retire(&self, condition: impl Fn(&T) -> bool) {
        for entry in self
            .entries()
            .iter()
            .filter(|entry| condition(&entry.value))
        {
            entry.retired.store(true, Relaxed);
        }
    }

    /// Adds all or none. It skips a range that is empty, or that overlaps one that is there.
    pub(super) fn add(&mut self, new: impl Iterator<Item = (Range<usize>, T)>) -> Result {
        let mut entries = KVVec::with_capacity(self.entries().len(), GFP_KERNEL)?;
        let old = self.iter().map(|(range, value)| (range.clone(), *value));
        for (range, value) in Iterator::chain(old, new) {
            insert(&mut entries, range, value)?;
        }
        let table = Table {
            directory: Directory::of::<T>(if HAS_DIRECTORY { &entries } else { &[] })?,
            entries,
            rcu: Opaque::zeroed(),
        };
        let table = KBox::into_raw(KBox::new(table, GFP_KERNEL)?);

        // INVARIANT: We hold the lock, and the old table is freed after a grace period.
        let old = self.map.table.xchg(table, Release);
        if !old.is_null() {
            // SAFETY: By the invariant `old` is valid, and only this call will free it.
            unsafe { call_rcu((*old).rcu.get(), Some(free_callback::<T>)) };
        }
        Ok(())
    }
}

fn insert<T>(entries: &mut KVVec<Entry<T>>, range: Range<usize>, value: T) -> Result {
    if range.is_empty() {
        return Ok(());
    }
    let index = entries.partition_point(|entry| entry.range.start < range.end);
    let before = index.checked_sub(1).and_then(|index| entries.get(index));
    if before.is_some_and(|entry| entry.range.end > range.start) {
        return Ok(());
    }

    entries.reserve(1, GFP_KERNEL)?;
    let retired = Atomic::new(false);
    let entry = Entry {
        range,
        value,
        retired,
    };
    entries
        .insert_within_capacity(index, entry)
        .map_err(|_| ENOMEM)
}

/// # Safety
///
/// `head` is that of a table from `KBox::into_raw`, which has no other user.
unsafe extern "C" fn free_callback<T>(head: *mut callback_head) {
    // SAFETY: By the safety requirements.
    drop(unsafe {
        KBox::from_raw(container_of!(Opaque::cast_from(head), Table<T>, rcu).cast_mut())
    });
}
