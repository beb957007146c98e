// SPDX-License-Identifier: GPL-2.0

//! How many samples in a second the kernel allows.

use super::{event::Event, Backend};
use std::{fs, mem};

const LIMIT: &str = "/proc/sys/kernel/perf_event_max_sample_rate";
/// `PERF_ADDRINFO_FREQ_MAX`, which is also the fastest that the kernel runs a clock.
const MOST_OF_CLOCKS: u64 = 100_000;

/// The kernel lowers it by itself when samples take too long.
pub fn limit() -> Option<u64> {
    fs::read_to_string(LIMIT).ok()?.trim().parse().ok()
}

pub fn allowed(rate: u64) -> u64 {
    rate.min(limit().unwrap_or(rate))
}

/// The fastest that `events` can be sampled, whatever the kernel's limit is. Coarse timers get a
/// warning.
pub fn most_of(events: &[Event], backend: Backend) -> u64 {
    let has_clock = events.iter().any(Event::is_clock);
    if let Some(tick) = of_coarse_timers().filter(|_| has_clock) {
        log::warn!(
            "timers fire only with the tick, at {tick} Hz, and many will count as 'interrupts off': \
             build the kernel with CONFIG_HIGH_RES_TIMERS, and boot it without highres=off"
        );
        tick
    } else if has_clock || backend == Backend::Stock {
        MOST_OF_CLOCKS
    } else {
        u64::MAX
    }
}

/// The rate of the kernel's tick, if timers can fire at no other time.
fn of_coarse_timers() -> Option<u64> {
    // SAFETY: Zero is a valid `timespec`, and the call only writes to it.
    let resolution = unsafe {
        let mut resolution = mem::zeroed();
        libc::clock_getres(libc::CLOCK_MONOTONIC, &raw mut resolution);
        resolution
    };
    (resolution.tv_nsec > 1).then(|| 1_000_000_000 / resolution.tv_nsec as u64)
}
