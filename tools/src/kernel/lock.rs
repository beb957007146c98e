// SPDX-License-Identifier: GPL-2.0

//! Says which lock was waited for, and by whom.

use super::{target::Target, Access, Kernel};
use crate::{
    abi::{waits::Waiter, Kind, Lock},
    answer::Answer,
    memory::Memory,
    types::Placement,
};

impl Kernel {
    /// Leaves out the frames of the tracer and of the lock's own code.
    pub(crate) fn callers_of<'a>(&self, waiter: &'a Waiter) -> &'a [u64] {
        &waiter.frames[self.lock_frames(&waiter.frames).end..]
    }

    /// The call that was given the lock.
    pub(crate) fn access_of(&self, waiter: &Waiter) -> Option<Access> {
        let own = self.lock_frames(&waiter.frames);
        let returns = &waiter.frames[own.start..];
        let site = (self.inference()?).site_of_lock(waiter.lock, returns, own.len() + 1)?;
        let start = |offset| waiter.address.saturating_sub(offset);
        Some(Access {
            site,
            object: waiter.records.offset().map_or(0, start),
        })
    }

    /// Unlike an access, it has a field only if the type has such a lock at that byte.
    pub(crate) fn name_lock(&self, lock: Lock, target: &Target, access: Option<&Access>) -> Answer {
        let (mut answer, place) = self.answer(target, &self.naming(target, access));
        let found = place.and_then(|place| match answer.kind {
            // The descriptors of page tables are the only ones with a lock.
            Some(Kind::Vmemmap) => {
                let ty = self.types_if_any()?.only_struct("ptdesc")?;
                Placement { ty, ..place }.lock_field(lock)
            }
            _ => place.lock_field(lock),
        });
        if found.is_none() {
            (answer.origin, answer.asserted) = (None, false);
        }
        let has_bounds = matches!(answer.kind, Some(Kind::Object | Kind::Kfence));
        if !has_bounds && answer.symbol.is_none() {
            (answer.offset, answer.size) = (None, None);
        }
        let struct_offset = found.as_ref().map(|found| found.offset);
        let (struct_name, field) = found.map(|found| (found.owner, found.field)).unzip();
        Answer {
            lock: Some(lock),
            struct_offset: struct_offset.filter(|_| struct_offset != answer.offset),
            struct_name,
            field,
            scalar: false,
            ..answer
        }
    }

    /// Says whether the running kernel has swapped its spin locks for ones that are not traced.
    ///
    /// x86 does so under a hypervisor that offers no help with them: see `virt_spin_lock()`.
    pub fn has_untraced_spin_locks(&self) -> bool {
        let users = || {
            let key = self
                .symbols()
                .ok()?
                .table
                .address_of("virt_spin_lock_key")?;
            Memory::running().ok()?.read_u32(key).ok()
        };
        users().is_some_and(|users| users != 0)
    }

    /// Says whether mutexes lack their fast path, as with lockdep, so that each one is traced.
    pub fn traces_every_mutex(&self) -> bool {
        let symbols = self.symbols();
        symbols.is_ok_and(|all| all.table.address_of("mutex_lock_nested").is_some())
    }

    fn lock_frames(&self, frames: &[u64]) -> std::ops::Range<usize> {
        let symbols = self.symbols_if_any();
        let is_own = |back: &u64| symbols.is_some_and(|all| all.is_in_lock_code(back - 1));
        let start = frames.iter().position(is_own).unwrap_or(0);
        start
            ..start
                + frames[start..]
                    .iter()
                    .take_while(|back| is_own(back))
                    .count()
    }
}
