// SPDX-License-Identifier: GPL-2.0

//! The page table walk on arm64's formats, against tables that are built as the Arm ARM says.

use super::{
    arm64_addresses::{without_tag, Descriptors, PhysicalBits},
    mm::{
        page_walk::{Format, Level, TableMemory},
        snapshot::Raced,
    },
};
use std::{cell::RefCell, collections::HashMap};

const PRIVILEGED_EXECUTE_NEVER: usize = 1 << 53;
/// What a kernel's entry has besides its address: AF, DBM, UXN, and bits for software.
const ATTRIBUTES: usize = (1 << 10) | (1 << 51) | (1 << 54) | (3 << 55);

/// The tables of one half. An entry is at its physical address, and reads as 0 if it was not set.
struct Tables {
    /// For each level, the lowest bit of its index and how many entries it has.
    levels: &'static [(u32, usize)],
    physical_bits: PhysicalBits,
    top: usize,
    next_table: usize,
    entries: RefCell<HashMap<usize, usize>>,
    /// This entry is cleared once it has been read.
    fleeting: Option<usize>,
}

impl Tables {
    fn new(levels: &'static [(u32, usize)], physical_bits: PhysicalBits) -> Self {
        let top = highest_gib(physical_bits) + (1 << 20);
        Self {
            levels,
            physical_bits,
            top,
            next_table: top,
            entries: RefCell::default(),
            fleeting: None,
        }
    }

    fn encode(&self, physical: usize) -> usize {
        let shared = 3 << 8;
        match self.physical_bits {
            PhysicalBits::Narrow => physical | shared,
            PhysicalBits::Lpa => (physical % (1 << 48)) | ((physical >> 48) << 12) | shared,
            PhysicalBits::Lpa2 => (physical % (1 << 50)) | ((physical >> 50) << 8),
        }
    }

    /// Maps a page, or a block that many levels up. Returns the entries on the way.
    fn map(&mut self, address: usize, physical: usize, height: usize, more: usize) -> Vec<usize> {
        let (mut table, mut slots) = (self.top, Vec::new());
        let last = self.levels.len() - 1 - height;
        for (level, &(shift, count)) in self.levels[..=last].iter().enumerate() {
            let slot = table + 8 * ((address >> shift) % count);
            self.next_table += 1 << 16;
            table = self.next_table;
            let entry = match (level == last, height) {
                (false, _) => self.encode(table) | 0b11,
                (true, 0) => self.encode(physical) | ATTRIBUTES | more | 0b11,
                (true, _) => self.encode(physical) | ATTRIBUTES | more | 0b01,
            };
            self.entries.get_mut().insert(slot, entry);
            slots.push(slot);
        }
        slots
    }

    fn translate(&self, address: usize, format: &impl Format) -> Result<Option<usize>, Raced> {
        let found = Level::top(self.top, format).walk(address, format, self)?;
        Ok(found.map(|mapping| mapping.physical))
    }
}

impl TableMemory for Tables {
    type Table = usize;

    fn table_at(&self, physical: usize) -> Option<usize> {
        Some(physical)
    }

    fn entry(&self, table: usize, index: usize) -> usize {
        let address = table + 8 * index;
        let mut entries = self.entries.borrow_mut();
        let entry = entries.get(&address).copied().unwrap_or(0);
        entries.retain(|&slot, _| slot != address || self.fleeting != Some(slot));
        entry
    }
}

fn highest_gib(physical_bits: PhysicalBits) -> usize {
    let bits = if physical_bits == PhysicalBits::Narrow {
        48
    } else {
        52
    };
    (1 << bits) - (1 << 30)
}

fn check<const PAGE_SHIFT: u32>(
    virtual_bits: u32,
    physical_bits: PhysicalBits,
    levels: &'static [(u32, usize)],
) {
    let format = Descriptors::<PAGE_SHIFT> {
        virtual_bits,
        physical_bits,
    };
    let physical = highest_gib(physical_bits) + (1 << 29);
    let pattern = 0x000a_5a5a_5a5a_5a5a % (1 << virtual_bits);

    for inside in [pattern, pattern | (!0 << virtual_bits), !pattern] {
        for height in [0, 1] {
            let size = 1 << levels[levels.len() - 1 - height].0;
            let start = inside & !(size - 1);
            let mut tables = Tables::new(levels, physical_bits);
            let slots = tables.map(start, physical, height, 0);
            for offset in [0, size / 3, size - 1] {
                let found = tables.translate(start + offset, &format);
                assert_eq!(found, Ok(Some(physical + offset)), "{start:#x}+{offset:#x}");
            }
            for bit in size.ilog2()..virtual_bits {
                assert_eq!(tables.translate(start ^ (1 << bit), &format), Ok(None));
            }

            tables.fleeting = Some(slots[slots.len() - 2]);
            assert_eq!(tables.translate(start, &format), Err(Raced));
        }
    }

    for (permission, is_code) in [(0, true), (PRIVILEGED_EXECUTE_NEVER, false)] {
        let mut tables = Tables::new(levels, physical_bits);
        let slots = tables.map(!pattern, physical, 0, permission);
        let top = Level::top(tables.top, &format);
        let below = top
            .narrowed((!pattern, !pattern), &format, &tables)
            .unwrap();
        let found = below.walk(!pattern, &format, &tables).unwrap().unwrap();
        assert_eq!(format.is_for_code(found.entry), is_code);
        assert!(found.has_lasted(&tables));
        assert!(top
            .narrowed((!pattern, pattern), &format, &tables)
            .is_none());
        tables.entries.get_mut().remove(slots.last().unwrap());
        assert!(!found.has_lasted(&tables));
    }
}

#[test]
fn pages_of_4_kib() {
    const LEVELS: [(u32, usize); 5] = [(48, 16), (39, 512), (30, 512), (21, 512), (12, 512)];
    check::<12>(39, PhysicalBits::Narrow, &LEVELS[2..]);
    check::<12>(48, PhysicalBits::Narrow, &LEVELS[1..]);
    check::<12>(52, PhysicalBits::Lpa2, &LEVELS);
}

#[test]
fn pages_of_16_kib() {
    const LEVELS: [(u32, usize); 4] = [(47, 32), (36, 2048), (25, 2048), (14, 2048)];
    check::<14>(47, PhysicalBits::Narrow, &LEVELS[1..]);
    let with_48_bits = &[(47, 2), (36, 2048), (25, 2048), (14, 2048)];
    check::<14>(48, PhysicalBits::Narrow, with_48_bits);
    check::<14>(52, PhysicalBits::Lpa2, &LEVELS);
}

#[test]
fn pages_of_64_kib() {
    check::<16>(
        48,
        PhysicalBits::Narrow,
        &[(42, 64), (29, 8192), (16, 8192)],
    );
    check::<16>(48, PhysicalBits::Lpa, &[(42, 64), (29, 8192), (16, 8192)]);
    check::<16>(52, PhysicalBits::Lpa, &[(42, 1024), (29, 8192), (16, 8192)]);
}

#[test]
fn a_ttbr_has_more_in_it_than_the_address_of_its_table() {
    let (asid, is_shared) = (0xabcd << 48, 1);
    let narrow = PhysicalBits::Narrow.table_in(asid | 0x8765_4321_0ff0 | is_shared);
    assert_eq!(narrow, 0x8765_4321_0ff0);
    for wide in [PhysicalBits::Lpa, PhysicalBits::Lpa2] {
        let table = wide.table_in(asid | 0x8765_4321_0fc0 | (0b1001 << 2) | is_shared);
        assert_eq!(table, 0x9_8765_4321_0fc0);
    }
}

#[test]
fn a_kernel_address_keeps_a_tag_that_the_cpu_does_not_ignore() {
    assert_eq!(without_tag(0x2a00_0000_0000_1234, false), 0x1234);
    let tagged = 0xf3ff_0000_0000_1234;
    assert_eq!(without_tag(tagged, false), tagged);
    assert_eq!(without_tag(tagged, true), 0xffff_0000_0000_1234);
}
