// SPDX-License-Identifier: GPL-2.0

//! Listening on one of the kernel's blocking notifier chains.
//!
//! C header: `include/linux/notifier.h`.

use kernel::{
    bindings::{notifier_block, NOTIFY_OK},
    container_of,
    error::to_result,
    prelude::*,
    types::Opaque,
};

/// A listener on one particular chain.
///
/// # Safety
///
/// `register` and `unregister` add a block to and remove it from the same blocking chain, and what
/// that chain passes is what `notify` requires.
pub(crate) unsafe trait Listener: Send + Sync + 'static {
    /// Adds `block` to the chain.
    ///
    /// # Safety
    ///
    /// `block` is initialised, and stays valid until it is unregistered.
    unsafe fn register(block: *mut notifier_block) -> c_int;

    /// Removes `block` from the chain.
    ///
    /// # Safety
    ///
    /// `block` was registered with `register`.
    unsafe fn unregister(block: *mut notifier_block);

    /// Handles one notification. It may sleep.
    ///
    /// # Safety
    ///
    /// The arguments come from the chain, which waits for this call.
    unsafe fn notify(&self, action: c_ulong, data: *mut c_void);
}

/// Keeps a [`Listener`] on its chain until this is dropped.
///
/// # Invariants
///
/// `block` is on the chain of `T`, and its callback is `notify_callback::<T>`.
#[pin_data(PinnedDrop)]
pub(crate) struct Registration<T: Listener> {
    #[pin]
    listener: T,
    #[pin]
    block: Opaque<notifier_block>,
}

// SAFETY: Any thread may unregister the block, and `T` is `Send`.
unsafe impl<T: Listener> Send for Registration<T> {}

// SAFETY: A shared reference gives access only to the `T`, which is `Sync`.
unsafe impl<T: Listener> Sync for Registration<T> {}

impl<T: Listener> Registration<T> {
    pub(crate) fn new(listener: impl PinInit<T, Error>) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            listener <- listener,
            block <- Opaque::new(notifier_block {
                notifier_call: Some(notify_callback::<T>),
                ..pin_init::zeroed()
            }),
            // INVARIANT: If this fails there is no `Self`.
            _: {
                // SAFETY: `block` is pinned and is unregistered on drop. All fields are
                // initialised, so the callback may run at once.
                to_result(unsafe { T::register(block.get()) })?;
            },
        })
    }

    #[inline]
    pub(crate) fn listener(&self) -> &T {
        &self.listener
    }
}

#[pinned_drop]
impl<T: Listener> PinnedDrop for Registration<T> {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: `block` is registered, by the invariant. A blocking chain waits for the calls in
        // progress, so none is using `listener` when that is dropped.
        unsafe { T::unregister(self.block.get()) };
    }
}

/// Passes on a notification.
///
/// # Safety
///
/// `block` is that of a live `Registration<T>`, and the caller is its chain.
unsafe extern "C" fn notify_callback<T: Listener>(
    block: *mut notifier_block,
    action: c_ulong,
    data: *mut c_void,
) -> c_int {
    // SAFETY: `block` is part of a live registration, by the safety requirements.
    let listener =
        unsafe { &(*container_of!(Opaque::cast_from(block), Registration<T>, block)).listener };
    // SAFETY: The arguments come from the chain, by the safety requirements.
    unsafe { listener.notify(action, data) };
    NOTIFY_OK as c_int
}
