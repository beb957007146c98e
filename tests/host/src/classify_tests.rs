// SPDX-License-Identifier: GPL-2.0

//! The classifier's answers, against the numbers in `docs/reference.md`.

use crate::{
    abstractions::{
        abi::{detail::Detail, kinds::Kind, record::Record},
        in_words, on_the_wire,
    },
    classify::classify_in_guest,
    fake_machine::FakeMachine,
    wire::*,
};
use std::ops::Range;

fn all_machines() -> impl Iterator<Item = FakeMachine> {
    [(4, 0), (4, 1), (4, 377), (5, 0), (5, 211)]
        .into_iter()
        .map(|(levels, slide)| FakeMachine::x86_64(levels, slide))
}

#[track_caller]
fn expect(machine: &FakeMachine, address: usize, (kind, name, flags): (u32, &[u8], u32)) {
    let mut padded = [0; 32];
    padded[..name.len()].copy_from_slice(name);
    let answer = on_the_wire(machine.classify(address));
    assert_eq!(answer, (kind, padded, flags), "at {address:#x}");
}

#[track_caller]
fn expect_type(machine: &FakeMachine, address: usize, kind: u32) {
    expect(machine, address, (kind, b"", 0));
}

/// Checks the first and the last byte of `range`, and one byte beyond each.
#[track_caller]
fn expect_edges(machine: &FakeMachine, range: &Range<usize>, inside: (u32, &[u8]), outside: u32) {
    expect_type(machine, range.start - 1, outside);
    expect(machine, range.start, (inside.0, inside.1, 0));
    expect(machine, range.end - 1, (inside.0, inside.1, 0));
    expect_type(machine, range.end, outside);
}

#[test]
fn values_that_are_not_pointers_are_invalid() {
    for machine in all_machines() {
        for value in [
            0,
            16,
            4095,
            0xdead000000000100,
            4095usize.wrapping_neg(),
            !0,
        ] {
            expect_type(&machine, value, INVALID);
        }
        expect_type(&machine, 4096usize.wrapping_neg(), KERNEL);
    }
}

#[test]
fn the_paging_levels_decide_what_is_canonical() {
    let (four, five) = (FakeMachine::x86_64(4, 0), FakeMachine::x86_64(5, 0));
    expect_edges(&four, &(0x1000..0x0000800000000000), (USER, b""), INVALID);
    expect_edges(&five, &(0x1000..0x0100000000000000), (USER, b""), INVALID);
    expect_type(&four, 0xffff7fffffffffff, INVALID);
    expect_type(&four, 0xffff800000000000, KERNEL);
    expect_type(&five, 0xfeffffffffffffff, INVALID);
    expect_type(&five, 0xff00000000000000, KERNEL);
}

#[test]
fn the_linear_map_is_linear_only_where_there_is_memory() {
    for machine in all_machines() {
        for bank in &machine.memory {
            expect_edges(&machine, bank, (LINEAR, b""), KERNEL);
        }
    }
}

#[test]
fn the_image_is_text_but_its_freed_gaps_are_not() {
    for machine in all_machines() {
        for part in &machine.layout.image {
            expect_edges(&machine, &part.range, (TEXT, b""), KERNEL);
        }
    }
}

#[test]
fn the_vmalloc_area_is_vmalloc() {
    for machine in all_machines() {
        expect_edges(&machine, &machine.layout.vmalloc, (VMALLOC, b""), KERNEL);
    }
}

#[test]
fn the_own_stack_wins_wherever_it_lies() {
    let mut machine = FakeMachine::x86_64(4, 0);
    let places = [
        (machine.layout.vmalloc.start, VMALLOC),
        (machine.layout.linear.start, LINEAR),
        // The idle task of the boot CPU has its stack in the image.
        (machine.layout.image[2].range.start, TEXT),
    ];
    for (start, around) in places {
        machine.stack = start + 0x4000..start + 0x8000;
        expect_edges(&machine, &machine.stack, (OWN_STACK, b""), around);
    }
}

#[test]
fn a_module_is_named_and_generated_code_is_not() {
    for mut machine in all_machines() {
        let module = machine.add_module(b"ext4");
        let generated = module.start + 0x8000..module.start + 0x9000;
        machine.mappings.push((generated.clone(), 0));
        expect_edges(&machine, &module, (MODULE, b"ext4"), VMALLOC);
        expect_edges(&machine, &generated, (MODULE, b""), VMALLOC);
        expect_edges(&machine, &machine.layout.modules, (VMALLOC, b""), KERNEL);
    }
}

#[test]
fn a_slab_is_named() {
    for mut machine in all_machines() {
        let slab = machine.add_slab(b"dentry", false);
        expect_edges(&machine, &slab, (SLAB, b"dentry"), LINEAR);
    }
}

#[test]
fn a_merged_cache_is_flagged() {
    let mut machine = FakeMachine::x86_64(4, 0);
    let slab = machine.add_slab(b"UNIX", true);
    expect(&machine, slab.start, (SLAB, b"UNIX", MERGED));
}

#[test]
fn names_are_cut_at_31_bytes() {
    let text = [b'n'; 60];
    for length in 0..text.len() {
        let mut machine = FakeMachine::x86_64(4, 0);
        let (name, flags) = match length {
            ..32 => (&text[..length], 0),
            _ => (&text[..31], TRUNCATED),
        };
        let slab = machine.add_slab(&text[..length], true);
        expect(&machine, slab.start, (SLAB, name, flags | MERGED));
        let module = machine.add_module(&text[..length]);
        expect(&machine, module.start, (MODULE, name, flags));
    }
}

#[test]
fn what_follows_the_nul_of_a_name_does_not_leak() {
    let mut machine = FakeMachine::x86_64(4, 0);
    let module = machine.add_module(b"xfs\0whatever was in the buffer before the name");
    expect(&machine, module.start, (MODULE, b"xfs", 0));
}

#[test]
fn a_lost_race_is_tried_again() {
    let mut machine = FakeMachine::x86_64(4, 0);
    let slab = machine.add_slab(b"filp", false);
    machine.races.set(1);
    expect(&machine, slab.start, (SLAB, b"filp", 0));
}

#[test]
fn a_race_that_never_ends_soon_gives_a_coarser_answer() {
    let mut machine = FakeMachine::x86_64(4, 0);
    let slab = machine.add_slab(b"filp", true);
    machine.races.set(1000);
    expect(&machine, slab.start, (LINEAR, b"", RACED));
    assert!(machine.races.get() > 990);
}

#[test]
fn an_address_in_a_guest_gets_no_name() {
    for (address, address_type, kind) in [
        (0, INVALID, "None"),
        (0x400000, KERNEL, "Guest"),
        (0xffff888000100000, KERNEL, "Guest"),
    ] {
        let (mut record, mut detail) = (Record::BLANK, Detail::new(Kind::Other));
        classify_in_guest(address, &mut record, Some(&mut detail));
        assert_eq!(on_the_wire(record), (address_type, [0; 32], 0));
        assert_eq!(in_words(detail), kind);
    }
}
