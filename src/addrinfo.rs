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
mod credit;
mod decode;
mod locks;
mod lookup;
mod machine;
mod running_kernel;
mod site_table;

use abstractions::{
    backend::{ActiveHook, Hook},
    device,
};
use kernel::{prelude::*, sync::Arc};
use lookup::LookupFile;
use running_kernel::RunningKernel;

type KernelHook = ActiveHook<RunningKernel>;

module! {
    type: AddrinfoModule,
    name: "perf_addrinfo",
    description: "Says what the data address of a perf sample is",
    license: "GPL",
}

#[pin_data]
struct AddrinfoModule {
    /// It keeps the hook.
    #[pin]
    _device: device::Registration<LookupFile>,
}

impl kernel::InPlaceModule for AddrinfoModule {
    fn init(module: &'static ThisModule) -> impl PinInit<Self, Error> {
        pin_init::pin_init_scope(move || {
            let hook = Arc::pin_init(ActiveHook::new(module, RunningKernel::new()), GFP_KERNEL)?;
            Ok(try_pin_init!(Self {
                // Last, because an open file does not keep a module whose init goes on to fail.
                _device <- device::Registration::new(c"perf_addrinfo", hook),
            }))
        })
    }
}
