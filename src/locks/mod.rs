// SPDX-License-Identifier: GPL-2.0

//! The ioctls by which an open file watches the waits for locks.

mod table;
mod targets;
mod timer;

use crate::{
    abstractions::{
        abi::{
            uapi::{TakeRequest, WatchRequest, WAITS_MAX},
            waits::{Waiter, Waits},
        },
        locks::{self, Registration},
    },
    KernelHook,
};
use kernel::{prelude::*, sync::Arc, uaccess::UserSlice};
use targets::Targets;
use timer::{empty_table, KernelTable, Timer};

// The count of lost waits takes a row that no table uses.
static_assert!(table::ROWS <= WAITS_MAX);

/// Times the waits that were asked for, until it is dropped.
pub(crate) struct Watch {
    timer: Registration<Timer>,
    /// It is empty between requests.
    spare: KernelTable,
}

impl Watch {
    pub(crate) fn new(hook: Arc<KernelHook>, request: &WatchRequest) -> Result<Self> {
        let timer = Timer::new(hook, Targets::new(request)?)?;
        Ok(Self {
            spare: empty_table()?,
            timer: Registration::new(Arc::new(timer, GFP_KERNEL_ACCOUNT)?)?,
        })
    }

    pub(crate) fn table_count(&self) -> usize {
        self.timer.observer().table_count()
    }

    /// Empties a table into the caller's memory, and returns the number of rows.
    pub(crate) fn take(&mut self, request: &TakeRequest) -> Result<usize> {
        if request.flags != 0 {
            return Err(EINVAL);
        }
        let timer = self.timer.observer();
        timer.exchange(request.table as usize, &mut self.spare)?;

        let start = UserPtr::from_addr(request.waits as usize);
        let mut writer = UserSlice::new(start, size_of::<[Waits; WAITS_MAX]>()).writer();
        let mut written = Ok(0usize);
        let mut hand_over = |waits: &Waits| {
            locks::trace(waits);
            written = written.and_then(|rows| writer.write(waits).map(|()| rows.wrapping_add(1)));
            if written.is_err() {
                timer.add_lost(waits.count as usize);
            }
        };
        self.spare.drain(&mut hand_over);
        if let count @ 1.. = timer.take_lost() {
            let mut lost = Waits::NONE;
            (lost.waiter.flags, lost.count) = (Waiter::IS_LOST, count as u64);
            hand_over(&lost);
        }
        written
    }
}
