// SPDX-License-Identifier: GPL-2.0

//! Connects the classifier to the running kernel.

use crate::{
    abstractions::{
        access::{Credit, OutOfMemory},
        arch,
        cpu_areas::CpuAreaMap,
        detail::{Detail, Kind, SiteHandle},
        interrupted::Interrupted,
        layout::{Layout, Section},
        memory_map::MemoryMap,
        modules::{
            text_map::{KernelHeap, TextIndex, TextMap},
            ModuleMap,
        },
        page::Page,
        page_table::PageTables,
        percpu::PercpuMap,
        perf::{Classifier, Observed, Sample},
        rcu::ReadSection,
        record::{Name, Record, Type},
        slab::Slab,
        snapshot::{CacheLabel, CpuArea, FolioState, PercpuCopy, Raced, Slots},
        stack,
        text::LiveImage,
        trace,
    },
    classify::{classify, type_in_guest},
    credit::{credit, index::Index, lateness::is_late, Interrupt},
    decode::Native,
    describe::describe,
    machine::Machine,
};
use core::ops::Range;
use kernel::prelude::*;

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
    #[pin]
    text: TextMap<Index<Native, KernelHeap>>,
}

impl RunningKernel {
    pub(crate) fn new() -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            layout: arch::layout(),
            memory <- MemoryMap::new(),
            page_tables: PageTables::new(&memory),
            modules <- ModuleMap::new(),
            percpu <- PercpuMap::new(),
            cpu_areas <- CpuAreaMap::new(),
            text <- TextMap::new(),
        })
    }

    pub(crate) fn modules(&self) -> &ModuleMap {
        &self.modules
    }

    /// Serves both samples and lookups.
    #[inline(always)]
    pub(crate) fn describe(
        &self,
        address: usize,
        section: ReadSection<'_>,
        record: &mut Record,
        detail: &mut Detail,
    ) {
        describe(self.during(section), address, record, detail);
    }

    #[inline]
    fn during<'a>(&'a self, section: ReadSection<'a>) -> DuringSample<'a> {
        DuringSample {
            kernel: self,
            section,
        }
    }
}

impl TextIndex for Index<Native, KernelHeap> {
    fn of(image: &LiveImage) -> Result<Self, OutOfMemory> {
        Self::new(image)
    }
}

impl Classifier for RunningKernel {
    fn prepare_decode(&self) -> Result {
        self.text.fill()
    }

    #[inline(always)]
    fn decode(&self, code: &Interrupted<'_>) -> Credit {
        // This comes first, since a CPU that sleeps is slow to take its timer.
        if code.is_idle() {
            return Credit::Idle;
        }
        let interrupt = match code.judge_delay(is_late) {
            Some(true) => return Credit::HeldBack,
            None if code.is_by_nmi() => Interrupt::Unmaskable,
            _ => Interrupt::Maskable,
        };
        let (index, code) = self.text.find(code);
        credit(index, &code, interrupt)
    }

    #[inline(always)]
    fn classify(&self, sample: Sample<'_>, record: &mut Record) {
        if sample.is_from_guest {
            record.set_type(type_in_guest(sample.address));
        } else {
            classify(self.during(sample.section), sample.address, record);
        }
    }

    #[inline(always)]
    fn classify_in_detail(&self, sample: Sample<'_>, record: &mut Record, detail: &mut Detail) {
        match sample.address {
            0 if !record.is_decoded() => *detail = Detail::new(Kind::None),
            address if sample.is_from_guest => {
                record.set_type(type_in_guest(address));
                *detail = Detail::new(Kind::Guest);
            }
            address => self.describe(address, sample.section, record, detail),
        }
    }

    fn observe(&self, sample: &Observed<'_>) {
        let physical = match (sample.record.address_type(), sample.detail.kind()) {
            (Type::Invalid, _) | (_, Kind::Guest) => Ok(None),
            _ => self
                .page_tables
                .translate_here(sample.address, &self.memory),
        };
        trace::sample(sample, physical.unwrap_or(None));
    }
}

#[derive(Clone, Copy)]
struct DuringSample<'a> {
    kernel: &'a RunningKernel,
    section: ReadSection<'a>,
}

impl<'a> Machine for DuringSample<'a> {
    type Page = Page<'a>;
    type Slab = Slab<'a>;

    fn layout(&self) -> &Layout {
        &self.kernel.layout
    }

    #[inline(always)]
    fn untagged(&self, address: usize) -> usize {
        arch::untagged(address)
    }

    fn own_stack(&self) -> Range<usize> {
        stack::of_current_task()
    }

    fn translate(&self, address: usize) -> Result<Option<usize>, Raced> {
        self.kernel
            .page_tables
            .translate(address, &self.kernel.memory)
    }

    fn is_for_code(&self, address: usize) -> bool {
        self.kernel
            .page_tables
            .is_for_code(address, &self.kernel.memory)
    }

    #[inline(always)]
    fn glance(&self, address: usize) -> Option<(Page<'a>, Option<Slab<'a>>)> {
        let page = self.kernel.memory.page_at_a_glance(address, self.section)?;
        Some((page, page.slab_at_a_glance().ok()?))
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

    #[inline(always)]
    fn object_site(&self, slab: &Slab<'a>) -> Option<SiteHandle> {
        slab.site(&self.kernel.modules)
    }

    fn module_section(&self, address: usize) -> Option<(&Name, Section)> {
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
