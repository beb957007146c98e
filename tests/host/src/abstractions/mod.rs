// SPDX-License-Identifier: GPL-2.0

//! The parts of `rust/` that need no kernel.

#[path = "../../../../rust/layout.rs"]
pub(crate) mod layout;
#[expect(
    dead_code,
    reason = "only the kernel has names that are padded already"
)]
#[path = "../../../../rust/record.rs"]
pub(crate) mod record;
#[path = "../../../../rust/slab"]
pub(crate) mod slab {
    pub(crate) mod protocol;
    pub(crate) use protocol::{CacheLabel, Raced};
}

/// What user space reads: the type, the name and the flags.
pub(crate) fn on_the_wire(record: record::Record) -> (u32, [u8; 32], u32) {
    (record.address_type as u32, record.name, record.flags.0)
}
