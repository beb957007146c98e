// SPDX-License-Identifier: GPL-2.0

//! Names the module that owns an address, from any context.
//!
//! `__module_address()` will not do in NMI: it has a `BUG_ON()` that races with the freeing of a
//! module's init memory. So a notifier keeps a table of our own.

mod loaded;
mod table;

use super::{bindings, notifier, rcu::ReadSection, record::Name};
use core::ptr;
use kernel::{
    bindings::{module_state_MODULE_STATE_GOING as GOING, notifier_block},
    new_mutex,
    prelude::*,
    sync::{
        atomic::{Acquire, Atomic, Release},
        rcu::synchronize_rcu,
        Mutex, MutexGuard,
    },
};
use loaded::{for_each_live_module, Module, MAX_REGIONS};
use table::{Region, Table};

/// Follows the loading and unloading of modules.
#[pin_data]
pub(crate) struct ModuleMap {
    #[pin]
    notifier: notifier::Registration<Tracker>,
}

impl ModuleMap {
    pub(crate) fn new() -> impl PinInit<Self, Error> {
        // Listening comes first, so that no module falls between the two.
        try_pin_init!(Self {
            notifier <- notifier::Registration::new(Tracker::new()),
        })
        .pin_chain(|map| map.notifier.listener().add_live_modules())
    }

    /// The name of a module that owned `address` at some instant during the call.
    #[inline]
    pub(crate) fn name_at<'a>(&'a self, address: usize, _: &'a ReadSection) -> Option<&'a Name> {
        // SAFETY: By the invariant of `Tracker`, since `'a` is within a read-side section.
        let table = unsafe { self.notifier.listener().table.load(Acquire).as_ref() }?;
        Some(&table.find(address)?.name)
    }
}

/// # Invariants
///
/// `table` is null or comes from `KBox::into_raw`. It is replaced only with `updating` held, and
/// freed only an RCU grace period after that, or with `self`.
#[pin_data(PinnedDrop)]
struct Tracker {
    table: Atomic<*mut Table>,
    #[pin]
    updating: Mutex<()>,
}

impl Tracker {
    fn new() -> impl PinInit<Self, Error> {
        // INVARIANT: `table` is null.
        try_pin_init!(Self {
            table: Atomic::new(ptr::null_mut()),
            updating <- new_mutex!(()),
        })
    }

    fn update(&self) -> Update<'_> {
        Update {
            tracker: self,
            _guard: self.updating.lock(),
        }
    }

    /// A module that is still coming is left to its notification: if its load fails early enough,
    /// nobody is told that it went.
    fn add_live_modules(&self) -> Result {
        let update = self.update();
        let mut room = MAX_REGIONS;
        loop {
            // The walk cannot allocate, so it starts again until it fits.
            room = room.saturating_mul(8);
            let mut table = update.copy_with_room_for(room)?;
            let walk = for_each_live_module(|module| {
                if table.regions().any(|region| region.owner == module.id()) {
                    return Ok(());
                }
                module.regions().try_for_each(|r| table.insert(r))
            });
            if walk.is_ok() {
                return update.publish(table);
            }
        }
    }
}

// SAFETY: Both use the module chain, which is blocking, and passes a state and a module.
unsafe impl notifier::Listener for Tracker {
    unsafe fn register(block: *mut notifier_block) -> c_int {
        // SAFETY: The safety requirements are the same.
        unsafe { bindings::register_module_notifier(block) }
    }

    unsafe fn unregister(block: *mut notifier_block) {
        // SAFETY: The safety requirements are the same.
        unsafe { bindings::unregister_module_notifier(block) };
    }

    unsafe fn notify(&self, action: c_ulong, data: *mut c_void) {
        // SAFETY: The loader waits for this call, and only it changes the module's memory.
        let module = unsafe { Module::from_raw(data.cast()) };
        let is_its = |region: &Region| region.owner == module.id();
        let update = self.update();

        // A module is announced as coming, live and going. The loader frees its init memory after
        // the second, and the rest after the third.
        if action == GOING as c_ulong {
            update.retire(is_its);
        } else if update.regions().any(is_its) {
            update.retire(|region| is_its(region) && region.is_init);
        } else if update.add(&module).is_err() {
            pr_warn!("out of memory: samples will not name the module that is being loaded\n");
        }
    }
}

#[pinned_drop]
impl PinnedDrop for Tracker {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: By the invariant. Readers borrow `self`, so there are none.
        unsafe { free(self.table.load(Acquire)) };
    }
}

/// The right to change a tracker's table.
struct Update<'a> {
    tracker: &'a Tracker,
    _guard: MutexGuard<'a, ()>,
}

impl Update<'_> {
    fn table(&self) -> Option<&Table> {
        // SAFETY: By the invariant of `Tracker`: we hold the lock, and `publish` consumes `self`.
        unsafe { self.tracker.table.load(Acquire).as_ref() }
    }

    fn regions(&self) -> impl Iterator<Item = &Region> {
        self.table().into_iter().flat_map(Table::regions)
    }

    fn retire(&self, condition: impl Fn(&Region) -> bool) {
        if let Some(table) = self.table() {
            table.retire(condition);
        }
    }

    fn add(self, module: &Module) -> Result {
        let mut table = self.copy_with_room_for(MAX_REGIONS)?;
        module.regions().try_for_each(|r| table.insert(r))?;
        self.publish(table)
    }

    fn copy_with_room_for(&self, more: usize) -> Result<Table> {
        let mut table = Table::with_room_for(self.regions().count().saturating_add(more))?;
        self.regions().try_for_each(|r| table.insert(r.clone()))?;
        Ok(table)
    }

    fn publish(self, table: Table) -> Result {
        let new = KBox::into_raw(KBox::new(table, GFP_KERNEL)?);
        // INVARIANT: We hold the lock, and wait before the old table is freed.
        let old = self.tracker.table.xchg(new, Release);
        // Modules that load in parallel can then share a grace period.
        drop(self);
        synchronize_rcu();
        // SAFETY: By the invariant of `Tracker`. Nobody can find `old` or is still using it.
        unsafe { free(old) };
        Ok(())
    }
}

/// # Safety
///
/// `table` is null, or comes from `KBox::into_raw` and has no other user.
unsafe fn free(table: *mut Table) {
    if !table.is_null() {
        // SAFETY: By the safety requirements.
        drop(unsafe { KBox::from_raw(table) });
    }
}
