// SPDX-License-Identifier: GPL-2.0

//! The perf core's hook for a classifier of sample addresses.
//!
//! C header: `include/linux/perf_addrinfo.h`.

use super::{
    access::{Access, Direction},
    bindings,
    detail::Detail,
    interrupted::Interrupted,
    rcu::ReadSection,
    record::{Flags, Record},
};
use kernel::{bindings::pt_regs, container_of, error::to_result, prelude::*, types::Opaque};

/// Fails as opening an event with the records would, for want of permission or under lockdown.
pub(crate) fn check_may_profile_kernel() -> Result {
    // SAFETY: The function only checks the current task.
    to_result(unsafe { bindings::perf_allow_kernel() })?;
    // SAFETY: The helper has no requirements.
    to_result(unsafe { bindings::addrinfo_helper_perf_locked_down() })
}

/// Whether the current task has `CAP_PERFMON`, or `CAP_SYS_ADMIN`, which includes it.
pub(crate) fn is_perfmon_capable() -> bool {
    // SAFETY: The helper only checks the current task.
    unsafe { bindings::addrinfo_helper_perfmon_capable() }
}

/// Says what the address of a sample is.
///
/// The methods are called in any context, NMI included, and possibly from within themselves. They
/// must not sleep, take a lock, allocate or panic.
pub(crate) trait Classifier: Send + Sync + 'static {
    /// For an event with `addr_decode`. The access, if there is one, gives the sample its address.
    fn decode(&self, interrupted: &Interrupted<'_>) -> Option<Access>;

    /// For an event that asks for the first record alone.
    fn classify(&self, sample: &Sample) -> Record;

    /// For an event that asks for both.
    fn classify_in_detail(&self, sample: &Sample) -> (Record, Detail);
}

/// A sample that is being taken. A classifier only ever borrows one.
pub(crate) struct Sample {
    address: usize,
    is_decoded: bool,
    request: c_uint,
    section: ReadSection,
}

impl Sample {
    /// The data address, or 0 if the sample has none.
    #[inline]
    pub(crate) fn address(&self) -> usize {
        self.address
    }

    /// Only a decoded address can be 0 and yet be one.
    #[inline]
    pub(crate) fn has_address(&self) -> bool {
        self.address != 0 || self.is_decoded
    }

    /// Whether the address belongs to the address space of a virtual machine.
    #[inline]
    pub(crate) fn is_from_guest(&self) -> bool {
        self.request & bindings::PERF_ADDRINFO_REQ_GUEST != 0
    }

    /// What views of memory borrow from.
    #[inline]
    pub(crate) fn read_section(&self) -> &ReadSection {
        &self.section
    }
}

/// Makes a [`Classifier`] the one that perf calls, until this is dropped.
///
/// # Invariants
///
/// `hook` is registered, and its callback is `classify_callback::<T>`.
#[pin_data(PinnedDrop)]
pub(crate) struct Registration<T: Classifier> {
    #[pin]
    classifier: T,
    #[pin]
    hook: Opaque<bindings::perf_addrinfo_classifier>,
}

// SAFETY: Any thread may unregister the hook, and `T` is `Send`.
unsafe impl<T: Classifier> Send for Registration<T> {}

// SAFETY: A shared reference gives access to nothing.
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
                supported: bindings::PERF_ADDRINFO_REQ_DETAIL | bindings::PERF_ADDRINFO_REQ_DECODE,
                classify: Some(classify_callback::<T>),
            }),
            // INVARIANT: If this fails there is no `Self`.
            _: {
                // SAFETY: `hook` is pinned, never changes, and is unregistered on drop. All fields
                // are initialised, so the callback may run at once.
                to_result(unsafe { bindings::perf_register_addrinfo_classifier(hook.get()) })?;
            },
        })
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
/// `hook` is that of a live `Registration<T>`, and the caller is in an RCU read-side critical
/// section. `record` is valid for writing, and so is `detail` if `request` asks for it. If it asks
/// for decoding, `registers` is valid for reading and does not change during the call.
unsafe extern "C" fn classify_callback<T: Classifier>(
    hook: *const bindings::perf_addrinfo_classifier,
    address: u64,
    request: c_uint,
    registers: *const pt_regs,
    record: *mut bindings::perf_addrinfo,
    detail: *mut bindings::perf_addrinfo_detail,
) -> u64 {
    // SAFETY: `hook` is part of a live registration, by the safety requirements.
    let classifier =
        unsafe { &(*container_of!(Opaque::cast_from(hook), Registration<T>, hook)).classifier };
    let decoding = bindings::PERF_ADDRINFO_REQ_DECODE;
    let access = if request & (decoding | bindings::PERF_ADDRINFO_REQ_GUEST) == decoding {
        // SAFETY: `registers` is valid by the safety requirements.
        Interrupted::in_kernel(unsafe { &*registers }).and_then(|code| classifier.decode(&code))
    } else {
        None
    };
    let address = access.map_or(address, |access| access.address);
    let sample = Sample {
        address: address as usize,
        is_decoded: access.is_some(),
        request,
        // SAFETY: The caller's critical section outlasts this function, and `sample` does not.
        section: unsafe { ReadSection::assume() },
    };
    let answer = if request & bindings::PERF_ADDRINFO_REQ_DETAIL == 0 {
        classifier.classify(&sample)
    } else {
        let (answer, details) = classifier.classify_in_detail(&sample);
        // SAFETY: `detail` is valid by the safety requirements, and `uapi.rs` checks the layout.
        unsafe { detail.cast::<Detail>().write(details) };
        answer
    };
    let answer = answer.flagged(flags_of(access));
    // SAFETY: `record` is valid by the safety requirements, and `uapi.rs` checks the layout.
    unsafe { record.cast::<Record>().write(answer) };
    address
}

#[inline]
fn flags_of(access: Option<Access>) -> Flags {
    Flags(access.map_or(0, |access| {
        Flags::DECODED.0
            | match access.direction {
                Direction::Read => Flags::READ.0,
                Direction::Write => Flags::WRITE.0,
                Direction::ReadWrite => Flags::READ.0 | Flags::WRITE.0,
            }
    }))
}
