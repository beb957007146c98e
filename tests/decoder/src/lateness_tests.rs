// SPDX-License-Identifier: GPL-2.0

//! A timer is late only by the measure of its own machine.

use crate::credit::lateness::is_late;
use fastrand::Rng;

/// How many of the prompt timers and of the held ones are judged late, once the estimate has settled.
fn judged_late(usual_ns: i64, first_ns: i64, held_percent: u32) -> ([u32; 2], u32) {
    let (mut rng, mut estimate) = (Rng::with_seed(1), 0);
    is_late(first_ns, &mut estimate);
    let (mut late, mut held) = ([0; 2], 0);
    for round in 0..10_200 {
        let is_held = rng.u32(..100) < held_percent;
        let wait = if is_held { 10 * usual_ns + 20_000 } else { 0 };
        let verdict = is_late(rng.i64(usual_ns..2 * usual_ns) + wait, &mut estimate);
        if round >= 200 {
            late[usize::from(is_held)] += u32::from(verdict);
            held += u32::from(is_held);
        }
    }
    (late, held)
}

#[test]
fn a_first_timer_that_was_held_is_late_and_so_is_the_next() {
    let mut estimate = 0;
    assert!(is_late(1_000_000, &mut estimate));
    assert!(is_late(100_000, &mut estimate));
}

#[test]
fn only_held_timers_are_late_on_a_quick_machine_or_a_slow_one() {
    for usual_ns in [500, 3000, 60_000] {
        for first_ns in [usual_ns, 10_000_000] {
            for held_percent in [0, 10, 50] {
                let (late, held) = judged_late(usual_ns, first_ns, held_percent);
                assert_eq!(late[0], 0, "{usual_ns} {first_ns} {held_percent}");
                assert!(
                    late[1] >= held - held / 50,
                    "{usual_ns} {first_ns} {held_percent}"
                );
            }
        }
    }
}
