// SPDX-License-Identifier: GPL-2.0

//! Tells a timer that had to wait from one that took the usual time to arrive.
//!
//! That time is about a microsecond on hardware, and many more under a hypervisor. So each CPU
//! keeps an estimate of its own.

/// A timer is late if it takes this many times as long as usual, and [`SLACK_NS`] on top.
const FACTOR: u32 = 4;
/// Longer than any one access takes, but for those that a hypervisor emulates.
const SLACK_NS: u32 = 5000;

/// Whether a timer with this delay is late, in nanoseconds. `estimate` is 0 before the first.
///
/// It moves towards the lowest fifth of the delays, so it stays true even while most are late.
#[inline(always)]
pub(crate) fn is_late(delay: u32, estimate: &mut u32) -> bool {
    let usual = match *estimate {
        // The first may well be late itself.
        0 => delay.min(SLACK_NS),
        known => known,
    };
    *estimate = if delay < usual {
        usual.saturating_sub(usual / 8)
    } else {
        usual.saturating_add(usual / 32).saturating_add(1)
    };
    delay > usual.saturating_mul(FACTOR).saturating_add(SLACK_NS)
}
