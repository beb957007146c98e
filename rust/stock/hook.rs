// SPDX-License-Identifier: GPL-2.0

//! Holds the classifier. perf has no hook to register it with, so counters of our own call it.

use super::{
    image,
    perf::Classifier,
    stock::{check::check_slabs, page_frees::PageFrees},
};
use kernel::{prelude::*, sync::Arc};

/// A [`Classifier`] on a kernel that has been found to be as the build expected.
#[pin_data]
pub(crate) struct Registration<T: Classifier> {
    #[pin]
    page_frees: PageFrees,
    #[pin]
    classifier: T,
}

impl<T: Classifier> Registration<T> {
    /// Fails with [`EINVAL`], and says why in the log, if the kernel is not as expected.
    pub(crate) fn new(
        _: &'static ThisModule,
        classifier: impl PinInit<T, Error>,
    ) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            page_frees <- PageFrees::new(),
            _: {
                image::find()?;
                page_frees.add_user()?;
                check_slabs()?;
                page_frees.remove_user();
            },
            classifier <- classifier,
        })
    }

    /// The classifier. Outside a [`Session`] it loses every race for the name of a slab.
    pub(crate) fn classifier(&self) -> &T {
        &self.classifier
    }
}

/// While there is one, slabs can be named, and freeing a page costs more.
pub(crate) struct Session<T: Classifier>(Arc<Registration<T>>);

impl<T: Classifier> Session<T> {
    /// The first waits for a grace period.
    pub(crate) fn new(registration: Arc<Registration<T>>) -> Result<Self> {
        registration.page_frees.add_user()?;
        Ok(Self(registration))
    }

    pub(super) fn classifier(&self) -> &T {
        self.0.classifier()
    }
}

impl<T: Classifier> Drop for Session<T> {
    fn drop(&mut self) {
        self.0.page_frees.remove_user();
    }
}
