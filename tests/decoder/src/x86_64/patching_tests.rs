// SPDX-License-Identifier: GPL-2.0

//! What is credited in a few bytes of text, before and after the kernel patches them.

use super::{
    cpu::window,
    decode::Native,
    exchange::{flags_of_exchange, ARITHMETIC_FLAGS},
};
use crate::{
    abstractions::code::access::{Code, Credit, Image, Text},
    credit::{credit, Interrupt},
    heap::index_of,
    stopped::{Cpu, Stopped},
};
use std::{cell::Cell, ops::Range};

const START: u64 = 0xffff_ffff_8100_0000;
const TABLE: u64 = START + 0x1000;
const CONSTANT: u64 = START + 0x2000;
const OBJECT: u64 = 0xffff_8880_0000_1000;
const ZERO_FLAG: u64 = 1 << 6;

/// `mov 8(%rdi),%rdx`
const LOAD: &[u8] = &[0x48, 0x8b, 0x57, 0x08];
/// `cmp %rsi,8(%rdi)`
const COMPARE: &[u8] = &[0x48, 0x39, 0x77, 0x08];
/// `inc %ecx`
const COUNT: &[u8] = &[0xff, 0xc1];
const NOP5: &[u8] = &[0x0f, 0x1f, 0x44, 0x00, 0x00];
const RET: &[u8] = &[0xc3];

/// One function, with at most one static key (its place and its target) and one constant.
#[derive(Clone)]
struct Function(Vec<u8>, Option<[u64; 2]>, u64);

impl Function {
    fn new(instructions: &[&[u8]]) -> Self {
        Self(instructions.concat(), None, 0)
    }

    fn patched(&self, offset: usize, bytes: &[u8]) -> Self {
        let mut patched = self.clone();
        patched.0[offset..][..bytes.len()].copy_from_slice(bytes);
        patched
    }

    fn credit(
        &self,
        indexed: &impl Image,
        offset: u64,
        flags: u64,
        interrupt: Interrupt,
    ) -> Credit {
        let mut cpu = Cpu {
            ip: START + offset,
            flags,
            ..Cpu::default()
        };
        (cpu.general[0], cpu.general[7]) = (OBJECT + 0x40, OBJECT);
        let (index, stopped) = (index_of::<Native>(indexed), Stopped::new(&cpu, self));
        credit(Some(&index), &stopped, interrupt)
    }

    /// The offset of the credited instruction, and the offset of its access in the object.
    fn blamed_with(&self, indexed: &impl Image, offset: u64, flags: u64) -> Option<(u64, u64)> {
        match self.credit(indexed, offset, flags, Interrupt::Maskable) {
            Credit::Access(access, address) => Some((address - START, access.address - OBJECT)),
            Credit::Nothing => None,
            other => panic!("{other:x?}"),
        }
    }

    fn blamed(&self, offset: u64, flags: u64) -> Option<(u64, u64)> {
        self.blamed_with(self, offset, flags)
    }
}

impl Text for Function {
    fn code(&self, address: u64) -> Option<Code> {
        let rest = self.0.get(address.checked_sub(START)? as usize..)?;
        Some(window(rest, 0))
    }
}

impl Image for Function {
    fn range(&self) -> Range<u64> {
        START..START + self.0.len() as u64
    }

    fn constants(&self) -> impl Iterator<Item = Range<u64>> {
        std::iter::once(CONSTANT..CONSTANT + 8)
    }

    fn detour_tables(&self) -> impl Iterator<Item = Range<u64>> {
        std::iter::once(TABLE..TABLE + 8)
    }

    fn word(&self, address: u64) -> Option<u64> {
        if address == CONSTANT {
            return Some(self.2);
        }
        let distance = |offset: u64, field| u64::from((START + offset).wrapping_sub(field) as u32);
        let [place, target] = self.1?;
        Some(distance(place, TABLE) | (distance(target, TABLE + 4) << 32))
    }

    fn for_each_symbol(&self, mut take: impl FnMut(u64)) {
        take(START);
    }

    fn function_at(&self, _: u64) -> Option<Range<u64>> {
        Some(self.range())
    }
}

/// A function that is patched just after the sweep, when its constants are asked for.
struct Changing<'a> {
    now: Cell<&'a Function>,
    later: &'a Function,
}

impl Text for Changing<'_> {
    fn code(&self, address: u64) -> Option<Code> {
        self.now.get().code(address)
    }
}

impl Image for Changing<'_> {
    fn range(&self) -> Range<u64> {
        self.later.range()
    }

    fn constants(&self) -> impl Iterator<Item = Range<u64>> {
        self.now.set(self.later);
        self.later.constants()
    }

    fn detour_tables(&self) -> impl Iterator<Item = Range<u64>> {
        self.later.detour_tables()
    }

    fn word(&self, address: u64) -> Option<u64> {
        self.later.word(address)
    }

    fn for_each_symbol(&self, take: impl FnMut(u64)) {
        self.later.for_each_symbol(take);
    }

    fn function_at(&self, address: u64) -> Option<Range<u64>> {
        self.later.function_at(address)
    }
}

fn changing<'a>(swept: &'a Function, later: &'a Function) -> Changing<'a> {
    Changing {
        now: Cell::new(swept),
        later,
    }
}

#[test]
fn the_access_before_the_sample_is_credited_and_not_the_one_after() {
    let function = Function::new(&[COUNT, LOAD, COUNT, RET]);
    assert_eq!(function.blamed(2, 0), None);
    assert_eq!(function.blamed(6, 0), Some((2, 8)));
    assert_eq!(function.blamed(8, 0), None);
}

#[test]
fn bytes_inside_an_instruction_are_never_taken_for_one() {
    // movabs, whose constant ends with the bytes of the load
    let function = Function::new(&[&[0x48, 0xb9, 0, 0, 0, 0], LOAD, COUNT, RET]);
    assert_eq!(function.blamed(10, 0), None);
}

#[test]
fn a_compare_is_credited_on_both_sides_of_its_branch() {
    // The branch is a `je` over the first `ret`.
    let function = Function::new(&[COUNT, COMPARE, &[0x74, 0x01], RET, RET]);
    assert_eq!(function.blamed(6, 0), Some((2, 8)));
    assert_eq!(function.blamed(8, 0), Some((2, 8)));
    assert_eq!(function.blamed(9, ZERO_FLAG), Some((2, 8)));
}

#[test]
fn a_join_is_credited_only_if_the_flags_leave_one_way() {
    let function = Function::new(&[COUNT, &[0x74, 0x04], LOAD, RET]);
    assert_eq!(function.blamed(8, 0), Some((4, 8)));
    assert_eq!(function.blamed(8, ZERO_FLAG), None);
}

#[test]
fn an_overwritten_base_is_lost_unless_a_copy_was_just_made() {
    // mov (%rdi),%rdi; before it, mov %rdi,%rax
    const CHASE: &[u8] = &[0x48, 0x8b, 0x3f];
    let plain = Function::new(&[COUNT, COUNT, CHASE, RET]);
    let credit = plain.credit(&plain, 7, 0, Interrupt::Maskable);
    assert!(matches!(credit, Credit::Lost(access, at) if (access.address, at) == (0, START + 4)));
    let copied = Function::new(&[COUNT, &[0x48, 0x89, 0xf8], CHASE, RET]);
    assert_eq!(copied.blamed(8, 0), Some((5, 0x40)));
}

#[test]
fn the_load_before_a_cmpxchg_loop_is_credited_unless_a_retry_fits_the_flags() {
    // mov 8(%rdi),%eax; 1: lea 1(%rax),%edx; lock cmpxchg %edx,8(%rdi); jne 1b
    let load_and_step: &[u8] = &[0x8b, 0x47, 0x08, 0x8d, 0x50, 0x01];
    let function = Function::new(&[
        COUNT,
        load_and_step,
        &[0xf0, 0x0f, 0xb1, 0x57, 0x08],
        &[0x75, 0xf6],
        RET,
    ]);
    // %rdx is 0 in these samples.
    let after_a_failure = flags_of_exchange(u64::MAX, OBJECT + 0x40, false) & ARITHMETIC_FLAGS;
    assert_eq!(function.blamed(5, after_a_failure), None);
    for flag in [1 << 0, 1 << 2, 1 << 4, 1 << 7] {
        assert_eq!(function.blamed(5, after_a_failure ^ flag), Some((2, 8)));
    }
}

#[test]
fn a_string_instruction_has_its_address_afterwards_if_its_count_is_known() {
    // mov %rax,%rcx; shl $6,%rdi; rep stosb. The others shift %rax and %rcx.
    let (set_count, shift, fill) = (
        &[0x48, 0x89, 0xc1][..],
        &[0x48, 0xc1, 0xe7, 6][..],
        &[0xf3, 0xaa][..],
    );
    let after = |between| {
        let function = Function::new(&[COUNT, set_count, between, fill, RET]);
        function.credit(&function, 11, 0, Interrupt::Maskable)
    };
    assert!(matches!(after(shift), Credit::Access(access, _) if access.address == OBJECT - 1));
    for other in [&[0x48, 0xc1, 0xe0, 6], &[0x48, 0xc1, 0xe1, 6]] {
        assert!(matches!(after(other), Credit::Lost(..)));
    }
}

#[test]
fn the_access_straight_after_a_string_instruction_is_not_blamed_for_it() {
    // rep stosb
    let function = Function::new(&[COUNT, &[0xf3, 0xaa], LOAD, LOAD, RET]);
    assert_eq!(function.blamed(8, 0), None);
    assert_eq!(function.blamed(12, 0), Some((8, 8)));
}

#[test]
fn the_target_of_a_static_key_is_a_join_whether_the_key_is_on_or_off() {
    let mut off = Function::new(&[NOP5, LOAD, COUNT, RET]);
    assert_eq!(off.blamed(9, 0), Some((5, 8)));
    off.1 = Some([0, 9]);
    let on = off.patched(0, &[0xe9, 4, 0, 0, 0]);
    for (now, indexed) in [(&off, &off), (&on, &off), (&off, &on), (&on, &on)] {
        assert_eq!(now.blamed_with(indexed, 9, 0), None);
    }
}

#[test]
fn a_constant_is_a_way_in_only_if_it_points_to_the_start_of_an_instruction() {
    let mut function = Function::new(&[COUNT, LOAD, LOAD, RET]);
    function.2 = START + 6;
    assert_eq!(function.blamed(6, 0), None);
    assert_eq!(function.blamed(10, 0), Some((6, 8)));
    function.2 = START + 7;
    assert_eq!(function.blamed(6, 0), Some((2, 8)));
    assert_eq!(function.blamed(10, 0), Some((6, 8)));
}

#[test]
fn a_probe_on_a_case_of_a_switch_is_not_taken_for_filler() {
    let mut function = Function::new(&[NOP5, RET, &[0x41, 0x8b, 0x07], COUNT, RET]);
    function.2 = START + 6;
    let probed = function.patched(6, &[0xcc]);
    assert_eq!(probed.blamed(9, 0), None);
    assert_eq!(
        function.blamed_with(&changing(&probed, &function), 9, 0),
        None
    );
}

#[test]
fn a_probe_that_comes_just_after_the_sweep_misleads_no_later_sample() {
    // rep movsb
    let copy = Function::new(&[COUNT, LOAD, &[0xf3, 0xa4], RET]);
    let probed = copy.patched(6, &[0xcc]);
    assert_eq!(copy.blamed_with(&changing(&copy, &probed), 6, 0), None);

    // The jump's distance reads as `mov (%rdi),%edx`, in the place of the second instruction.
    let counts = Function::new(&[NOP5, COUNT, COUNT, COUNT, RET]);
    let probed = counts.patched(5, &[0xe9, 0x00, 0x8b, 0x17, 0x00]);
    assert_eq!(probed.blamed_with(&changing(&counts, &probed), 9, 0), None);
}

#[test]
fn a_nop_that_becomes_a_call_is_not_credited() {
    let function = Function::new(&[NOP5, LOAD, RET]);
    let traced = function.patched(0, &[0xe8, 0, 0x10, 0, 0]);
    assert_eq!(traced.blamed_with(&function, 5, 0), None);
    assert_eq!(traced.blamed_with(&function, 9, 0), Some((5, 8)));
}

#[test]
fn a_static_call_that_gets_a_target_is_a_way_into_the_loop_after_it() {
    // xor %eax,%eax; the call; then a loop. %rax is not 0 in these samples.
    let with_call = |call| Function::new(&[&[0x31, 0xc0], call, COMPARE, &[0x75, 0xfa], RET]);
    let (empty, called) = (with_call(NOP5), with_call(&[0xe8, 0, 0x10, 0, 0]));
    assert_eq!(empty.blamed(7, 0), Some((7, 8)));
    assert_eq!(called.blamed_with(&empty, 7, 0), None);
    let returns_zero = with_call(&[0x2e, 0x2e, 0x2e, 0x31, 0xc0]);
    assert_eq!(called.blamed_with(&returns_zero, 7, 0), None);
}

#[test]
fn an_access_that_has_changed_since_it_was_indexed_is_not_credited() {
    let function = Function::new(&[COUNT, COMPARE, &[0x74, 0x01], RET, RET]);
    // Each byte of the compare, and the first of its branch
    for offset in 2..=6 {
        let changed = function.patched(offset, &[0xcc]);
        assert_eq!(changed.blamed_with(&function, 8, 0), None);
        assert_eq!(changed.blamed_with(&function, 9, ZERO_FLAG), None);
    }
}

#[test]
fn a_cmpxchg_through_its_own_register_has_its_address_if_it_succeeded() {
    // cmpxchg %rdx,(%rax)
    let function = Function::new(&[COUNT, &[0x48, 0x0f, 0xb1, 0x10], RET]);
    assert_eq!(function.blamed(6, ZERO_FLAG), Some((2, 0x40)));
    let failed = function.credit(&function, 6, 0, Interrupt::Maskable);
    assert!(matches!(failed, Credit::Lost(..)));
}

#[test]
fn a_trampoline_that_was_jumped_to_comes_back_to_the_loop_at_the_entry() {
    // The loop ends in a `jne` to its start, just after the hook.
    let function = Function::new(&[NOP5, COUNT, COMPARE, &[0x75, 0xf8], RET]);
    let traced = function.patched(0, &[0xe9, 0, 0, 0x10, 0]);
    assert_eq!(function.blamed_with(&traced, 5, 0), None);
    assert_eq!(function.blamed_with(&traced, 11, 0), Some((7, 8)));
}

#[test]
fn a_probe_on_the_target_of_a_static_key_is_not_taken_for_filler() {
    // Behind the breakpoint, `mov (%r15),%eax` would read as a load from %rdi.
    let mut function = Function::new(&[NOP5, RET, &[0x41, 0x8b, 0x07], COUNT, RET]);
    function.1 = Some([0, 6]);
    let probed = function.patched(6, &[0xcc]);
    assert_eq!(function.blamed_with(&probed, 9, 0), None);
}

#[test]
fn the_bytes_of_a_probe_are_not_decoded() {
    // The jump's distance reads as `mov (%rdi),%edx`, in the place of the second instruction.
    let function = Function::new(&[NOP5, COUNT, COUNT, COUNT, LOAD, RET]);
    let probed = function.patched(5, &[0xe9, 0x00, 0x8b, 0x17, 0x00]);
    assert_eq!(probed.blamed_with(&function, 9, 0), None);
    assert_eq!(probed.blamed_with(&function, 15, 0), Some((11, 8)));
}

#[test]
fn a_function_that_had_a_probe_when_it_was_indexed_gets_no_credit() {
    // Behind the breakpoint, the rest of the movabs would read as other instructions.
    let function = Function::new(&[COUNT, &[0x48, 0xb9, 0, 0, 0, 0], LOAD, COUNT, RET]);
    let probed = function.patched(2, &[0xcc]);
    for offset in 0..function.0.len() as u64 {
        assert_eq!(function.blamed_with(&probed, offset, 0), None);
    }
}

#[test]
fn a_timer_is_held_back_just_after_interrupts_come_on() {
    // sti
    let function = Function::new(&[COUNT, &[0xfb], LOAD, LOAD, RET]);
    let credit = |offset, interrupt| function.credit(&function, offset, 0, interrupt);
    assert_eq!(credit(7, Interrupt::Maskable), Credit::HeldBack);
    assert!(matches!(
        credit(7, Interrupt::Unmaskable),
        Credit::Access(..)
    ));
    assert!(matches!(
        credit(11, Interrupt::Maskable),
        Credit::Access(..)
    ));
}
