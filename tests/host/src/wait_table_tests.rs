// SPDX-License-Identifier: GPL-2.0

//! The table in which the module adds up waits loses detail when it is full, and never a wait.

use crate::{
    abstractions::abi::{
        detail::Detail,
        kinds::{Kind, Type},
        waits::{Waiter, Waits},
    },
    wait_table::{Table, ROWS},
};

const OBJECTS: usize = 0xffff_8880_0100_0000;

fn waiter(object: usize, caller: u64) -> Waiter {
    let (mut waiter, start) = (Waiter::BLANK, OBJECTS + 64 * object);
    waiter.record.set_type(Type::Slab);
    waiter.detail = Detail::new(Kind::Object).within(&(start..start + 64), start + 8);
    waiter.detail = waiter.detail.on_node(Some(object as u16));
    (waiter.address, waiter.frames[0]) = (start as u64 + 8, caller);
    waiter
}

/// The nth wait takes n nanoseconds.
fn rows_for(waiters: impl Iterator<Item = Waiter>) -> Vec<Waits> {
    let (mut table, mut rows) = (Table::new(vec![Waits::NONE; ROWS]), Vec::new());
    (1..)
        .zip(waiters)
        .for_each(|(time, one)| table.add(&one, time));
    table.drain(|row| rows.push(*row));
    table.drain(|_| panic!("a row was taken twice"));
    rows
}

#[test]
fn waits_for_one_lock_from_one_place_are_one_row() {
    let rows = rows_for([waiter(0, 1), waiter(0, 2), waiter(0, 1)].into_iter());
    let sums = |row: &Waits| (row.waiter.frames[0], row.count, row.total_ns, row.max_ns);
    let mut rows: Vec<_> = rows.iter().map(sums).collect();
    rows.sort_unstable();
    assert_eq!(rows, [(1, 2, 4, 3), (2, 1, 2, 2)]);
}

#[test]
fn too_many_objects_keep_their_field_and_their_caller() {
    let rows = rows_for((0..10_000).map(|object| waiter(object, 1)));
    let named = rows
        .iter()
        .filter(|row| row.waiter.detail.offset() == Some(8));
    assert_eq!(named.map(|row| row.count).sum::<u64>(), 10_000);
    assert_eq!(rows.iter().filter(|row| row.waiter.address == 0).count(), 1);
}

#[test]
fn too_many_callers_lose_no_time_and_leave_a_row_for_the_lost() {
    let rows = rows_for((1..=10_000).map(|caller| waiter(0, caller)));
    assert_eq!(rows.iter().map(|row| row.count).sum::<u64>(), 10_000);
    assert_eq!(rows.iter().map(|row| row.total_ns).sum::<u64>(), 50_005_000);
    assert!(rows.len() < ROWS);
}
