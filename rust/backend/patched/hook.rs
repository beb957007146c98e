// SPDX-License-Identifier: GPL-2.0

//! The perf core's hook for a classifier of sample addresses.
//!
//! C header: `include/linux/perf_addrinfo.h`.

use crate::abstractions::{
    abi::{detail::Detail, record::Record},
    backend::{Client, Hook},
    bindings,
    code::interrupted::Interrupted,
    perf::{self, Classifier, Observed, Sample},
    sync::rcu::ReadSection,
};
use kernel::{
    bindings::{ktime_t, pt_regs},
    container_of,
    error::{from_result, to_result},
    prelude::*,
    sync::Arc,
    types::Opaque,
};

/// Makes a [`Classifier`] the one that perf calls, until this is dropped.
///
/// # Invariants
///
/// `hook` is registered, and its functions are the callbacks for `T`.
#[pin_data(PinnedDrop)]
pub(crate) struct Registration<T: Classifier> {
    #[pin]
    classifier: T,
    #[pin]
    hook: Opaque<bindings::perf_addrinfo_classifier>,
}

// SAFETY: Any thread may unregister the hook, and `T` is `Send`.
unsafe impl<T: Classifier> Send for Registration<T> {}

// SAFETY: A shared reference gives access only to the `T`, which is `Sync`.
unsafe impl<T: Classifier> Sync for Registration<T> {}

impl<T: Classifier> Hook<T> for Registration<T> {
    type Client = PlainClient;

    /// Registers `classifier`. Open events pin `module`.
    ///
    /// Fails with [`EBUSY`] if there is a classifier already.
    fn new(
        module: &'static ThisModule,
        classifier: impl PinInit<T, Error>,
    ) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            classifier <- classifier,
            hook <- Opaque::new(bindings::perf_addrinfo_classifier {
                owner: module.as_ptr(),
                prepare_decode: Some(prepare_decode_callback::<T>),
                decode: Some(decode_callback::<T>),
                classify: Some(classify_callback::<T>),
                classify_in_detail: Some(classify_in_detail_callback::<T>),
                observe: Some(observe_callback::<T>),
            }),
            // INVARIANT: If this fails there is no `Self`.
            _: {
                // SAFETY: `hook` is pinned, never changes, and is unregistered on drop. All fields
                // are initialised, so the callbacks may run at once.
                to_result(unsafe { bindings::perf_register_addrinfo_classifier(hook.get()) })?;
            },
        })
    }

    fn classifier(&self) -> &T {
        &self.classifier
    }

    fn client(_: &Arc<Self>) -> impl PinInit<PlainClient, Error> {
        Ok(PlainClient)
    }
}

/// An open file, which needs no state and has no further ioctls here.
pub(crate) struct PlainClient;

impl Client for PlainClient {}

#[pinned_drop]
impl<T: Classifier> PinnedDrop for Registration<T> {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: `hook` is registered, by the invariant. This waits for the calls in progress, so
        // none is using `classifier` when that is dropped.
        unsafe { bindings::perf_unregister_addrinfo_classifier(self.hook.get()) };
    }
}

/// Finds the classifier that `hook` was registered for.
///
/// # Safety
///
/// During `'a`, `hook` is that of a live `Registration<T>`.
#[inline]
unsafe fn owner_of<'a, T: Classifier>(hook: *const bindings::perf_addrinfo_classifier) -> &'a T {
    // SAFETY: The caller guarantees that `hook` is a field of a registration that lasts for `'a`.
    unsafe { &(*container_of!(Opaque::cast_from(hook), Registration<T>, hook)).classifier }
}

/// Turns what the core gives to a callback that fills in a record into references.
///
/// # Safety
///
/// During `'a`, `hook` is that of a live `Registration<T>`, the caller is in an RCU read-side
/// critical section, and `record` is lent to it. That is all zero, but for flags.
#[inline]
unsafe fn borrow<'a, T: Classifier>(
    hook: *const bindings::perf_addrinfo_classifier,
    record: *mut bindings::perf_addrinfo,
) -> (&'a T, &'a mut Record, ReadSection<'a>) {
    // SAFETY: The caller vouches for the registration, the loan and the section. `uapi.rs` checks
    // the layout of the record, and type 0 exists.
    unsafe { (owner_of(hook), &mut *record.cast(), ReadSection::assume()) }
}

/// Passes on the opening of an event that decodes.
///
/// # Safety
///
/// The caller is the perf core, with the `hook` of a `Registration<T>`. The call may sleep.
unsafe extern "C" fn prepare_decode_callback<T: Classifier>(
    hook: *const bindings::perf_addrinfo_classifier,
) -> c_int {
    // SAFETY: The core holds the mutex that unregistering takes, so the registration is live.
    let classifier = unsafe { owner_of::<T>(hook) };
    from_result(|| classifier.prepare_decode().map(|()| 0))
}

/// Passes on a sample that is to be decoded.
///
/// # Safety
///
/// The requirements of [`classify_callback`] hold. `access` is valid for writing, and `registers`
/// are those of code that this CPU has interrupted.
unsafe extern "C" fn decode_callback<T: Classifier>(
    hook: *const bindings::perf_addrinfo_classifier,
    registers: *const pt_regs,
    due: ktime_t,
    access: *mut bindings::perf_addrinfo_access,
    record: *mut bindings::perf_addrinfo,
) {
    // SAFETY: The core calls under RCU, which unregistering waits for, and lends a blank record.
    let (classifier, record, section) = unsafe { borrow::<T>(hook, record) };
    // SAFETY: The core decodes only for PMUs that pass the interrupted registers.
    let interrupted = unsafe { Interrupted::in_kernel(&*registers, due, section) };
    if let Some(found) = interrupted.and_then(|code| perf::decode(classifier, &code, record)) {
        let found = bindings::perf_addrinfo_access {
            addr: found.address,
            insn_offset: found.insn_offset,
            width: found.width,
        };
        // SAFETY: The core lends `access` to be written.
        unsafe { access.write(found) };
    }
}

/// Passes on a sample that wants the first record.
///
/// # Safety
///
/// The caller is the perf core, with the `hook` of a `Registration<T>`. It is in an RCU read-side
/// critical section, and lends a record that is all zero, but for flags.
unsafe extern "C" fn classify_callback<T: Classifier>(
    hook: *const bindings::perf_addrinfo_classifier,
    address: u64,
    record: *mut bindings::perf_addrinfo,
    is_from_guest: bool,
) {
    // SAFETY: The core calls under RCU, which unregistering waits for, and lends a blank record.
    let (classifier, record, section) = unsafe { borrow::<T>(hook, record) };
    classifier.classify(Sample::new(address, is_from_guest, section), record, None);
}

/// Passes on a sample that wants both records.
///
/// # Safety
///
/// The requirements of [`classify_callback`] hold. `detail` is lent too, and is all zero.
unsafe extern "C" fn classify_in_detail_callback<T: Classifier>(
    hook: *const bindings::perf_addrinfo_classifier,
    address: u64,
    record: *mut bindings::perf_addrinfo,
    detail: *mut bindings::perf_addrinfo_detail,
    is_from_guest: bool,
) {
    // SAFETY: The core calls under RCU, which unregistering waits for, and lends a blank record.
    let (classifier, record, section) = unsafe { borrow::<T>(hook, record) };
    // SAFETY: The core lends a record that is all zero, so the pointer is not null. `uapi.rs`
    // checks the layout, and kind 0 exists.
    let detail = unsafe {
        // Or the classifier would test for `None` in each of its branches.
        core::hint::assert_unchecked(!detail.is_null());
        &mut *detail.cast::<Detail>()
    };
    classifier.classify(
        Sample::new(address, is_from_guest, section),
        record,
        Some(detail),
    );
}

/// Passes on a finished answer.
///
/// # Safety
///
/// The caller is the perf core, with the `hook` of a `Registration<T>`, in an RCU read-side
/// critical section. The records stay as [`classify_in_detail_callback`] left them, but for the
/// fields of an access, and `origin` is valid.
unsafe extern "C" fn observe_callback<T: Classifier>(
    hook: *const bindings::perf_addrinfo_classifier,
    address: u64,
    instruction: u64,
    record: *const bindings::perf_addrinfo,
    detail: *const bindings::perf_addrinfo_detail,
    origin: *const bindings::perf_addrinfo_origin,
) {
    // SAFETY: The core calls under RCU, which unregistering waits for.
    let classifier = unsafe { owner_of::<T>(hook) };
    // SAFETY: The core keeps all three unchanged during the call, and the records were written as
    // a `Record` and a `Detail`.
    let (record, detail, origin) = unsafe { (&*record.cast(), &*detail.cast(), &*origin) };
    classifier.observe(&Observed {
        address: address as usize,
        instruction: instruction as usize,
        record,
        detail,
        origin,
    });
}
