// SPDX-License-Identifier: GPL-2.0

//! The perf core's hook for a classifier of sample addresses.
//!
//! C header: `include/linux/perf_addrinfo.h`.

use super::{
    bindings,
    detail::Detail,
    interrupted::Interrupted,
    perf::{self, Classifier, Observed, Sample},
    rcu::ReadSection,
    record::Record,
};
use kernel::{
    bindings::{ktime_t, pt_regs},
    container_of,
    error::{from_result, to_result},
    prelude::*,
    types::Opaque,
};

/// Makes a [`Classifier`] the one that perf calls, until this is dropped.
///
/// # Invariants
///
/// `hook` is registered, and its functions are the callbacks for `T`.
///
/// # Examples
///
/// A classifier that knows only the user half. There is room for one at a time.
///
/// ```
/// use kernel::addrinfo::{
///     access::Credit,
///     arch,
///     detail::{Detail, Kind},
///     hook::Registration,
///     interrupted::Interrupted,
///     perf::{Classifier, Observed, Sample},
///     record::{Record, Type},
/// };
///
/// struct UserHalf(core::ops::Range<usize>);
///
/// impl Classifier for UserHalf {
///     fn prepare_decode(&self) -> Result {
///         Err(EOPNOTSUPP)
///     }
///
///     fn decode(&self, _: &Interrupted<'_>) -> Credit {
///         Credit::Nothing
///     }
///
///     fn classify(&self, sample: Sample<'_>, record: &mut Record) {
///         if !sample.is_from_guest && self.0.contains(&sample.address) {
///             record.set_type(Type::User);
///         }
///     }
///
///     fn classify_in_detail(&self, sample: Sample<'_>, record: &mut Record, detail: &mut Detail) {
///         self.classify(sample, record);
///         if record.address_type() == Type::User {
///             *detail = Detail::new(Kind::User);
///         }
///     }
///
///     fn observe(&self, _: &Observed<'_>) {}
/// }
///
/// let register = || {
///     let module = kernel::module::this_module::<crate::LocalModule>();
///     let classifier = Ok::<_, Error>(UserHalf(arch::layout().user));
///     KBox::pin_init(Registration::new(module, classifier), GFP_KERNEL)
/// };
/// // This fails too, if a classifier is built in.
/// let _first = register();
/// assert_eq!(register().err(), Some(EBUSY));
/// ```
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

impl<T: Classifier> Registration<T> {
    /// Registers `classifier`. Open events pin `module`.
    ///
    /// Fails with [`EBUSY`] if there is a classifier already.
    pub(crate) fn new(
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

    /// The classifier that was registered.
    pub(crate) fn classifier(&self) -> &T {
        &self.classifier
    }
}

#[pinned_drop]
impl<T: Classifier> PinnedDrop for Registration<T> {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: `hook` is registered, by the invariant. This waits for the calls in progress, so
        // none is using `classifier` when that is dropped.
        unsafe { bindings::perf_unregister_addrinfo_classifier(self.hook.get()) };
    }
}

/// # Safety
///
/// During `'a`, `hook` is that of a live `Registration<T>`.
#[inline(always)]
unsafe fn owner_of<'a, T: Classifier>(hook: *const bindings::perf_addrinfo_classifier) -> &'a T {
    // SAFETY: By the safety requirements.
    unsafe { &(*container_of!(Opaque::cast_from(hook), Registration<T>, hook)).classifier }
}

/// What the callbacks that fill in a record are given.
///
/// # Safety
///
/// During `'a`, `hook` is that of a live `Registration<T>`, and `record` is lent to the caller. It
/// is all zero, but for flags.
#[inline(always)]
unsafe fn borrow<'a, T: Classifier>(
    hook: *const bindings::perf_addrinfo_classifier,
    record: *mut bindings::perf_addrinfo,
) -> (&'a T, &'a mut Record) {
    // SAFETY: By the safety requirements. `uapi.rs` checks the layout, and type 0 exists.
    unsafe { (owner_of(hook), &mut *record.cast()) }
}

/// # Safety
///
/// As for [`owner_of`], during the call, which may sleep.
unsafe extern "C" fn prepare_decode_callback<T: Classifier>(
    hook: *const bindings::perf_addrinfo_classifier,
) -> c_int {
    // SAFETY: By the safety requirements.
    let classifier = unsafe { owner_of::<T>(hook) };
    from_result(|| classifier.prepare_decode().map(|()| 0))
}

/// # Safety
///
/// As for [`classify_callback`]. `access` is valid for writing, and `registers` are those of code
/// that this CPU has interrupted.
unsafe extern "C" fn decode_callback<T: Classifier>(
    hook: *const bindings::perf_addrinfo_classifier,
    registers: *const pt_regs,
    due: ktime_t,
    access: *mut bindings::perf_addrinfo_access,
    record: *mut bindings::perf_addrinfo,
) {
    // SAFETY: By the safety requirements. None outlasts this function.
    let ((classifier, record), registers, section) = unsafe {
        (
            borrow::<T>(hook, record),
            &*registers,
            ReadSection::assume(),
        )
    };
    let interrupted = Interrupted::in_kernel(registers, due, section);
    if let Some(found) = interrupted.and_then(|code| perf::decode(classifier, &code, record)) {
        // SAFETY: By the safety requirements.
        unsafe { access.write(found) };
    }
}

/// # Safety
///
/// As for [`borrow`], during the call, which is in an RCU read-side critical section.
unsafe extern "C" fn classify_callback<T: Classifier>(
    hook: *const bindings::perf_addrinfo_classifier,
    address: u64,
    record: *mut bindings::perf_addrinfo,
    is_from_guest: bool,
) {
    // SAFETY: By the safety requirements. Neither outlasts this function.
    let ((classifier, record), section) =
        unsafe { (borrow::<T>(hook, record), ReadSection::assume()) };
    classifier.classify(
        Sample {
            address: address as usize,
            is_from_guest,
            section,
        },
        record,
    );
}

/// # Safety
///
/// As for [`classify_callback`]. `detail` is lent too, and is all zero.
unsafe extern "C" fn classify_in_detail_callback<T: Classifier>(
    hook: *const bindings::perf_addrinfo_classifier,
    address: u64,
    record: *mut bindings::perf_addrinfo,
    detail: *mut bindings::perf_addrinfo_detail,
    is_from_guest: bool,
) {
    // SAFETY: By the safety requirements. Neither outlasts this function.
    let ((classifier, record), section) =
        unsafe { (borrow::<T>(hook, record), ReadSection::assume()) };
    // SAFETY: By the safety requirements. `uapi.rs` checks the layout, and kind 0 exists.
    let detail = unsafe { &mut *detail.cast::<Detail>() };
    classifier.classify_in_detail(
        Sample {
            address: address as usize,
            is_from_guest,
            section,
        },
        record,
        detail,
    );
}

/// # Safety
///
/// As for [`owner_of`], during the call. Meanwhile the records stay as
/// [`classify_in_detail_callback`] left them, but for the fields of an access.
/// `origin` is valid.
unsafe extern "C" fn observe_callback<T: Classifier>(
    hook: *const bindings::perf_addrinfo_classifier,
    address: u64,
    instruction: u64,
    record: *const bindings::perf_addrinfo,
    detail: *const bindings::perf_addrinfo_detail,
    origin: *const bindings::perf_addrinfo_origin,
) {
    // SAFETY: By the safety requirements, the records are a `Record` and a `Detail`.
    let (classifier, record, detail, origin) = unsafe {
        (
            owner_of::<T>(hook),
            &*record.cast(),
            &*detail.cast(),
            &*origin,
        )
    };
    classifier.observe(&Observed {
        address: address as usize,
        instruction: instruction as usize,
        record,
        detail,
        origin,
    });
}
