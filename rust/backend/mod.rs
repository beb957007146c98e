// SPDX-License-Identifier: GPL-2.0

//! All that differs between a kernel with the patches and one without.
//!
//! [`Backend`] states the contract. `patched/` and `stock/` each meet it, and the rest of the
//! module knows only [`Active`]. For its C, a back end also has a `helpers.c`, its own input to
//! bindgen, and a `backend.h` with what the shared tracepoint needs of it. `Kbuild` picks those by
//! the same option.

#[cfg(CONFIG_PERF_EVENTS_ADDRINFO)]
mod patched;
// A kernel tree that has the module lacks this directory, so rustfmt must not look for it.
#[rustfmt::skip]
#[cfg(not(CONFIG_PERF_EVENTS_ADDRINFO))]
mod stock;

#[cfg(CONFIG_PERF_EVENTS_ADDRINFO)]
pub(crate) use patched::Patched as Active;
#[cfg(not(CONFIG_PERF_EVENTS_ADDRINFO))]
pub(crate) use stock::Stock as Active;

use super::{
    cpu::PossibleCpu,
    mm::{
        layout::KernelImage,
        page::Page,
        sites::Tag,
        snapshot::{CacheLabel, KfenceObject, PercpuCopy, Raced, Slots},
    },
    perf::Classifier,
    sync::rcu::ReadSection,
};
use core::ops::Range;
use kernel::{bindings::module, prelude::*, sync::Arc};

/// The [`Hook`] of the back end that is in use.
pub(crate) type ActiveHook<T> = <Active as Backend>::Hook<T>;

/// What `Backend::for_each_module` calls. It returns 0 to go on.
type ModuleVisitor = unsafe extern "C" fn(*mut module, *mut c_void) -> c_int;

/// What the module needs of a kernel, beyond what every kernel exports.
///
/// A function that has a default finds nothing, which makes some answers coarser but none wrong.
/// Unless it says that it may sleep, a function must be safe in NMI.
///
/// # Safety
///
/// [`Self::image`] gives the true bounds or empty ones, and [`Self::for_each_module`] and
/// [`Self::tag_array`] do as they say, since the shared code follows what these give it.
pub(crate) unsafe trait Backend {
    /// Brings samples to the classifier.
    type Hook<T: Classifier>: Hook<T>;

    /// Finds per-CPU memory.
    type PercpuMap: PercpuMap;

    /// A slab that an address was in at some instant during `'a`.
    type Slab<'a>: Slab;

    /// Returns the bounds of the kernel image. They may be empty until there is a [`Hook`].
    fn image() -> KernelImage;

    /// Makes one attempt to find the slab that a page is part of. On KFENCE's objects, all fail.
    fn slab<'a>(page: &Page<'a>) -> Result<Option<Self::Slab<'a>>, Raced>;

    /// Returns a number that changes after `head` stops being a slab, and before it is reused.
    fn slab_sequence(head: &Page<'_>) -> usize;

    /// Calls `visit` with each module and `data`, in an RCU read-side critical section.
    ///
    /// # Safety
    ///
    /// `visit` is safe to call in that way.
    unsafe fn for_each_module(visit: ModuleVisitor, data: *mut c_void);

    /// Makes one attempt to find the last object in a page of KFENCE's pool.
    fn kfence_object(_page: &Page<'_>) -> Result<Option<KfenceObject>, Raced> {
        Ok(None)
    }

    /// Returns the IRQ stack of a CPU, which may be empty until that has been up.
    fn irq_stack(_cpu: PossibleCpu) -> Range<usize> {
        0..0
    }

    /// Returns the allocation tags of a module, or of the kernel if that is null. It may sleep.
    fn tag_array(_module: *const module) -> Range<usize> {
        0..0
    }

    /// Reads the allocation tag of the folio that starts at `head`.
    fn folio_tag(_head: &Page<'_>) -> Option<Tag> {
        None
    }

    /// Says whether the tags that have been read so far can be believed.
    fn tags_are_current() -> bool {
        false
    }
}

/// Owns the classifier, and has it called for samples until this is dropped.
pub(crate) trait Hook<T: Classifier>: Send + Sync + Sized + 'static {
    /// What each open file of the device keeps for the back end.
    type Client: Client;

    /// Checks that the kernel is as the build expected, and only then makes the classifier.
    fn new(
        module: &'static ThisModule,
        classifier: impl PinInit<T, Error>,
    ) -> impl PinInit<Self, Error>;

    /// Returns the classifier.
    fn classifier(&self) -> &T;

    /// Makes the state of a file that is being opened.
    fn client(this: &Arc<Self>) -> impl PinInit<Self::Client, Error>;
}

/// The back end's part of an open file of the device. Its methods may sleep.
pub(crate) trait Client: Send + Sync {
    /// Lets the classifier give its best answers, for as long as the file is open.
    fn prepare_lookup(&self) -> Result {
        Ok(())
    }

    /// Serves the ioctls that only this back end has.
    fn ioctl(&self, _command: u32, _argument: UserPtr) -> Result<isize> {
        Err(ENOTTY)
    }
}

/// Says which CPU's per-CPU memory an address is.
pub(crate) trait PercpuMap: Sized {
    /// Makes a map of the memory that exists. It may sleep.
    fn new() -> impl PinInit<Self, Error>;

    /// Says whose copy of what `address` was at some instant during the call.
    fn find(&self, address: usize, section: ReadSection<'_>) -> Option<PercpuCopy>;
}

/// What can be known of a slab.
pub(crate) trait Slab {
    /// Returns the name of its cache.
    fn cache_label(&self) -> CacheLabel;

    /// Says where its objects are.
    fn slots(&self) -> Slots;

    /// Reads the allocation tag of the object at the address that led to it.
    fn object_tag(&self) -> Option<Tag> {
        None
    }
}
