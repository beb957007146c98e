// SPDX-License-Identifier: GPL-2.0

//! The parts of `rust/` that need no kernel.

/// There is no kernel header here to compare with.
macro_rules! same_as_uapi {
    ($($anything:tt)*) => {};
}

#[expect(dead_code, reason = "only the kernel has padded names, and decodes")]
#[path = "../../../../rust/abi"]
pub(crate) mod abi {
    #[macro_use]
    mod lists;

    pub(crate) mod detail;
    pub(crate) mod kinds;
    pub(crate) mod record;
    pub(crate) mod waits;
}
#[path = "../../../../rust/arch/arm64/addresses.rs"]
pub(crate) mod arm64_addresses;
#[path = "../../../../rust/mm"]
pub(crate) mod mm {
    #[expect(dead_code, reason = "only the kernel has an image")]
    pub(crate) mod layout;
    pub(crate) mod page_walk;
    pub(crate) mod slab {
        pub(crate) mod protocol;
    }
    pub(crate) mod snapshot;
}
#[path = "../../../../rust/backend/patched/units.rs"]
pub(crate) mod units;

mod arm64_table_tests;

/// What user space reads: the type, the name and the flags.
pub(crate) fn on_the_wire(record: abi::record::Record) -> (u32, [u8; 32], u32) {
    (record.address_type as u32, record.name, record.flags.0)
}

/// The kind, and then the fields that are valid, by the bits in the manual.
pub(crate) fn in_words(detail: abi::detail::Detail) -> String {
    let fields = [
        ("offset", detail.offset),
        ("size", detail.size),
        ("cpu", detail.cpu.into()),
        ("node", detail.node.into()),
        ("site", detail.site_or_frame),
        ("pfn", detail.site_or_frame),
    ];
    let valid = (0..)
        .zip(fields)
        .filter(|(bit, _)| detail.valid & (1 << bit) != 0);
    valid.fold(format!("{:?}", detail.kind), |words, (_, (name, value))| {
        format!("{words} {name}={value}")
    })
}
