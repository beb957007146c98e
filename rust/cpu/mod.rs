// SPDX-License-Identifier: GPL-2.0

//! The CPUs that the machine may have, and their coming online.
//!
//! C header: `include/linux/cpuhotplug.h`.

pub(crate) mod areas;

use super::bindings;
use kernel::{
    bindings::hlist_node, container_of, cpu::nr_cpu_ids, error::to_result, prelude::*,
    types::Opaque,
};

/// A CPU that may run, now or later.
///
/// # Invariants
///
/// It is in `cpu_possible_mask`, so it has per-CPU variables.
#[derive(Clone, Copy)]
pub(crate) struct PossibleCpu(u32);

impl PossibleCpu {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        // SAFETY: The number is within the mask.
        let is_possible = |&cpu: &u32| unsafe { bindings::addrinfo_helper_cpu_possible(cpu) };
        // INVARIANT: By the filter.
        (0..nr_cpu_ids()).filter(is_possible).map(Self)
    }

    pub(crate) fn number(self) -> u32 {
        self.0
    }

    /// Returns what turns a per-CPU pointer into the address of this CPU's copy.
    pub(crate) fn percpu_offset(self) -> usize {
        // SAFETY: By the invariant the CPU is possible, so it has an offset.
        unsafe { bindings::addrinfo_helper_per_cpu_offset(self.0) }
    }
}

/// Is told of each CPU that comes online.
pub(crate) trait OnlineListener: Send + Sync + 'static {
    /// Handles the coming of a CPU. It may sleep.
    fn cpu_online(&self, cpu: PossibleCpu);
}

/// Keeps an [`OnlineListener`] informed until this is dropped.
///
/// # Invariants
///
/// `node` is the one instance of the hotplug state `state`, whose callback is
/// `online_callback::<T>`.
#[pin_data(PinnedDrop)]
pub(crate) struct Registration<T: OnlineListener> {
    #[pin]
    listener: T,
    #[pin]
    node: Opaque<hlist_node>,
    state: c_int,
}

// SAFETY: Any thread may remove the state, and `T` is `Send`.
unsafe impl<T: OnlineListener> Send for Registration<T> {}

// SAFETY: A shared reference gives access only to the `T`, which is `Sync`.
unsafe impl<T: OnlineListener> Sync for Registration<T> {}

impl<T: OnlineListener> Registration<T> {
    /// Registers the listener, which is not told of the CPUs that are online already.
    pub(crate) fn new(listener: impl PinInit<T, Error>) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            listener <- listener,
            node <- Opaque::zeroed(),
            // INVARIANT: If this fails there is no `Self`.
            state: {
                // SAFETY: `node` is pinned and is removed on drop. The callback uses only
                // `listener`, which is initialised.
                let state = unsafe {
                    bindings::addrinfo_helper_cpuhp_add(Some(online_callback::<T>), node.get())
                };
                to_result(state)?;
                state
            },
        })
    }

    #[inline]
    pub(crate) fn listener(&self) -> &T {
        &self.listener
    }
}

#[pinned_drop]
impl<T: OnlineListener> PinnedDrop for Registration<T> {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: By the invariant `node` is the one instance of `state`. This excludes hotplug, so
        // no call is using `listener` after it.
        unsafe { bindings::addrinfo_helper_cpuhp_remove(self.state, self.node.get()) };
    }
}

/// Tells the listener of a CPU.
///
/// # Safety
///
/// `node` is that of a `Registration<T>` with a live listener, and `cpu` is coming online.
unsafe extern "C" fn online_callback<T: OnlineListener>(
    cpu: c_uint,
    node: *mut hlist_node,
) -> c_int {
    // SAFETY: The caller passes the `node` of a registration whose listener is live.
    let listener =
        unsafe { &(*container_of!(Opaque::cast_from(node), Registration<T>, node)).listener };
    // INVARIANT: Only a possible CPU can come online.
    listener.cpu_online(PossibleCpu(cpu));
    0
}
