// SPDX-License-Identifier: GPL-2.0

//! Which instruction the module decoded for a sample, as the flags tell.

use crate::abi::{records::Records, Flags};

/// Says which instruction a decoded sample names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    /// The one that was about to run. Stored recordings have this.
    Next,
    /// The one that had just finished.
    Finished,
}

impl Rule {
    /// `None` if the sample does not tell: it was not decoded, or had no access.
    #[inline]
    pub(crate) fn of(records: &Records) -> Option<Self> {
        let flags = records.flags();
        match flags.intersects(Flags::CREDITED | Flags::IDLE | Flags::HELD_BACK) {
            true => Some(Self::Finished),
            false => flags.contains(Flags::DECODED).then_some(Self::Next),
        }
    }
}
