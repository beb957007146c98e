// SPDX-License-Identifier: GPL-2.0

//! The perf core's hook for a classifier of sample addresses.
//!
//! C header: `include/linux/perf_addrinfo.h`.

use super::{
    bindings,
    rcu::ReadSection,
    record::{Flags, Record, Type},
};
use core::mem::offset_of;
use kernel::{bindings::pt_regs, container_of, error::to_result, prelude::*, types::Opaque};

/// Says what the address of a sample is.
pub(crate) trait Classifier: Send + Sync + 'static {
    /// Called in any context, NMI included, and possibly from within itself.
    ///
    /// It must not sleep, take a lock, allocate or panic.
    fn classify(&self, sample: &Sample) -> Record;
}

/// A sample that is being taken. A classifier only ever borrows one.
pub(crate) struct Sample {
    address: usize,
    request: c_uint,
    section: ReadSection,
}

impl Sample {
    /// The data address, or 0 if the sample has none.
    #[inline]
    pub(crate) fn address(&self) -> usize {
        self.address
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
                supported: 0,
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
/// `hook` is that of a live `Registration<T>`, `record` is valid for writing, and the caller is in
/// an RCU read-side critical section.
unsafe extern "C" fn classify_callback<T: Classifier>(
    hook: *const bindings::perf_addrinfo_classifier,
    address: u64,
    request: c_uint,
    _registers: *const pt_regs,
    record: *mut bindings::perf_addrinfo,
    _detail: *mut bindings::perf_addrinfo_detail,
) -> u64 {
    // SAFETY: `hook` is part of a live registration, by the safety requirements.
    let classifier =
        unsafe { &(*container_of!(Opaque::cast_from(hook), Registration<T>, hook)).classifier };
    let sample = Sample {
        address: address as usize,
        request,
        // SAFETY: The caller's critical section outlasts this function, and `sample` does not.
        section: unsafe { ReadSection::assume() },
    };
    let answer = classifier.classify(&sample);
    // SAFETY: `record` is valid by the safety requirements, and the layouts are checked below.
    unsafe { record.cast::<Record>().write(answer) };
    address
}

static_assert!(size_of::<Record>() == size_of::<bindings::perf_addrinfo>());
static_assert!(align_of::<Record>() == align_of::<bindings::perf_addrinfo>());
static_assert!(offset_of!(Record, address_type) == offset_of!(bindings::perf_addrinfo, type_));
static_assert!(offset_of!(Record, name) == offset_of!(bindings::perf_addrinfo, name));
static_assert!(offset_of!(Record, flags) == offset_of!(bindings::perf_addrinfo, flags));

static_assert!(Type::Invalid as u32 == bindings::PERF_ADDRINFO_INVALID);
static_assert!(Type::User as u32 == bindings::PERF_ADDRINFO_USER);
static_assert!(Type::Kernel as u32 == bindings::PERF_ADDRINFO_KERNEL);
static_assert!(Type::Linear as u32 == bindings::PERF_ADDRINFO_LINEAR);
static_assert!(Type::Text as u32 == bindings::PERF_ADDRINFO_TEXT);
static_assert!(Type::Vmalloc as u32 == bindings::PERF_ADDRINFO_VMALLOC);
static_assert!(Type::OwnStack as u32 == bindings::PERF_ADDRINFO_OWN_STACK);
static_assert!(Type::Module as u32 == bindings::PERF_ADDRINFO_MODULE);
static_assert!(Type::Slab as u32 == bindings::PERF_ADDRINFO_SLAB);

static_assert!(Flags::RACED.0 == bindings::PERF_ADDRINFO_FLAG_RACED);
static_assert!(Flags::TRUNCATED.0 == bindings::PERF_ADDRINFO_FLAG_TRUNCATED);
static_assert!(Flags::MERGED.0 == bindings::PERF_ADDRINFO_FLAG_MERGED);
