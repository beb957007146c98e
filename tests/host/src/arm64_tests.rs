// SPDX-License-Identifier: GPL-2.0

//! The classifier on arm64, with every page size and address width that the kernel can have.

use crate::{
    abstractions::{
        in_words,
        mm::snapshot::{CpuArea, FolioState, Usage},
        on_the_wire,
    },
    fake_machine::{Arm64, FakeMachine, MIB},
    wire::*,
};

fn for_each_machine(test: impl Fn(FakeMachine, Arm64)) {
    for shape in Arm64::ALL {
        for slide in [0, 0x1234] {
            test(FakeMachine::arm64(shape, slide), shape);
        }
    }
}

/// Also checks that the first record does not depend on whether the second is asked for.
#[track_caller]
fn expect(machine: &FakeMachine, address: usize, address_type: u32, words: &str) {
    let (record, detail) = machine.describe(address);
    let answer = (on_the_wire(record).0, in_words(detail));
    assert_eq!(answer, (address_type, words.into()), "at {address:#x}");
    assert_eq!(record, machine.classify(address));
}

fn with_tag(address: usize, tag: usize) -> usize {
    address & !(0xff << 56) | (tag << 56)
}

#[test]
fn the_halves_follow_the_address_width_and_null_the_page_size() {
    for_each_machine(|machine, Arm64 { page, bits }| {
        expect(&machine, page - 1, INVALID, "Null");
        expect(&machine, page, USER, "User");
        expect(&machine, (1 << bits) - 1, USER, "User");
        expect(&machine, 1 << bits, INVALID, "NonCanonical");
        expect(&machine, (!0 << bits) - 1, INVALID, "NonCanonical");
        expect(&machine, 0xdead000000000100, INVALID, "NonCanonical");
        expect(&machine, 0x6b6b6b6b6b6b6b6b, INVALID, "NonCanonical");
        expect(&machine, 12usize.wrapping_neg(), INVALID, "ErrPtr");
    });
}

#[test]
fn a_tag_changes_no_answer() {
    for_each_machine(|mut machine, shape| {
        let object = machine.add_slab(b"dentry", false).start + 64 + 9;
        for tag in 0..=0xff {
            let words = "Object offset=9 size=64 node=0 site=1";
            expect(&machine, with_tag(object, tag), SLAB, words);
            expect(&machine, with_tag(shape.page, tag), USER, "User");
            expect(&machine, with_tag(16, tag), INVALID, "Null");
            let zero = if tag == 0 { "None" } else { "Null" };
            expect(&machine, with_tag(0, tag), INVALID, zero);
        }
    });
}

#[test]
fn the_linear_map_starts_with_the_first_memory() {
    for_each_machine(|mut machine, Arm64 { page, bits }| {
        let start = !0 << bits;
        machine.folios.push(FolioState {
            range: start..start + page,
            usage: Usage::PageTable,
        });
        let last = format!("PageTable offset={} size={page} node=0", page - 1);
        expect(&machine, start + page - 1, LINEAR, &last);
        let next = format!("KernelPage offset=0 size={page} node=0");
        expect(&machine, start + page, LINEAR, &next);
        expect(&machine, machine.memory[0].end, KERNEL, "Other");
    });
}

#[test]
fn a_slab_of_large_pages_has_objects_to_its_end() {
    for_each_machine(|mut machine, Arm64 { page, .. }| {
        let slab = machine.add_slab(b"filp", false);
        let words = format!("Object offset=63 size=64 node=0 site={}", page / 8 - 1);
        expect(&machine, slab.start + 8 * page - 1, SLAB, &words);
    });
}

#[test]
fn a_descriptor_is_of_the_frame_that_the_page_size_makes_it() {
    for_each_machine(|mut machine, shape| {
        let first = shape.first_descriptor();
        machine.mappings.push((first..first + MIB, 1 << 30));
        let frame = (1 << 30) / shape.page + 3;
        let words = format!("Vmemmap offset=8 size=64 node=0 pfn={frame}");
        expect(&machine, first + 3 * 64 + 8, KERNEL, &words);
        expect(&machine, first - 1, KERNEL, "Other");
    });
}

#[test]
fn the_image_is_text_though_it_is_in_the_vmalloc_area() {
    for_each_machine(|machine, _| {
        let [code, constants, _, data] = machine.layout.image.clone().map(|part| part.range);
        let words = |kind, offset, size: usize| format!("{kind} offset={offset} size={size}");
        expect(&machine, code.start - 1, VMALLOC, "Unmapped");
        expect(&machine, code.start, TEXT, &words("Code", 0, 13 * MIB));
        let last = words("Rodata", 6 * MIB - 1, 6 * MIB);
        expect(&machine, constants.end - 1, TEXT, &last);
        // The init sections, which are gone.
        expect(&machine, constants.end, VMALLOC, "Unmapped");
        expect(&machine, data.start - 1, VMALLOC, "Unmapped");
        expect(&machine, data.start, TEXT, &words("Data", 0, 2 * MIB));
        expect(&machine, data.end, VMALLOC, "Unmapped");
    });
}

#[test]
fn modules_code_and_data_are_told_apart_anywhere_in_the_vmalloc_area() {
    for_each_machine(|mut machine, Arm64 { page, .. }| {
        let module = machine.add_module(b"ext4");
        let words = format!("Rodata offset=0 size={page} node=1");
        expect(&machine, module.start, MODULE, &words);

        let far = machine.layout.vmalloc.end - 16 * page;
        let [program, buffer, stack] = [0, 2, 4].map(|n| far + n * page..far + (n + 1) * page);
        for range in [&program, &buffer, &stack] {
            machine.mappings.push((range.clone(), 1 << 30));
        }
        machine.executable = Some(vec![program.clone()]);
        machine.cpu_areas.push(CpuArea {
            range: stack.clone(),
            cpu: 5,
        });
        expect(&machine, program.end - 1, MODULE, "Generated node=0");
        expect(&machine, program.end, VMALLOC, "Unmapped");
        expect(&machine, buffer.start, VMALLOC, "Vmalloc node=0");
        let words = format!("IrqStack offset=0 size={page} cpu=5 node=0");
        expect(&machine, stack.start, VMALLOC, &words);
    });
}
