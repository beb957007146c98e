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
#[cfg(stock)]
mod counters;
mod credit;
#[cfg_attr(CONFIG_ARM64, path = "decode/arm64/mod.rs")]
#[cfg_attr(CONFIG_X86_64, path = "decode/x86_64/mod.rs")]
mod decode;
mod describe;
mod lookup;
mod machine;
mod running_kernel;
mod site_table;

use abstractions::{device, hook};
#[cfg(stock)]
use counters::CounterFile as DeviceFile;
use kernel::{prelude::*, sync::Arc};
#[cfg(not(stock))]
use lookup::LookupFile as DeviceFile;
use running_kernel::RunningKernel;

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
    _device: device::Registration<DeviceFile>,
}

impl kernel::InPlaceModule for AddrinfoModule {
    fn init(module: &'static ThisModule) -> impl PinInit<Self, Error> {
        pin_init::pin_init_scope(move || {
            let hook = Arc::pin_init(
                hook::Registration::new(module, RunningKernel::new()),
                GFP_KERNEL,
            )?;
            Ok(try_pin_init!(Self {
                // Last, because an open file does not keep a module whose init goes on to fail.
                _device <- device::Registration::new(c"perf_addrinfo", hook),
            }))
        })
    }
}
