// SPDX-License-Identifier: GPL-2.0

//! A machine whose memory is whatever a test says.

use crate::{
    abstractions::{
        layout::Layout,
        record::Name,
        slab::{CacheLabel, Raced},
    },
    classify::Machine,
};
use std::{cell::Cell, ops::Range};

pub(crate) const MIB: usize = 1 << 20;
pub(crate) const MEMORY_SIZE: usize = 1024 * MIB;

pub(crate) struct FakeMachine {
    pub(crate) layout: Layout,
    pub(crate) stack: Range<usize>,
    pub(crate) memory: Vec<Range<usize>>,
    pub(crate) slabs: Vec<(Range<usize>, CacheLabel)>,
    pub(crate) modules: Vec<(Range<usize>, Name)>,
    /// How many of the next readings of a slab lose their race.
    pub(crate) races: Cell<usize>,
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
                image: [(0, 13), (14, 19), (20, 22), (25, 28)]
                    .map(|(start, end)| text + start * MIB..text + end * MIB),
                modules: 0xffffffffc0000000..0xffffffffff000000,
                vmalloc: vmalloc..vmalloc + vmalloc_size,
            },
            stack: vmalloc + 0x10000..vmalloc + 0x14000,
            // The hole below 4 GiB.
            memory: [0, 4096 * MIB]
                .map(|start| linear + start..linear + start + MEMORY_SIZE)
                .into(),
            slabs: Vec::new(),
            modules: Vec::new(),
            races: Cell::new(0),
        }
    }

    pub(crate) fn add_slab(&mut self, name: &[u8], merged: bool) -> Range<usize> {
        let start = self.layout.linear.start + (1 + self.slabs.len()) * MIB;
        let name = Name::new(name);
        self.slabs
            .push((start..start + 8 * 4096, CacheLabel { name, merged }));
        start..start + 8 * 4096
    }

    pub(crate) fn add_module(&mut self, name: &[u8]) -> Range<usize> {
        let start = self.layout.modules.start + (1 + self.modules.len()) * MIB;
        self.modules.push((start..start + 4096, Name::new(name)));
        start..start + 4096
    }
}

fn owner<T: Copy>(owners: &[(Range<usize>, T)], address: usize) -> Option<T> {
    let (_, owner) = owners.iter().find(|(range, _)| range.contains(&address))?;
    Some(*owner)
}

impl Machine for FakeMachine {
    type Page = usize;

    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn own_stack(&self) -> Range<usize> {
        self.stack.clone()
    }

    fn page(&self, address: usize) -> Option<usize> {
        let present = self.memory.iter().any(|bank| bank.contains(&address));
        present.then_some(address)
    }

    fn slab_cache(&self, page: &usize) -> Result<Option<CacheLabel>, Raced> {
        match self.races.get().checked_sub(1) {
            Some(left) => {
                self.races.set(left);
                Err(Raced)
            }
            None => Ok(owner(&self.slabs, *page)),
        }
    }

    fn module_name(&self, address: usize) -> Option<Name> {
        owner(&self.modules, address)
    }
}
