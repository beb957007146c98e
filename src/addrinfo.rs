// SPDX-License-Identifier: GPL-2.0

//! Says what the data address of a perf sample is, at the instant of the sample.

#![deny(unsafe_code)]
// Most of this runs in NMI, where a panic takes the machine down.
#![deny(
    clippy::arithmetic_side_effects,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used
)]

#[expect(unsafe_code)]
#[path = "../rust/mod.rs"]
mod abstractions;
mod classify;
mod running_kernel;

use abstractions::perf::Registration;
use kernel::prelude::*;
use running_kernel::RunningKernel;

module! {
    type: AddrinfoModule,
    name: "perf_addrinfo",
    description: "Says what the data address of a perf sample is",
    license: "GPL",
}

#[pin_data]
struct AddrinfoModule {
    #[pin]
    _hook: Registration<RunningKernel>,
}

impl kernel::InPlaceModule for AddrinfoModule {
    fn init(module: &'static ThisModule) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            _hook <- Registration::new(module, RunningKernel::new()),
        })
    }
}
