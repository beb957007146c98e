// SPDX-License-Identifier: GPL-2.0

//! The detail record, on machines and in races that the VM does not produce at will.

use crate::{
    abstractions::{
        abi::{
            detail::{Detail, SiteHandle},
            kinds::{Flags, Kind},
            record::Record,
        },
        in_words,
        mm::snapshot::{CpuArea, FolioState, PercpuCopy, Raced, Usage},
        on_the_wire,
    },
    classify::classify,
    fake_machine::{FakeMachine, MEMORY_SIZE, MIB, PAGE, SECOND_NODE},
    wire::RACED,
};

fn machine() -> FakeMachine {
    FakeMachine::x86_64(4, 0)
}

/// Also checks that the first record does not depend on whether the second is asked for.
#[track_caller]
fn expect(machine: &FakeMachine, address: usize, words: &str) {
    let (record, detail) = machine.describe(address);
    assert_eq!(in_words(detail), words, "at {address:#x}");
    assert_eq!(record, machine.classify(address));
}

#[track_caller]
fn expect_raced(machine: &FakeMachine, address: usize, words: &str) {
    let (record, detail) = machine.describe(address);
    assert_eq!(
        (in_words(detail).as_str(), on_the_wire(record).2),
        (words, RACED)
    );
}

fn add_folio(machine: &mut FakeMachine, physical: usize, usage: Usage) -> usize {
    let start = machine.layout.linear.start + physical;
    let range = start..start + 2 * MIB;
    machine.folios.push(FolioState { range, usage });
    machine.folio_site = Some(SiteHandle(7));
    start
}

#[test]
fn values_that_are_not_pointers() {
    for (value, kind) in [
        (0, "None"),
        (1, "Null"),
        (4095, "Null"),
        (4096, "User"),
        (0x0000800000000000, "NonCanonical"),
        (0xffff7fffffffffff, "NonCanonical"),
        (0xfffffffffffff000, "Other"),
        (0xfffffffffffff001, "ErrPtr"),
    ] {
        expect(&machine(), value, kind);
    }
}

#[test]
fn a_decoded_zero_is_a_null_pointer() {
    let (mut record, mut detail) = (Record::BLANK, Detail::new(Kind::None));
    record.flag(Flags::DECODED);
    classify(&machine(), 0, &mut record, Some(&mut detail));
    assert_eq!(in_words(detail), "Null");
}

#[test]
fn red_zones_and_the_tail_of_a_slab_are_metadata() {
    let mut machine = machine();
    let start = machine.add_slab(b"dentry", false).start;
    let slots = &mut machine.slabs[0].1;
    // That leaves 68 bytes after the last of 109 slots.
    (slots.slot_size, slots.object_offset, slots.object_size) = (300, 8, 192);

    expect(&machine, start + 7, "Metadata node=0");
    expect(
        &machine,
        start + 8,
        "Object offset=0 size=192 node=0 site=0",
    );
    expect(
        &machine,
        start + 199,
        "Object offset=191 size=192 node=0 site=0",
    );
    expect(&machine, start + 200, "Metadata node=0");
    expect(
        &machine,
        start + 32410,
        "Object offset=2 size=192 node=0 site=108",
    );
    expect(&machine, start + 32710, "Metadata node=0");
}

#[test]
fn a_kfence_object_has_its_own_bounds_and_no_site() {
    let mut machine = machine();
    let start = machine.add_slab(b"kmalloc-128", false).start;
    let cache = machine.slabs[0].0;
    machine
        .kfence_objects
        .push((cache, start + 3968..start + 4068));

    expect(&machine, start + 3967, "Metadata node=0");
    expect(&machine, start + 4067, "Kfence offset=99 size=100 node=0");
    expect(&machine, start + 4068, "Metadata node=0");

    machine.races.set(1);
    expect(&machine, start + 3968, "Kfence offset=0 size=100 node=0");
    machine.races.set(1000);
    expect_raced(&machine, start + 3968, "KernelPage node=0");
}

#[test]
fn a_folio_is_described_from_any_tail() {
    for (usage, kind) in [
        (Usage::PageCache, "PageCache"),
        (Usage::Anon, "Anon"),
        (Usage::PageTable, "PageTable"),
        (Usage::LargeKmalloc, "LargeKmalloc"),
        (Usage::Hugetlb, "Hugetlb"),
        (Usage::Reserved, "Reserved"),
        (Usage::Unknown, "KernelPage"),
    ] {
        let mut machine = machine();
        let start = add_folio(&mut machine, SECOND_NODE, usage);
        let words = format!("{kind} offset=2000000 size=2097152 node=1 site=7");
        expect(&machine, start + 2_000_000, &words);
    }
}

#[test]
fn a_page_without_a_reference_is_free_only_in_a_free_block() {
    let mut machine = machine();
    let start = machine.layout.linear.start;
    machine.free_blocks.push(start..start + 4 * PAGE);
    expect(&machine, start + 9000, "Free offset=9000 size=16384 node=0");
    expect(
        &machine,
        start + 4 * PAGE,
        "KernelPage offset=0 size=4096 node=0",
    );
    expect(&machine, start + MEMORY_SIZE, "Other");

    machine.allocates_at_once = true;
    expect_raced(&machine, start + 9000, "KernelPage node=0");
}

#[test]
fn a_folio_that_changes_between_the_readings_gets_no_kind_size_or_site() {
    let mut machine = machine();
    let start = add_folio(&mut machine, 0, Usage::Anon);
    let folio = machine.folios[0].clone();
    for other in [
        None,
        Some(FolioState {
            usage: Usage::PageTable,
            ..folio.clone()
        }),
        Some(FolioState {
            range: start..start + PAGE,
            ..folio.clone()
        }),
    ] {
        machine.next_folios.borrow_mut().push_back(other.clone());
        expect_raced(&machine, start, "KernelPage node=0");

        // The site is vouched for only if it is read before the second reading.
        if other.is_some() {
            machine.folio_after_site.replace(other);
            expect_raced(&machine, start, "KernelPage node=0");
        }
    }

    machine.races.set(1000);
    expect_raced(&machine, start, "KernelPage node=0");
}

#[test]
fn only_a_static_percpu_variable_has_an_offset() {
    let mut machine = machine();
    let symbols = machine.layout.percpu_symbols.clone();
    machine.module_percpu = symbols.end + 64..symbols.end + 128;
    let embedded = add_folio(&mut machine, SECOND_NODE, Usage::Reserved);
    let paged = machine.layout.vmalloc.start + 64 * MIB;
    machine.mappings.push((paged..paged + MIB, SECOND_NODE));

    for start in [embedded, paged] {
        let copy = PercpuCopy {
            cpu: 5,
            pointer: symbols.start,
        };
        machine.percpu.push((start..start + MIB, copy));
        expect(&machine, start + 64, "Percpu offset=64 cpu=5 node=1");
        expect(&machine, start + 0x30000, "Percpu cpu=5 node=1");
        expect(
            &machine,
            start + 0x30040,
            "Percpu offset=196672 cpu=5 node=1",
        );
        expect(&machine, start + 0x30080, "Percpu cpu=5 node=1");
    }
}

#[test]
fn vmalloc_has_the_node_and_the_site_of_its_page() {
    let mut machine = machine();
    let start = machine.layout.vmalloc.start + MIB;
    add_folio(&mut machine, SECOND_NODE, Usage::Unknown);
    machine.mappings.push((start..start + PAGE, SECOND_NODE));
    machine
        .mappings
        .push((start + MIB..start + MIB + PAGE, 0xfee00000));

    expect(&machine, start + 5, "Vmalloc node=1 site=7");
    expect(&machine, start + PAGE, "Unmapped");
    expect(&machine, start + MIB, "Vmalloc");

    for translations in [vec![Err(Raced)], vec![Ok(Some(SECOND_NODE)), Ok(None)]] {
        machine.next_translations.replace(translations.into());
        expect_raced(&machine, start, "Vmalloc");
    }
}

#[test]
fn stacks() {
    let mut machine = machine();
    let irq = machine.layout.vmalloc.start + MIB;
    let entry = machine.layout.entry_areas.start + MIB;
    for (range, cpu) in [(irq..irq + 4 * PAGE, 2), (entry..entry + 59 * PAGE, 3)] {
        machine
            .mappings
            .push((range.start..range.start + 20 * PAGE, 0));
        machine.cpu_areas.push(CpuArea { range, cpu });
    }
    machine.mappings.push((machine.stack.clone(), SECOND_NODE));

    expect(
        &machine,
        machine.stack.end - 1,
        "TaskStack offset=16383 size=16384 node=1",
    );
    expect(
        &machine,
        irq + 8,
        "IrqStack offset=8 size=16384 cpu=2 node=0",
    );
    expect(
        &machine,
        entry + 8,
        "EntryArea offset=8 size=241664 cpu=3 node=0",
    );
    expect(
        &machine,
        entry + 12 * PAGE,
        "ExceptionStack offset=4096 size=8192 cpu=3 node=0",
    );
    // The stack for #VC has no memory here.
    expect(
        &machine,
        entry + 20 * PAGE,
        "EntryArea offset=81920 size=241664 cpu=3",
    );
    expect(&machine, entry - 1, "Other");
}

#[test]
fn sections() {
    let mut machine = machine();
    let module = machine.add_module(b"ext4");
    expect(
        &machine,
        module.end - 1,
        "Rodata offset=4095 size=4096 node=1",
    );
    let [code, .., data] = machine.layout.image.clone();
    expect(
        &machine,
        code.range.start + 1,
        "Code offset=1 size=13631488",
    );
    expect(&machine, data.range.start, "Data offset=0 size=2097152");
    expect(
        &machine,
        machine.layout.bss_start - 1,
        "Data offset=2097151 size=2097152",
    );
    expect(
        &machine,
        machine.layout.bss_start,
        "Bss offset=0 size=2097152",
    );
}

#[test]
fn the_other_fixed_ranges() {
    let mut machine = machine();
    let vmemmap = machine.layout.vmemmap.start;
    machine.mappings.push((vmemmap..vmemmap + 2 * MIB, 0));
    expect(
        &machine,
        vmemmap + 6408,
        "Vmemmap offset=8 size=64 node=0 pfn=100",
    );
    expect(&machine, vmemmap + 2 * MIB, "Other");
    expect(&machine, 0xffffffffff600000, "Fixmap");
    expect(&machine, 0xffffed1000000000, "KasanShadow");
}
