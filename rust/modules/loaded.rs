// SPDX-License-Identifier: GPL-2.0

//! Reads the kernel's own record of the modules that are loaded.
//!
//! C header: `include/linux/module.h`.

use super::{
    super::{bindings, record::Name},
    table::Region,
};
use kernel::{
    bindings::{
        mod_mem_type_MOD_INIT_TEXT as FIRST_INIT_TYPE, mod_mem_type_MOD_MEM_NUM_TYPES as TYPES,
        module, module_memory, module_state, module_state_MODULE_STATE_COMING as COMING,
        module_state_MODULE_STATE_LIVE as LIVE,
    },
    prelude::*,
};

/// The most regions that a module can have.
pub(super) const MAX_REGIONS: usize = TYPES as usize;

/// # Invariants
///
/// It points to a formed module, whose name and lasting regions do not change while this exists.
/// Nor do its init regions, if it is coming.
pub(super) struct Module(*const module);

impl Module {
    /// # Safety
    ///
    /// The invariants hold of `module`.
    pub(super) unsafe fn from_raw(module: *const module) -> Self {
        // INVARIANT: By the safety requirements.
        Self(module)
    }

    pub(super) fn id(&self) -> usize {
        self.0.addr()
    }

    fn state(&self) -> module_state {
        // SAFETY: The module exists by the invariant, and its state changes by single stores.
        unsafe { (&raw const (*self.0).state).read_volatile() }
    }

    /// Includes the init regions only if the module is coming: later, the loader clears them.
    pub(super) fn regions(&self) -> impl Iterator<Item = Region> + '_ {
        // SAFETY: The name does not change, by the invariant.
        let name = Name::new(unsafe { &(*self.0).name });
        let types = if self.state() == COMING {
            TYPES
        } else {
            FIRST_INIT_TYPE
        };
        (0..types).filter_map(move |memory_type| {
            // SAFETY: The index is within `mem`, and these fields do not change, by the invariant.
            let (start, size) = unsafe {
                let all: *const module_memory = (&raw const (*self.0).mem).cast();
                let memory = all.add(memory_type as usize);
                ((*memory).base.addr(), (*memory).size as usize)
            };
            (size != 0).then_some(Region {
                range: start..start.saturating_add(size),
                name,
                owner: self.id(),
                is_init: memory_type >= FIRST_INIT_TYPE,
            })
        })
    }
}

/// Stops at the first error. `visit` runs in an RCU read-side section, and must not sleep.
pub(super) fn for_each_live_module<F: FnMut(&Module) -> Result>(visit: F) -> Result {
    /// # Safety
    ///
    /// `data` is the only pointer in use to a `(F, Result)`, and RCU protects the formed `module`.
    unsafe extern "C" fn callback<F: FnMut(&Module) -> Result>(
        module: *mut module,
        data: *mut c_void,
    ) -> c_int {
        // SAFETY: By the safety requirements.
        let (visit, result) = unsafe { &mut *data.cast::<(F, Result)>() };
        // SAFETY: By the safety requirements. The state changes by single stores.
        if unsafe { (&raw const (*module).state).read_volatile() } == LIVE {
            // INVARIANT: A module is freed a grace period after it leaves the list, and one that
            // is live never becomes coming again.
            *result = visit(&Module(module));
        }
        result.is_err().into()
    }

    let mut walk: (F, Result) = (visit, Ok(()));
    // SAFETY: The function calls `callback` as that requires, and only before it returns.
    unsafe { bindings::module_for_each_mod(Some(callback::<F>), (&raw mut walk).cast()) };
    walk.1
}
