// SPDX-License-Identifier: GPL-2.0

//! Tells a timer that had to wait from one that took the usual time to arrive.
//!
//! That time is about a microsecond on hardware, and many more under a hypervisor. So each CPU
//! keeps an estimate of its own.

/// A timer is late if it takes this many times as long as usual, and [`SLACK_NS`] on top.
const FACTOR: i64 = 4;
/// Longer than any one access takes, but for those that a hypervisor emulates.
const SLACK_NS: u32 = 5000;

/// Whether a timer with this delay is late, in nanoseconds. `estimate` is 0 before the first.
///
/// It moves towards the lowest fifth of the delays, so it stays true even while most are late.
#[inline(always)]
pub(crate) fn is_late(delay: i64, estimate: &mut u32) -> bool {
    // The first may well be late itself, so it cannot serve as the estimate.
    let usual = i64::from(if *estimate == 0 { SLACK_NS } else { *estimate });
    let next = if delay < usual {
        usual.wrapping_sub(usual >> 3)
    } else {
        usual.wrapping_add(usual >> 5).wrapping_add(1)
    };
    *estimate = next as u32;
    delay > usual.wrapping_mul(FACTOR).wrapping_add(SLACK_NS.into())
}
