// SPDX-License-Identifier: GPL-2.0

//! Samples the running kernel through `perf_event_open()`, and on a stock kernel through the module.

mod collector;
mod counters;
mod event;
mod file_limit;
mod idle_time;
mod mode;
mod module_counters;
mod pmu;
mod refusal;
mod ring;
mod source;
mod target;

pub use collector::Collector;
pub use counters::{Counters, Reading};
pub use idle_time::IdleTime;
pub use mode::Mode;
pub use source::{candidates, named, Source};
pub use target::Target;
