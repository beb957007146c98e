// SPDX-License-Identifier: GPL-2.0

//! Connects the classifier to the running kernel.

use crate::{
    abstractions::{
        access::Access,
        arch,
        cpu_areas::CpuAreaMap,
        detail::{Detail, Kind, SiteHandle},
        interrupted::{CodeBuffer, Interrupted},
        layout::{Layout, Section},
        modules::ModuleMap,
        page::{MemoryMap, Page},
        page_table::PageTables,
        percpu::PercpuMap,
        perf::{Classifier, Sample},
        rcu::ReadSection,
        record::{Name, Record, Type},
        slab::Slab,
        snapshot::{CacheLabel, CpuArea, FolioState, PercpuCopy, Raced, Slots},
        stack,
    },
    classify::{classify, classify_guest},
    decode::decode,
    describe::describe,
    machine::Machine,
};
use core::ops::Range;
use kernel::{prelude::*, sync::Arc};

/// What the module keeps between samples.
#[pin_data]
pub(crate) struct RunningKernel {
    layout: Layout,
    page_tables: PageTables,
    #[pin]
    memory: MemoryMap,
    #[pin]
    modules: ModuleMap,
    #[pin]
    percpu: PercpuMap,
    #[pin]
    cpu_areas: CpuAreaMap,
}

impl RunningKernel {
    pub(crate) fn new() -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            layout: arch::layout(),
            page_tables: PageTables::new(),
            memory <- MemoryMap::new(),
            modules <- ModuleMap::new(),
            percpu <- PercpuMap::new(),
            cpu_areas <- CpuAreaMap::new(),
        })
    }

    pub(crate) fn modules(&self) -> &ModuleMap {
        &self.modules
    }

    /// Serves both samples and lookups.
    #[inline(never)]
    pub(crate) fn describe(&self, address: usize, section: &ReadSection) -> (Record, Detail) {
        describe(&self.during(section), address)
    }

    #[inline]
    fn during<'a>(&'a self, section: &'a ReadSection) -> DuringSample<'a> {
        DuringSample {
            kernel: self,
            section,
        }
    }
}

impl Classifier for Arc<RunningKernel> {
    // Out of line, so that its frame is gone before the address is classified.
    #[inline(never)]
    fn decode(&self, interrupted: &Interrupted<'_>) -> Option<Access> {
        decode(
            interrupted.read_code(&mut CodeBuffer::default()),
            interrupted,
        )
    }

    #[inline]
    fn classify(&self, sample: &Sample) -> Record {
        if sample.is_from_guest() {
            return classify_guest(sample.address());
        }
        classify(&self.during(sample.read_section()), sample.address())
    }

    #[inline]
    fn classify_in_detail(&self, sample: &Sample) -> (Record, Detail) {
        match sample.address() {
            _ if !sample.has_address() => (Record::new(Type::Invalid), Detail::new(Kind::None)),
            address if sample.is_from_guest() => {
                (classify_guest(address), Detail::new(Kind::Guest))
            }
            address => self.describe(address, sample.read_section()),
        }
    }
}

struct DuringSample<'a> {
    kernel: &'a RunningKernel,
    section: &'a ReadSection,
}

impl<'a> Machine for DuringSample<'a> {
    type Page = Page<'a>;
    type Slab = Slab<'a>;

    fn layout(&self) -> &Layout {
        &self.kernel.layout
    }

    fn own_stack(&self) -> Range<usize> {
        stack::of_current_task()
    }

    fn translate(&self, address: usize) -> Result<Option<usize>, Raced> {
        self.kernel
            .page_tables
            .translate(address, &self.kernel.memory)
    }

    fn page(&self, address: usize) -> Option<Page<'a>> {
        self.kernel.memory.page(address, self.section)
    }

    fn physical_page(&self, physical: usize) -> Option<Page<'a>> {
        self.kernel.memory.physical_page(physical, self.section)
    }

    fn node(&self, page: &Page<'a>) -> u16 {
        page.node()
    }

    fn folio(&self, page: &Page<'a>) -> Option<FolioState> {
        page.folio_state(&self.kernel.modules)
    }

    fn free_block(&self, page: &Page<'a>) -> Option<Range<usize>> {
        page.free_block()
    }

    fn slab(&self, page: &Page<'a>) -> Result<Option<Slab<'a>>, Raced> {
        page.slab()
    }

    fn cache_label(&self, slab: &Slab<'a>) -> CacheLabel {
        slab.cache_label()
    }

    fn slots(&self, slab: &Slab<'a>) -> Slots {
        slab.slots()
    }

    fn object_site(&self, slab: &Slab<'a>, slot: usize) -> Option<SiteHandle> {
        slab.site(slot, &self.kernel.modules)
    }

    fn module_section(&self, address: usize) -> Option<(Name, Section)> {
        self.kernel.modules.section_at(address, self.section)
    }

    fn percpu(&self, address: usize) -> Option<PercpuCopy> {
        self.kernel.percpu.find(address, self.section)
    }

    fn is_module_percpu(&self, pointer: usize) -> bool {
        self.kernel.modules.has_percpu_symbol(pointer, self.section)
    }

    fn cpu_area(&self, address: usize) -> Option<CpuArea> {
        self.kernel.cpu_areas.find(address, self.section)
    }
}
