// SPDX-License-Identifier: GPL-2.0

//! All that is known about an address.

use crate::{
    abi::{records::Records, Flags, Kind, Type},
    bytes::text_of,
};

/// Says what an address is. In a profile, one answer stands for all the addresses that it fits.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Answer {
    /// The type, unless only a newer kernel has it.
    pub address_type: Option<Type>,
    /// The kind, unless only a newer kernel has it or the sample lacks the detail record.
    pub kind: Option<Kind>,
    /// The name of the cache or the module.
    pub name: Option<String>,
    /// The CPU that owns per-CPU memory.
    pub cpu: Option<u32>,
    /// The page frame that a descriptor describes.
    pub pfn: Option<u64>,
    /// The variable or the function.
    pub symbol: Option<String>,
    /// The module that a per-CPU symbol belongs to.
    pub module: Option<String>,
    /// One of the large structures that are allocated at boot.
    pub structure: Option<String>,
    /// The function that asked for a vmalloc area.
    pub owner: Option<String>,
    /// The distance from the start of the symbol, the structure, the area or the object.
    pub offset: Option<u64>,
    /// The size of the thing that the offset is in.
    pub size: Option<u64>,
    /// The struct and its member, such as `struct dentry.d_hash`.
    pub field: Option<String>,
    /// Whether the field rests on the user's word.
    pub asserted: bool,
    /// The structs that an object with no field may be.
    pub candidates: Vec<String>,
    /// What qualifies the answer.
    pub flags: Flags,
    /// The NUMA node of the memory.
    pub node: Option<u16>,
    /// The line of code that allocated the object.
    pub site: Option<String>,
    /// The other caches that have been merged into this one.
    pub aliases: Vec<String>,
}

/// Sorts answers broadly: by their type, or by the reason why there is no address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Category {
    /// The CPU had nothing to do.
    Idle,
    /// The access overwrote its own address.
    Lost,
    /// The sample had to wait until interrupts were on again.
    HeldBack,
    /// There is no address, and no reason is known.
    NoAddress,
    /// Per-CPU memory, which may be of two types but to people is one of its own.
    Percpu,
    /// Any other address, with its type if that is known.
    Typed(Option<Type>),
}

impl Answer {
    /// Takes what the records say by themselves.
    pub(crate) fn new(records: &Records) -> Self {
        Self {
            address_type: records.address_type(),
            kind: records.kind(),
            name: records.name().map(text_of),
            cpu: records.cpu(),
            pfn: records.pfn(),
            offset: records.offset(),
            size: records.size(),
            flags: records.flags(),
            node: records.node(),
            ..Self::default()
        }
    }

    /// Returns the broad group that the answer belongs to.
    pub fn category(&self) -> Category {
        match self.kind {
            _ if self.flags.contains(Flags::IDLE) => Category::Idle,
            _ if self.flags.contains(Flags::LOST) => Category::Lost,
            _ if self.flags.contains(Flags::HELD_BACK) => Category::HeldBack,
            _ if self.has_no_address() => Category::NoAddress,
            Some(Kind::Percpu) => Category::Percpu,
            _ => Category::Typed(self.address_type),
        }
    }

    /// Says whether the sample had no address, for whatever reason.
    pub fn has_no_address(&self) -> bool {
        self.address_type == Some(Type::Invalid) && matches!(self.kind, None | Some(Kind::None))
    }

    /// Returns the name of the cache or the module that the address is in.
    pub fn container(&self) -> Option<&str> {
        self.module.as_deref().or(self.name.as_deref())
    }

    /// Says whether `full` is the name of the cache or the module, which the record may have cut.
    pub(crate) fn is_named(&self, full: &str) -> bool {
        match &self.name {
            Some(name) if self.flags.contains(Flags::TRUNCATED) => full.starts_with(name),
            name => name.as_deref() == Some(full),
        }
    }
}
