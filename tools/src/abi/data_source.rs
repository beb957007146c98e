// SPDX-License-Identifier: GPL-2.0

//! What a PMU says of one access: `union perf_mem_data_src`.

const LOAD: u64 = 0x02;
const STORE: u64 = 0x04;
const LEVEL_HIT: u64 = 0x02 << 5;
const SNOOP_NONE_HIT_OR_MISS: u64 = 0x0e << 19;
const SNOOP_HITM: u64 = 0x10 << 19;
const LOCKED: u64 = 0x02 << 24;
const SNOOPX_FORWARD_OR_PEER: u64 = 0x03 << 38;
const TRANSFER: u64 = SNOOP_HITM | SNOOPX_FORWARD_OR_PEER;

#[derive(Clone, Copy, Default)]
pub struct DataSource(pub u64);

impl DataSource {
    #[inline]
    fn has(self, bits: u64) -> bool {
        self.0 & bits != 0
    }

    /// A locked operation does both, though the drivers give it one direction.
    #[inline]
    pub fn reads(self) -> bool {
        self.has(LOAD | LOCKED)
    }

    #[inline]
    pub fn writes(self) -> bool {
        self.has(STORE | LOCKED)
    }

    #[inline]
    pub fn has_snoop_result(self) -> bool {
        self.has(SNOOP_NONE_HIT_OR_MISS | TRANSFER)
    }

    /// Whether the line came from another core's cache, if the PMU could have said so.
    ///
    /// IBS gives a snoop result only for a transfer, so any load whose source it found counts.
    #[inline]
    pub fn is_transfer(self) -> Option<bool> {
        let could_say = self.has_snoop_result() || self.has(LOAD) && self.has(LEVEL_HIT);
        could_say.then_some(self.has(TRANSFER))
    }
}
