// SPDX-License-Identifier: GPL-2.0

//! Samples the running kernel through `perf_event_open()`.

mod collector;
mod counters;
mod event;
mod pmu;
mod source;
mod target;

pub use collector::Collector;
pub use counters::{probe, Counters};
pub use source::{candidates, named};
pub use target::Target;
