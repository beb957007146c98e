// SPDX-License-Identifier: GPL-2.0

//! A machine whose memory is whatever a test says.

use crate::{
    abstractions::{
        detail::{Detail, Kind, SiteHandle},
        layout::{Layout, Section},
        record::{Name, Record},
        snapshot::{CacheLabel, CpuArea, FolioState, PercpuCopy, Raced, Slots, Usage},
    },
    classify::classify,
    describe::describe,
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

pub(crate) struct FakeMachine {
    pub(crate) layout: Layout,
    pub(crate) stack: Range<usize>,
    pub(crate) memory: Vec<Range<usize>>,
    pub(crate) slabs: Vec<(CacheLabel, Slots)>,
    pub(crate) folios: Vec<FolioState>,
    pub(crate) free_blocks: Vec<Range<usize>>,
    pub(crate) modules: Vec<(Name, Section)>,
    /// With the physical address of the start.
    pub(crate) mappings: Vec<(Range<usize>, usize)>,
    /// With the CPU and the per-CPU pointer of the start.
    pub(crate) percpu: Vec<(Range<usize>, PercpuCopy)>,
    pub(crate) module_percpu: Range<usize>,
    pub(crate) cpu_areas: Vec<CpuArea>,
    /// How many of the next readings of a slab lose their race.
    pub(crate) races: Cell<usize>,
    /// What the next readings give instead of the truth.
    pub(crate) next_folios: RefCell<VecDeque<Option<FolioState>>>,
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
            stack: vmalloc + 0x10000..vmalloc + 0x14000,
            // The hole below 4 GiB.
            memory: [0, SECOND_NODE]
                .map(|start| linear + start..linear + start + MEMORY_SIZE)
                .into(),
            slabs: Vec::new(),
            folios: Vec::new(),
            free_blocks: Vec::new(),
            modules: Vec::new(),
            mappings: Vec::new(),
            percpu: Vec::new(),
            module_percpu: 0..0,
            cpu_areas: Vec::new(),
            races: Cell::new(0),
            next_folios: RefCell::default(),
            next_translations: RefCell::default(),
        }
    }

    pub(crate) fn classify(&self, address: usize) -> Record {
        let mut record = Record::BLANK;
        classify(self, address, &mut record);
        record
    }

    pub(crate) fn describe(&self, address: usize) -> (Record, Detail) {
        let (mut record, mut detail) = (Record::BLANK, Detail::new(Kind::None));
        describe(self, address, &mut record, &mut detail);
        (record, detail)
    }

    pub(crate) fn add_slab(&mut self, name: &[u8], merged: bool) -> Range<usize> {
        let start = self.layout.linear.start + (1 + self.slabs.len()) * MIB;
        let slab = start..start + 8 * PAGE;
        let name = Name::new(name);
        let slots = Slots {
            slab: slab.clone(),
            slot_size: 64,
            object_offset: 0,
            object_size: 64,
            is_kfence: false,
        };
        self.slabs.push((CacheLabel { name, merged }, slots));
        slab
    }

    pub(crate) fn add_module(&mut self, name: &[u8]) -> Range<usize> {
        let start = self.layout.modules.start + (1 + self.modules.len()) * MIB;
        let range = start..start + PAGE;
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
    /// With the address that led to it.
    type Slab = (CacheLabel, Slots, usize);

    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn own_stack(&self) -> Range<usize> {
        self.stack.clone()
    }

    fn translate(&self, address: usize) -> Translation {
        let mapping = containing(&self.mappings, address, |(range, _)| range);
        let truth = mapping.map(|(range, physical)| physical + (address - range.start));
        self.next_translations
            .borrow_mut()
            .pop_front()
            .unwrap_or(Ok(truth))
    }

    /// It gives up on a race, and on the second node, so that tests there take the careful way.
    fn glance(&self, address: usize) -> Option<(usize, Option<Self::Slab>)> {
        let is_usual = self.races.get() == 0 && self.memory[0].contains(&address);
        is_usual.then(|| (address, self.slab(&address).unwrap()))
    }

    fn page(&self, address: usize) -> Option<usize> {
        containing(&self.memory, address, |bank| bank).map(|_| address)
    }

    fn physical_page(&self, physical: usize) -> Option<usize> {
        self.page(self.layout.linear.start + physical)
    }

    fn node(&self, page: &usize) -> u16 {
        self.memory[1].contains(page).into()
    }

    fn folio(&self, page: &usize) -> Option<FolioState> {
        let start = page - page % PAGE;
        let unused = FolioState {
            range: start..start + PAGE,
            usage: Usage::Unreferenced,
            site: None,
        };
        let truth = containing(&self.folios, *page, |folio| &folio.range).unwrap_or(unused);
        self.next_folios
            .borrow_mut()
            .pop_front()
            .unwrap_or(Some(truth))
    }

    fn free_block(&self, page: &usize) -> Option<Range<usize>> {
        containing(&self.free_blocks, *page, |block| block)
    }

    fn slab(&self, page: &usize) -> Result<Option<Self::Slab>, Raced> {
        match self.races.get().checked_sub(1) {
            Some(left) => {
                self.races.set(left);
                Err(Raced)
            }
            None => Ok(containing(&self.slabs, *page, |(_, slots)| &slots.slab)
                .map(|(label, slots)| (label, slots, *page))),
        }
    }

    fn cache_label(&self, slab: &Self::Slab) -> CacheLabel {
        slab.0
    }

    fn slots(&self, slab: &Self::Slab) -> Slots {
        slab.1.clone()
    }

    /// Each slot has a site of its own, which is its number.
    fn object_site(&self, (_, slots, address): &Self::Slab) -> Option<SiteHandle> {
        let slot = (address - slots.slab.start) / slots.slot_size;
        (!slots.is_kfence).then_some(SiteHandle(slot as u64))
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
