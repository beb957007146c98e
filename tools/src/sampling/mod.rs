// SPDX-License-Identifier: GPL-2.0

//! Samples the running kernel through `perf_event_open()`, and on a stock kernel through the module.

mod collector;
mod counters;
mod event;
mod mode;
mod module_counters;
mod pmu;
mod refusal;
mod source;
mod target;

pub use collector::Collector;
pub use counters::{Counters, Reading};
pub use mode::Mode;
pub use source::{candidates, named};
pub use target::Target;
