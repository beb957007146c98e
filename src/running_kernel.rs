// SPDX-License-Identifier: GPL-2.0

//! Connects the classifier to the running kernel.

use crate::{
    abstractions::{
        arch,
        layout::Layout,
        modules::ModuleMap,
        page::{MemoryMap, Page},
        perf::{Classifier, Sample},
        rcu::ReadSection,
        record::{Name, Record},
        slab::{CacheLabel, Raced},
        stack,
    },
    classify::{classify, classify_guest, Machine},
};
use core::ops::Range;
use kernel::prelude::*;

/// What the module keeps between samples.
#[pin_data]
pub(crate) struct RunningKernel {
    layout: Layout,
    #[pin]
    memory: MemoryMap,
    #[pin]
    modules: ModuleMap,
}

impl RunningKernel {
    pub(crate) fn new() -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            layout: arch::layout(),
            memory <- MemoryMap::new(),
            modules <- ModuleMap::new(),
        })
    }
}

impl Classifier for RunningKernel {
    #[inline]
    fn classify(&self, sample: &Sample) -> Record {
        if sample.is_from_guest() {
            return classify_guest(sample.address());
        }
        let machine = DuringSample {
            kernel: self,
            section: sample.read_section(),
        };
        classify(&machine, sample.address())
    }
}

struct DuringSample<'a> {
    kernel: &'a RunningKernel,
    section: &'a ReadSection,
}

impl<'a> Machine for DuringSample<'a> {
    type Page = Page<'a>;

    fn layout(&self) -> &Layout {
        &self.kernel.layout
    }

    fn own_stack(&self) -> Range<usize> {
        stack::of_current_task()
    }

    fn page(&self, address: usize) -> Option<Page<'a>> {
        self.kernel.memory.page(address, self.section)
    }

    fn slab_cache(&self, page: &Page<'a>) -> Result<Option<CacheLabel>, Raced> {
        Ok(page.slab()?.map(|slab| slab.cache_label()))
    }

    fn module_name(&self, address: usize) -> Option<Name> {
        self.kernel.modules.name_at(address, self.section).copied()
    }
}
