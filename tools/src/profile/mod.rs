// SPDX-License-Identifier: GPL-2.0

//! What the samples add up to. Nothing here reads a file or prints.

mod background;
mod counts;
pub mod diff;
pub mod layout;
mod namer;
mod rows;
mod rule;
pub mod sharing;
mod tally;

pub use background::Background;
pub use counts::{Counts, Objects, Partial};
pub use rows::{Profile, Row, Stack, Subject, Totals};
pub use rule::Rule;
pub use tally::{Accesses, Detail, Tally};
