// SPDX-License-Identifier: GPL-2.0

//! A machine whose memory is whatever a test says.

use crate::{
    abstractions::{
        abi::{
            detail::{Detail, SiteHandle},
            kinds::Kind,
            record::{Name, Record},
        },
        arm64_addresses::without_tag,
        mm::{
            layout::{Layout, Section},
            snapshot::{
                CacheLabel, CpuArea, FolioState, KfenceObject, PercpuCopy, Raced, Slots, Usage,
            },
        },
    },
    classify::classify,
    machine::Machine,
};
use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    ops::Range,
};

pub(crate) const PAGE: usize = 4096;
pub(crate) const MIB: usize = 1 << 20;
/// Each of the two nodes has this much.
pub(crate) const MEMORY_SIZE: usize = 1024 * MIB;
pub(crate) const SECOND_NODE: usize = 4096 * MIB;

type Translation = Result<Option<usize>, Raced>;

/// The size of a page, and how many bits each half of the address space has.
#[derive(Clone, Copy)]
pub(crate) struct Arm64 {
    pub(crate) page: usize,
    pub(crate) bits: u32,
}

impl Arm64 {
    pub(crate) const ALL: [Self; 8] = [
        Self::new(4, 39),
        Self::new(4, 48),
        Self::new(4, 52),
        Self::new(16, 47),
        Self::new(16, 52),
        Self::new(64, 42),
        Self::new(64, 48),
        Self::new(64, 52),
    ];

    const fn new(kib: usize, bits: u32) -> Self {
        let page = kib << 10;
        Self { page, bits }
    }

    /// The linear map ends, and the modules start, where they would on a CPU without 52 bits.
    fn middle(self) -> usize {
        let least = if self.page == 16 << 10 { 47 } else { 48 };
        !0 << (self.bits.min(least) - 1)
    }

    /// That of the first page of memory.
    pub(crate) fn first_descriptor(self) -> usize {
        let pages = (self.middle() - (!0 << self.bits)) / self.page;
        (!0 << 30) - pages * 64
    }
}

pub(crate) struct FakeMachine {
    pub(crate) layout: Layout,
    page_size: usize,
    has_tags: bool,
    /// Where physical address 0 would be in the linear map.
    linear_origin: usize,
    pub(crate) stack: Range<usize>,
    pub(crate) memory: Vec<Range<usize>>,
    pub(crate) slabs: Vec<(CacheLabel, Slots, Range<usize>)>,
    /// Each has a page of the pool to itself.
    pub(crate) kfence_objects: Vec<KfenceObject>,
    pub(crate) folios: Vec<FolioState>,
    /// The site of every one of those.
    pub(crate) folio_site: Option<SiteHandle>,
    pub(crate) free_blocks: Vec<Range<usize>>,
    /// A free block is allocated as soon as it has been found.
    pub(crate) allocates_at_once: bool,
    pub(crate) modules: Vec<(Name, Section)>,
    /// With the physical address of the start.
    pub(crate) mappings: Vec<(Range<usize>, usize)>,
    /// Without it, all that is mapped in the module area is for code.
    pub(crate) executable: Option<Vec<Range<usize>>>,
    /// With the CPU and the per-CPU pointer of the start.
    pub(crate) percpu: Vec<(Range<usize>, PercpuCopy)>,
    pub(crate) module_percpu: Range<usize>,
    pub(crate) cpu_areas: Vec<CpuArea>,
    /// How many of the next readings of a slab lose their race.
    pub(crate) races: Cell<usize>,
    /// What the next readings give instead of the truth.
    pub(crate) next_folios: RefCell<VecDeque<Option<FolioState>>>,
    /// What the reading of a folio gives once its site has been read.
    pub(crate) folio_after_site: RefCell<Option<FolioState>>,
    pub(crate) next_translations: RefCell<VecDeque<Translation>>,
}

impl FakeMachine {
    /// From `Documentation/arch/x86/x86_64/mm.rst`. KASLR moves the ranges by `slide`.
    pub(crate) fn x86_64(levels: u32, slide: usize) -> Self {
        let (half, linear, vmalloc, vmalloc_size): (usize, usize, usize, usize) = match levels {
            4 => (1 << 47, 0xffff888000000000, 0xffffc90000000000, 32 << 40),
            _ => (1 << 56, 0xff11000000000000, 0xffa0000000000000, 12800 << 40),
        };
        let (linear, vmalloc) = (linear + (slide << 30), vmalloc + (slide << 30));
        let text = 0xffffffff81000000 + slide * 2 * MIB;
        Self {
            layout: Layout {
                user: 4096..half,
                kernel: half.wrapping_neg()..0xfffffffffffff001,
                linear: linear..vmalloc,
                image: [
                    (0, 13, Kind::Code),
                    (14, 19, Kind::Rodata),
                    (20, 22, Kind::Data),
                    (25, 29, Kind::Data),
                ]
                .map(|(start, end, kind)| Section {
                    range: text + start * MIB..text + end * MIB,
                    kind,
                }),
                bss_start: text + 27 * MIB,
                modules: 0xffffffffc0000000..0xffffffffff000000,
                vmalloc: vmalloc..vmalloc + vmalloc_size,
                percpu_symbols: text + 23 * MIB..text + 23 * MIB + 0x30000,
                vmemmap: 0xffffea0000000000..0xffffeb0000000000,
                descriptor_size: 64,
                entry_areas: 0xfffffe0000000000..0xfffffe8000000000,
                exception_stacks: [0, 1, 2, 3, 4, 5]
                    .map(|n| (8 + 3 * n) * PAGE..(10 + 3 * n) * PAGE),
                fixmap: 0xffffffffff579000..0xffffffffff800000,
                kasan_shadow: 0xffffec0000000000..0xfffffc0000000000,
            },
            page_size: PAGE,
            has_tags: false,
            linear_origin: linear,
            stack: vmalloc + 0x10000..vmalloc + 0x14000,
            // The hole below 4 GiB.
            memory: [0, SECOND_NODE]
                .map(|start| linear + start..linear + start + MEMORY_SIZE)
                .into(),
            slabs: Vec::new(),
            kfence_objects: Vec::new(),
            folios: Vec::new(),
            folio_site: None,
            free_blocks: Vec::new(),
            allocates_at_once: false,
            modules: Vec::new(),
            mappings: Vec::new(),
            executable: None,
            percpu: Vec::new(),
            module_percpu: 0..0,
            cpu_areas: Vec::new(),
            races: Cell::new(0),
            next_folios: RefCell::default(),
            folio_after_site: RefCell::default(),
            next_translations: RefCell::default(),
        }
    }

    /// From `arch/arm64/include/asm/memory.h`, with memory from 1 GiB on, as under QEMU.
    pub(crate) fn arm64(shape: Arm64, slide: usize) -> Self {
        let (linear, modules) = (!0 << shape.bits, shape.middle());
        let (vmalloc, descriptors) = (modules + 2048 * MIB, shape.first_descriptor());
        let text = vmalloc + 64 * MIB + slide * 2 * MIB;
        let linear_origin = linear - (1 << 30);
        Self {
            layout: Layout {
                user: shape.page..1 << shape.bits,
                kernel: linear..0xfffffffffffff001,
                linear: linear..modules,
                image: [
                    (0, 13, Kind::Code),
                    (13, 19, Kind::Rodata),
                    (19, 19, Kind::Data),
                    (22, 26, Kind::Data),
                ]
                .map(|(start, end, kind)| Section {
                    range: text + start * MIB..text + end * MIB,
                    kind,
                }),
                bss_start: text + 24 * MIB,
                modules: modules..descriptors - 8 * MIB,
                vmalloc: vmalloc..descriptors - 8 * MIB,
                percpu_symbols: text + 21 * MIB..text + 21 * MIB + 0x30000,
                vmemmap: descriptors - (1 << 30) / shape.page * 64..!0 << 30,
                descriptor_size: 64,
                entry_areas: 0..0,
                exception_stacks: Default::default(),
                fixmap: 0xffffffffff400000..0xffffffffff800000,
                kasan_shadow: 0..0,
            },
            page_size: shape.page,
            has_tags: true,
            linear_origin,
            stack: vmalloc + MIB..vmalloc + MIB + 0x10000,
            memory: [1 << 30, SECOND_NODE]
                .map(|start| linear_origin + start..linear_origin + start + MEMORY_SIZE)
                .into(),
            executable: Some(Vec::new()),
            ..Self::x86_64(4, 0)
        }
    }

    pub(crate) fn classify(&self, address: usize) -> Record {
        let mut record = Record::BLANK;
        classify(self, address, &mut record, None);
        record
    }

    pub(crate) fn describe(&self, address: usize) -> (Record, Detail) {
        let (mut record, mut detail) = (Record::BLANK, Detail::new(Kind::None));
        classify(self, address, &mut record, Some(&mut detail));
        (record, detail)
    }

    fn race(&self) -> Result<(), Raced> {
        match self.races.replace(self.races.get().saturating_sub(1)) {
            0 => Ok(()),
            _ => Err(Raced),
        }
    }

    fn kfence_object_near(&self, address: usize) -> Option<KfenceObject> {
        let mut all = self.kfence_objects.iter().cloned();
        all.find(|(_, object)| object.start / PAGE == address / PAGE)
    }

    pub(crate) fn add_slab(&mut self, name: &[u8], merged: bool) -> Range<usize> {
        let start = self.layout.linear.start + (1 + self.slabs.len()) * MIB;
        let slab = start..start + 8 * self.page_size;
        let name = Name::new(name);
        let slots = Slots {
            slab_size: slab.len(),
            slot_size: 64,
            object_offset: 0,
            object_size: 64,
        };
        self.slabs
            .push((CacheLabel { name, merged }, slots, slab.clone()));
        slab
    }

    pub(crate) fn add_module(&mut self, name: &[u8]) -> Range<usize> {
        let start = self.layout.modules.start + (1 + self.modules.len()) * MIB;
        let range = start..start + self.page_size;
        let section = Section {
            range: range.clone(),
            kind: Kind::Rodata,
        };
        self.modules.push((Name::new(name), section));
        self.mappings.push((range.clone(), SECOND_NODE));
        range
    }
}

fn containing<T: Clone>(all: &[T], address: usize, range: fn(&T) -> &Range<usize>) -> Option<T> {
    all.iter()
        .find(|one| range(one).contains(&address))
        .cloned()
}

impl Machine for &FakeMachine {
    /// Its address in the linear map.
    type Page = usize;
    /// With the offset of the address that led to it.
    type Slab = (CacheLabel, Slots, usize);
    /// The address, and the physical one.
    type Mapping = (usize, usize);

    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn untagged(&self, address: usize) -> usize {
        match self.has_tags {
            true => without_tag(address, true),
            false => address,
        }
    }

    fn own_stack(&self) -> Range<usize> {
        self.stack.clone()
    }

    fn mapping(&self, address: usize) -> Result<Option<Self::Mapping>, Raced> {
        let mapping = containing(&self.mappings, address, |(range, _)| range);
        let truth = mapping.map(|(range, physical)| physical + (address - range.start));
        let next = self.next_translations.borrow_mut().pop_front();
        Ok(next
            .unwrap_or(Ok(truth))?
            .map(|physical| (address, physical)))
    }

    fn has_lasted(&self, mapping: &Self::Mapping) -> bool {
        self.mapping(mapping.0) == Ok(Some(*mapping))
    }

    fn is_for_code(&self, (address, _): &Self::Mapping) -> bool {
        let may_run = |all: &Vec<Range<usize>>| all.iter().any(|range| range.contains(address));
        self.executable.iter().all(may_run)
    }

    fn page(&self, address: usize) -> Option<usize> {
        containing(&self.memory, address, |bank| bank).map(|_| address)
    }

    fn mapped_page(&self, (_, physical): &Self::Mapping) -> Option<usize> {
        self.page(self.linear_origin + physical)
    }

    fn node(&self, page: &usize) -> u16 {
        self.memory[1].contains(page).into()
    }

    fn folio(&self, page: &usize) -> Option<FolioState> {
        let start = page - page % self.page_size;
        let unused = FolioState {
            range: start..start + self.page_size,
            usage: Usage::Unreferenced,
        };
        let truth = containing(&self.folios, *page, |folio| &folio.range).unwrap_or(unused);
        self.next_folios
            .borrow_mut()
            .pop_front()
            .unwrap_or(Some(truth))
    }

    fn folio_site(&self, page: &usize) -> Option<SiteHandle> {
        let after = self.folio_after_site.take();
        self.next_folios.borrow_mut().extend(after.map(Some));
        containing(&self.folios, *page, |folio| &folio.range).and(self.folio_site)
    }

    fn free_block(&self, page: &usize) -> Option<Range<usize>> {
        containing(&self.free_blocks, *page, |block| block)
    }

    fn is_free_block(&self, block: &Range<usize>) -> bool {
        self.free_blocks.contains(block) && !self.allocates_at_once
    }

    fn is_kfence_address(&self, address: usize) -> bool {
        self.kfence_object_near(address).is_some()
    }

    fn kfence_object(&self, page: &usize) -> Result<Option<KfenceObject>, Raced> {
        self.race().map(|()| self.kfence_object_near(*page))
    }

    fn slab(&self, page: &usize) -> Result<Option<Self::Slab>, Raced> {
        if self.is_kfence_address(*page) {
            return Err(Raced);
        }
        let found = containing(&self.slabs, *page, |(.., range)| range);
        self.race()
            .map(|()| found.map(|(label, slots, range)| (label, slots, page - range.start)))
    }

    fn cache_label(&self, slab: &Self::Slab) -> CacheLabel {
        slab.0
    }

    fn slots(&self, slab: &Self::Slab) -> Slots {
        slab.1.clone()
    }

    /// Each slot has a site of its own, which is its number.
    fn object_site(&self, (_, slots, offset): &Self::Slab) -> Option<SiteHandle> {
        Some(SiteHandle((offset / slots.slot_size) as u64))
    }

    fn module_section(&self, address: usize) -> Option<(&Name, Section)> {
        let mut modules = self.modules.iter();
        let (name, section) = modules.find(|(_, section)| section.range.contains(&address))?;
        Some((name, section.clone()))
    }

    fn percpu(&self, address: usize) -> Option<PercpuCopy> {
        let (range, start) = containing(&self.percpu, address, |(range, _)| range)?;
        Some(PercpuCopy {
            pointer: start.pointer + (address - range.start),
            ..start
        })
    }

    fn is_module_percpu(&self, pointer: usize) -> bool {
        self.module_percpu.contains(&pointer)
    }

    fn cpu_area(&self, address: usize) -> Option<CpuArea> {
        containing(&self.cpu_areas, address, |area| &area.range)
    }
}
