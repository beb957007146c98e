// SPDX-License-Identifier: GPL-2.0

//! How long the CPUs have been idle, which a counter cannot tell since it stops when they halt.

use super::target::{Target, Tasks};
use crate::cpus::Cpus;
use std::fs;

const STAT: &str = "/proc/stat";

/// Measures how long the sampled CPUs are idle.
pub struct IdleTime {
    cpus: Cpus,
    start: Ticks,
}

#[derive(Default)]
struct Ticks {
    idle: u64,
    all: u64,
}

impl IdleTime {
    /// Starts measuring, unless only some tasks are sampled.
    pub fn from_now(target: &Target) -> Option<Self> {
        matches!(target.tasks, Tasks::All).then_some(())?;
        Some(Self {
            cpus: target.cpus.clone(),
            start: Ticks::of(&target.cpus, &fs::read_to_string(STAT).ok()?),
        })
    }

    /// Forgets the time so far.
    pub fn restart(&mut self) {
        if let Ok(stat) = fs::read_to_string(STAT) {
            self.start = Ticks::of(&self.cpus, &stat);
        }
    }

    /// Returns the share of the time, from 0 to 1, that was idle.
    pub fn share(&self) -> Option<f64> {
        self.share_in(&fs::read_to_string(STAT).ok()?)
    }

    fn share_in(&self, stat: &str) -> Option<f64> {
        let now = Ticks::of(&self.cpus, stat);
        let all = now
            .all
            .checked_sub(self.start.all)
            .filter(|&all| all != 0)?;
        Some(now.idle.checked_sub(self.start.idle)? as f64 / all as f64)
    }
}

impl Ticks {
    fn of(cpus: &Cpus, stat: &str) -> Self {
        let mut sum = Self::default();
        for line in stat.lines().filter_map(|line| line.strip_prefix("cpu")) {
            let (cpu, times) = line.split_once(' ').unwrap_or_default();
            if cpu.parse().is_ok_and(|cpu| cpus.contains(cpu)) {
                // The times of guests come after these eight, and are part of the first two.
                let times = times.split(' ').take(8).flat_map(str::parse::<u64>);
                sum.idle += times.clone().skip(3).take(2).sum::<u64>();
                sum.all += times.sum::<u64>();
            }
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The columns are those of proc_stat(5).
    #[test]
    fn idle_and_waiting_time_count_on_the_chosen_cpus_only() {
        let before =
            "cpu  9 9 9 9 9 9 9 9 9 9\ncpu0 0 0 0 0 0 0 0 0 0 0\ncpu1 5 0 5 100 0 0 0 0 0 0\n";
        let after = "cpu  99 9 9 9 9 9 9 9 9 9\ncpu0 100 0 0 0 0 0 0 0 0 0\ncpu1 20 0 10 170 5 3 2 0 15 0\n";
        let cpus = "1".parse().unwrap();
        let start = Ticks::of(&cpus, before);
        assert_eq!(IdleTime { cpus, start }.share_in(after), Some(0.75));
    }
}
