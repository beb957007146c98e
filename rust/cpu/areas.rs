// SPDX-License-Identifier: GPL-2.0

//! Says which CPU an IRQ stack or an entry area belongs to, from any context.

use super::PossibleCpu;
use crate::abstractions::{
    arch,
    backend::{Active, Backend},
    cpu::{self},
    mm::snapshot::CpuArea,
    sync::{range_map::RangeMap, rcu::ReadSection},
};
use kernel::{new_mutex, prelude::*};

/// The memory that the architecture maps for each CPU. None of it is ever freed.
#[pin_data]
pub(crate) struct CpuAreaMap {
    #[pin]
    hotplug: cpu::Registration<Areas>,
}

impl CpuAreaMap {
    /// Starts with the CPUs that have been up, and follows those that come later.
    pub(crate) fn new() -> impl PinInit<Self, Error> {
        // Listening comes first, so that no CPU falls between the two.
        try_pin_init!(Self {
            hotplug <- cpu::Registration::new(try_pin_init!(Areas {
                owners <- RangeMap::new(new_mutex!(())),
            })),
        })
        .pin_chain(|map| map.hotplug.listener().add(PossibleCpu::all()))
    }

    /// Finds the area that has `address` in it.
    #[inline]
    pub(crate) fn find(&self, address: usize, section: ReadSection<'_>) -> Option<CpuArea> {
        let (range, &cpu) = self.hotplug.listener().owners.find(address, section)?;
        Some(CpuArea {
            range: range.clone(),
            cpu,
        })
    }
}

#[pin_data]
struct Areas {
    #[pin]
    owners: RangeMap<u32>,
}

impl Areas {
    fn add(&self, cpus: impl Iterator<Item = PossibleCpu>) -> Result {
        let areas = cpus.flat_map(|cpu| {
            [arch::entry_area(cpu), Active::irq_stack(cpu)].map(|area| (area, cpu.number()))
        });
        self.owners.update().add(areas)
    }
}

impl cpu::OnlineListener for Areas {
    fn cpu_online(&self, cpu: PossibleCpu) {
        if self.add([cpu].into_iter()).is_err() {
            pr_warn!(
                "out of memory: samples may not name the IRQ stack of CPU {}\n",
                cpu.number()
            );
        }
    }
}
