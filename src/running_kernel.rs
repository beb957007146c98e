// SPDX-License-Identifier: GPL-2.0

//! Connects the classifier to the running kernel.

use crate::{
    abstractions::{
        abi::{
            detail::{Detail, SiteHandle},
            kinds::{Kind, Type},
            record::{Name, Record},
        },
        arch,
        backend::{Active, Backend, PercpuMap, Slab},
        code::{
            access::{Credit, OutOfMemory},
            interrupted::Interrupted,
            text::LiveImage,
            text_map::{KernelHeap, TextIndex, TextMap},
        },
        cpu::areas::CpuAreaMap,
        mm::{
            layout::{Layout, Section},
            memory_map::MemoryMap,
            page::Page,
            page_table::{Mapping, PageTables},
            slab::is_kfence_address,
            snapshot::{CacheLabel, CpuArea, FolioState, KfenceObject, PercpuCopy, Raced, Slots},
            stack,
        },
        modules::ModuleMap,
        perf::{trace, Classifier, Observed, Sample},
        sync::rcu::ReadSection,
    },
    classify::{classify, classify_in_guest},
    credit::{credit, index::Index, lateness::is_late, Interrupt},
    decode::Native,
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
    percpu: <Active as Backend>::PercpuMap,
    #[pin]
    cpu_areas: CpuAreaMap,
    #[pin]
    text: TextMap<Index<Native, KernelHeap>>,
}

impl RunningKernel {
    pub(crate) fn new() -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            layout: arch::layout(Active::image()),
            memory <- MemoryMap::new(),
            page_tables: PageTables::new(&memory)?,
            modules <- ModuleMap::new(),
            percpu <- <Active as Backend>::PercpuMap::new(),
            cpu_areas <- CpuAreaMap::new(),
            text <- TextMap::new(),
        })
    }

    pub(crate) fn modules(&self) -> &ModuleMap {
        &self.modules
    }

    /// Says what `address` is now, as for a sample.
    pub(crate) fn look_up(&self, address: usize) -> (Record, Detail) {
        let (mut record, mut detail) = (Record::BLANK, Detail::new(Kind::None));
        // A question always has an address, so its 0 is a null pointer just as 1 is.
        let address = address.max(1);
        ReadSection::enter(|section| {
            classify(
                self.during(section),
                address,
                &mut record,
                Some(&mut detail),
            )
        });
        (record, detail)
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
    fn of(image: &LiveImage<'_>) -> Result<Self, OutOfMemory> {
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
    fn classify(&self, sample: Sample<'_>, record: &mut Record, detail: Option<&mut Detail>) {
        if sample.is_from_guest {
            classify_in_guest(sample.address, record, detail);
        } else {
            classify(self.during(sample.section), sample.address, record, detail);
        }
    }

    fn observe(&self, sample: &Observed<'_>) {
        let physical = match (sample.record.address_type(), sample.detail.kind()) {
            (Type::Invalid, _) | (_, Kind::Guest) => None,
            _ => self
                .page_tables
                .translate_here(sample.address, &self.memory),
        };
        trace::sample(sample, physical);
    }
}

#[derive(Clone, Copy)]
struct DuringSample<'a> {
    kernel: &'a RunningKernel,
    section: ReadSection<'a>,
}

impl<'a> Machine for DuringSample<'a> {
    type Page = Page<'a>;
    type Slab = <Active as Backend>::Slab<'a>;
    type Mapping = Mapping;

    #[inline]
    fn layout(&self) -> &Layout {
        &self.kernel.layout
    }

    #[inline]
    fn untagged(&self, address: usize) -> usize {
        arch::untagged(address)
    }

    #[inline]
    fn own_stack(&self) -> Range<usize> {
        stack::of_current_task()
    }

    #[inline]
    fn mapping(&self, address: usize) -> Result<Option<Mapping>, Raced> {
        self.kernel
            .page_tables
            .mapping(address, &self.kernel.memory)
    }

    #[inline]
    fn has_lasted(&self, mapping: &Mapping) -> bool {
        self.kernel
            .page_tables
            .has_lasted(mapping, &self.kernel.memory)
    }

    #[inline]
    fn is_for_code(&self, mapping: &Mapping) -> bool {
        self.kernel.page_tables.is_for_code(mapping)
    }

    #[inline]
    fn mapped_page(&self, mapping: &Mapping) -> Option<Page<'a>> {
        self.kernel
            .memory
            .physical_page(mapping.physical, self.section)
    }

    #[inline]
    fn page(&self, address: usize) -> Option<Page<'a>> {
        self.kernel.memory.page(address, self.section)
    }

    #[inline]
    fn node(&self, page: &Page<'a>) -> u16 {
        page.node()
    }

    #[inline(always)]
    fn folio(&self, page: &Page<'a>) -> Option<FolioState> {
        page.folio_state()
    }

    #[inline(always)]
    fn folio_site(&self, page: &Page<'a>) -> Option<SiteHandle> {
        self.kernel.modules.site(page.folio_tag()?, self.section)
    }

    #[inline]
    fn free_block(&self, page: &Page<'a>) -> Option<Range<usize>> {
        page.free_block()
    }

    #[inline]
    fn is_free_block(&self, block: &Range<usize>) -> bool {
        self.page(block.start)
            .is_some_and(|head| head.heads_free_block(block))
    }

    #[inline]
    fn is_kfence_address(&self, address: usize) -> bool {
        is_kfence_address(address)
    }

    fn kfence_object(&self, page: &Page<'a>) -> Result<Option<KfenceObject>, Raced> {
        Active::kfence_object(page)
    }

    #[inline(always)]
    fn slab(&self, page: &Page<'a>) -> Result<Option<Self::Slab>, Raced> {
        Active::slab(page)
    }

    #[inline]
    fn cache_label(&self, slab: &Self::Slab) -> CacheLabel {
        slab.cache_label()
    }

    #[inline]
    fn slots(&self, slab: &Self::Slab) -> Slots {
        slab.slots()
    }

    #[inline(always)]
    fn object_site(&self, slab: &Self::Slab) -> Option<SiteHandle> {
        self.kernel.modules.site(slab.object_tag()?, self.section)
    }

    #[inline]
    fn module_section(&self, address: usize) -> Option<(&Name, Section)> {
        self.kernel.modules.section_at(address, self.section)
    }

    #[inline]
    fn percpu(&self, address: usize) -> Option<PercpuCopy> {
        self.kernel.percpu.find(address, self.section)
    }

    #[inline]
    fn is_module_percpu(&self, pointer: usize) -> bool {
        self.kernel.modules.has_percpu_symbol(pointer, self.section)
    }

    #[inline]
    fn cpu_area(&self, address: usize) -> Option<CpuArea> {
        self.kernel.cpu_areas.find(address, self.section)
    }
}
