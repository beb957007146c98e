// SPDX-License-Identifier: GPL-2.0

//! The parts of `rust/` that need no kernel.

#[path = "../../../../rust/arch"]
pub(crate) mod arch {
    pub(crate) mod arm64_addresses;
}
#[expect(
    dead_code,
    reason = "only a sample can be of no address, or of a guest"
)]
#[path = "../../../../rust/detail.rs"]
pub(crate) mod detail;
#[path = "../../../../rust/layout.rs"]
pub(crate) mod layout;
#[path = "../../../../rust/page_walk.rs"]
mod page_walk;
#[expect(
    dead_code,
    reason = "only the kernel has names that are padded already, and decodes"
)]
#[path = "../../../../rust/record.rs"]
pub(crate) mod record;
#[path = "../../../../rust/slab"]
pub(crate) mod slab {
    pub(crate) mod protocol;
}
#[path = "../../../../rust/percpu"]
pub(crate) mod percpu {
    pub(crate) mod units;
}
#[path = "../../../../rust/snapshot.rs"]
pub(crate) mod snapshot;

mod arm64_table_tests;

/// What user space reads: the type, the name and the flags.
pub(crate) fn on_the_wire(record: record::Record) -> (u32, [u8; 32], u32) {
    (record.address_type as u32, record.name, record.flags.0)
}

/// The kind, and then the fields that are valid, by the bits in the manual.
pub(crate) fn in_words(detail: detail::Detail) -> String {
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
