// SPDX-License-Identifier: GPL-2.0

//! Asks the running kernel what addresses are now.

mod boot_structures;
mod device;
mod explain;
mod kcore;
mod resolve;
mod vmallocinfo;

use crate::{
    answer::Answer,
    kernel::{Kernel, Source},
};
use anyhow::Result;
use boot_structures::Structure;
use device::Device;
use kcore::Kcore;
use vmallocinfo::Areas;

pub struct LiveKernel {
    device: Device,
    pub kernel: Kernel,
    areas: Source<Areas>,
    structures: Source<Vec<Structure>>,
    kcore: Source<Kcore>,
}

impl LiveKernel {
    pub fn open(kernel: Kernel) -> Result<Self> {
        Ok(Self {
            device: Device::open()?,
            kernel,
            areas: Source::new("owners of vmalloc areas"),
            structures: Source::new("names for boot-time structures"),
            kcore: Source::new("kernel variables"),
        })
    }

    /// For use before each batch, since input may go on for days.
    pub fn forget_what_may_have_changed(&mut self) {
        self.areas.forget();
        self.kernel.forget_what_has_changed();
    }

    pub fn look_up<'a>(
        &'a self,
        addresses: &'a [u64],
    ) -> Result<impl Iterator<Item = Answer> + 'a> {
        let records = self.device.classify(addresses)?;
        Ok(addresses
            .iter()
            .zip(records)
            .map(|(&address, records)| self.explain(address, &records)))
    }
}
