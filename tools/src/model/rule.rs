// SPDX-License-Identifier: GPL-2.0

//! Which instruction the module decoded for a sample, as the flags tell.

use crate::record::{self, Records};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// The one that was about to run. Stored recordings have this.
    Next,
    Finished,
}

impl Rule {
    /// `None` if the sample does not tell: it was not decoded, or had no access.
    #[inline]
    pub fn of(records: &Records) -> Option<Self> {
        match records.has_flag(record::CREDITED | record::IDLE | record::HELD_BACK) {
            true => Some(Self::Finished),
            false => records.has_flag(record::DECODED).then_some(Self::Next),
        }
    }
}
