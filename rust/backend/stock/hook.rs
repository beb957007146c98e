// SPDX-License-Identifier: GPL-2.0

//! Holds the classifier. perf has no hook to register it with, so counters of our own call it.

use super::{check::check_slabs, client::CounterClient, image, page_frees::PageFrees};
use crate::abstractions::{backend::Hook, perf::Classifier};
use kernel::{prelude::*, sync::Arc};

/// A [`Classifier`] on a kernel that has been found to be as the build expected.
///
/// Outside a [`Session`] the classifier loses every race for the name of a slab.
#[pin_data]
pub(crate) struct CounterHook<T: Classifier> {
    #[pin]
    page_frees: PageFrees,
    #[pin]
    classifier: T,
}

impl<T: Classifier> Hook<T> for CounterHook<T> {
    type Client = CounterClient<T>;

    /// Checks the kernel. If it is not as expected, this fails with [`EINVAL`] and logs why.
    fn new(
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

    fn classifier(&self) -> &T {
        &self.classifier
    }

    fn client(this: &Arc<Self>) -> impl PinInit<Self::Client, Error> {
        CounterClient::new(this.clone())
    }
}

/// Lets slabs be named for as long as it lasts, which makes freeing a page cost more.
pub(super) struct Session<T: Classifier>(Arc<CounterHook<T>>);

impl<T: Classifier> Session<T> {
    /// Starts a session. The first one waits for a grace period.
    pub(super) fn new(hook: Arc<CounterHook<T>>) -> Result<Self> {
        hook.page_frees.add_user()?;
        Ok(Self(hook))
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
