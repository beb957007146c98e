// SPDX-License-Identifier: GPL-2.0

//! A misc device that anyone may try to open, and whose files share some state.
//!
//! [`kernel::miscdevice::MiscDeviceRegistration`] can neither set a mode nor carry data.

use core::marker::PhantomData;
use kernel::{
    bindings::{misc_deregister, misc_register, miscdevice},
    container_of,
    error::to_result,
    fs::{File, Kiocb},
    iov::IovIterDest,
    miscdevice::{MiscDevice, MiscDeviceOptions, MiscDeviceRegistration},
    prelude::*,
    types::Opaque,
    ModuleMetadata,
};

/// An open file of the device. It pins the module.
pub(crate) trait OpenFile: Send + Sync + Sized + 'static {
    /// The module that an open file pins.
    type Owner: ModuleMetadata;

    /// What each file starts from.
    type Shared: Send + Sync;

    /// The node's mode lets everyone through, so this has to check who is asking.
    fn open(shared: &Self::Shared) -> Result<Pin<KBox<Self>>>;

    /// Serves `read()`, and returns the number of bytes.
    fn read(&self, position: &mut i64, destination: &mut IovIterDest<'_>) -> Result<usize>;

    /// Serves `ioctl()`.
    fn ioctl(&self, command: u32, argument: UserPtr) -> Result<isize>;
}

/// Keeps the device in `/dev` until this is dropped.
///
/// # Invariants
///
/// `device` is registered, and only such a device has the operations of `Adapter<T>`.
#[pin_data(PinnedDrop)]
pub(crate) struct Registration<T: OpenFile> {
    shared: T::Shared,
    #[pin]
    device: Opaque<miscdevice>,
}

// SAFETY: Any thread may deregister the device, and `T::Shared` is `Send`.
unsafe impl<T: OpenFile> Send for Registration<T> {}

// SAFETY: A shared reference gives access to nothing.
unsafe impl<T: OpenFile> Sync for Registration<T> {}

impl<T: OpenFile> Registration<T> {
    /// Creates `/dev/<name>`.
    pub(crate) fn new(name: &'static CStr, shared: T::Shared) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            shared,
            device <- Opaque::new(miscdevice {
                mode: 0o666,
                ..MiscDeviceOptions { name }.into_raw::<Adapter<T>>()
            }),
            // INVARIANT: If this fails there is no `Self`.
            _: {
                // SAFETY: `device` is pinned and is deregistered on drop. All fields are
                // initialised, so it may be opened at once.
                to_result(unsafe { misc_register(device.get()) })?;
            },
        })
    }
}

#[pinned_drop]
impl<T: OpenFile> PinnedDrop for Registration<T> {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: `device` is registered, by the invariant. This waits for the calls of `open` in
        // progress, which are all that use `shared`.
        unsafe { misc_deregister(self.device.get()) };
    }
}

struct Adapter<T>(PhantomData<T>);

#[vtable]
impl<T: OpenFile> MiscDevice for Adapter<T> {
    // The default is the crate that this file is in, which need not be the one that has `T`.
    type OwnerModule = T::Owner;
    type Ptr = Pin<KBox<T>>;

    fn open(_: &File, misc: &MiscDeviceRegistration<Self>) -> Result<Self::Ptr> {
        let device = Opaque::cast_from(misc.as_raw());
        // SAFETY: By the invariant of `Registration` the device is part of one, which is not
        // dropped during this call.
        T::open(unsafe { &(*container_of!(device, Registration<T>, device)).shared })
    }

    fn read_iter(
        mut kiocb: Kiocb<'_, Self::Ptr>,
        destination: &mut IovIterDest<'_>,
    ) -> Result<usize> {
        kiocb.file().read(kiocb.ki_pos_mut(), destination)
    }

    fn ioctl(open: Pin<&T>, _: &File, command: u32, argument: usize) -> Result<isize> {
        open.ioctl(command, UserPtr::from_addr(argument))
    }
}
