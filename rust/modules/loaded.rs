// SPDX-License-Identifier: GPL-2.0

//! Reads the kernel's own record of the modules that are loaded.
//!
//! C header: `include/linux/module.h`.

use crate::abstractions::{
    abi::{kinds::Kind, record::Name},
    backend::{Active, Backend},
    bindings,
    code::text::LiveImage,
};
use core::ops::Range;
use kernel::{
    bindings::{
        mod_mem_type, mod_mem_type_MOD_DATA as DATA, mod_mem_type_MOD_INIT_DATA as INIT_DATA,
        mod_mem_type_MOD_INIT_RODATA as INIT_RODATA, mod_mem_type_MOD_INIT_TEXT as INIT_TEXT,
        mod_mem_type_MOD_MEM_NUM_TYPES, mod_mem_type_MOD_RODATA as RODATA,
        mod_mem_type_MOD_RO_AFTER_INIT as RO_AFTER_INIT, mod_mem_type_MOD_TEXT as TEXT, module,
        module_memory, module_state_MODULE_STATE_LIVE as LIVE,
    },
    prelude::*,
};

const LASTING: [(mod_mem_type, Kind); 4] = [
    (TEXT, Kind::Code),
    (DATA, Kind::Data),
    (RODATA, Kind::Rodata),
    (RO_AFTER_INIT, Kind::Rodata),
];
const INIT: [(mod_mem_type, Kind); 3] = [
    (INIT_TEXT, Kind::Code),
    (INIT_DATA, Kind::Data),
    (INIT_RODATA, Kind::Rodata),
];
static_assert!(LASTING.len().wrapping_add(INIT.len()) == mod_mem_type_MOD_MEM_NUM_TYPES as usize);

/// A module that is loaded, or is being loaded.
///
/// # Invariants
///
/// It points to a formed module, whose name and lasting memory do not change while this exists.
/// Nor does its init memory, unless the loader has cleared the record of that.
pub(crate) struct Module(*const module);

impl Module {
    /// Makes a view of `module`.
    ///
    /// # Safety
    ///
    /// The invariants hold of `module`.
    pub(crate) unsafe fn from_raw(module: *const module) -> Self {
        // INVARIANT: The caller guarantees them.
        Self(module)
    }

    pub(crate) fn id(&self) -> usize {
        self.0.addr()
    }

    pub(super) fn name(&self) -> Name {
        // SAFETY: The name does not change, by the invariant.
        Name::new(unsafe { &(*self.0).name })
    }

    pub(super) fn lasting_sections(&self) -> [(Range<usize>, Kind); 4] {
        LASTING.map(|(memory_type, kind)| (self.memory(memory_type), kind))
    }

    /// Returns its init sections, which the loader clears once the module is no longer coming.
    pub(super) fn init_sections(&self) -> [(Range<usize>, Kind); 3] {
        INIT.map(|(memory_type, kind)| (self.memory(memory_type), kind))
    }

    /// Returns its lasting text, or while it is coming its init text.
    pub(crate) fn image(&self, is_init: bool) -> LiveImage<'_> {
        let (mut keys, mut fixups, mut symbols) = (0..0, 0..0, 0..0);
        // SAFETY: The module exists, by the invariant. The loader only ever shrinks the tables.
        unsafe {
            bindings::addrinfo_helper_module_keys(self.0, &mut keys.start, &mut keys.end);
            bindings::addrinfo_helper_module_fixups(self.0, &mut fixups.start, &mut fixups.end);
            bindings::addrinfo_helper_module_symbols(self.0, &mut symbols.start, &mut symbols.end);
        }
        let text = self.memory(if is_init { INIT_TEXT } else { TEXT });
        // That table lacks the symbols of the init text.
        let symbols = (!is_init).then_some(symbols);
        // SAFETY: By the invariant the text stays while `self` exists, which the result borrows.
        // The other ranges are in the module's memory too.
        unsafe { LiveImage::new(text, self.memory(RODATA), [keys, fixups], symbols) }
    }

    /// Returns the per-CPU pointers of the module's static per-CPU variables.
    pub(super) fn percpu_symbols(&self) -> Range<usize> {
        let mut symbols = 0..0;
        // SAFETY: The helper reads fields that do not change, by the invariant.
        unsafe {
            bindings::addrinfo_helper_module_percpu(self.0, &mut symbols.start, &mut symbols.end)
        };
        symbols
    }

    /// Returns the module's allocation tags, which it has only once it is live. It may sleep.
    pub(super) fn tags(&self) -> Range<usize> {
        Active::tag_array(self.0)
    }

    fn memory(&self, memory_type: mod_mem_type) -> Range<usize> {
        // SAFETY: The module exists by the invariant, and callers take the index from the tables
        // above. The loader changes these fields by single stores.
        let (start, size) = unsafe {
            let all: *const module_memory = (&raw const (*self.0).mem).cast();
            let memory = all.add(memory_type as usize);
            (
                (&raw const (*memory).base).read_volatile().addr(),
                (&raw const (*memory).size).read_volatile() as usize,
            )
        };
        start..start.saturating_add(size)
    }
}

/// Lists the live modules. Unless the caller holds up their going, the pointers may dangle.
pub(crate) fn live_modules() -> Result<KVVec<*const module>> {
    /// Adds a live module to the vector, and stops the walk if that is full.
    ///
    /// # Safety
    ///
    /// `data` is the only pointer in use to the vector, and RCU protects `module`.
    unsafe extern "C" fn collect(module: *mut module, data: *mut c_void) -> c_int {
        // SAFETY: The caller passes the only pointer in use to the vector.
        let found = unsafe { &mut *data.cast::<KVVec<*const module>>() };
        // SAFETY: The caller has RCU protect the module, whose state changes by single stores.
        let is_live = unsafe { (&raw const (*module).state).read_volatile() } == LIVE;
        (is_live && found.push_within_capacity(module).is_err()).into()
    }

    let mut room: usize = 2;
    loop {
        // The walk cannot allocate, so it starts again until there is room to spare.
        let mut found = KVVec::with_capacity(room, GFP_KERNEL)?;
        // SAFETY: The function calls `collect` as that requires, and only before it returns.
        unsafe { Active::for_each_module(collect, (&raw mut found).cast()) };
        if found.len() < found.capacity() {
            return Ok(found);
        }
        room = found.capacity().saturating_mul(8);
    }
}
