// SPDX-License-Identifier: GPL-2.0

//! All that is known about an address.

use crate::{
    abi::{records::Records, Flags, Kind, Lock, Type},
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
    /// Which it is, from 1 in the order of their addresses, if several symbols have that name.
    pub namesake: Option<u32>,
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
    /// The outermost struct that is known to hold the byte, such as `struct dentry`.
    pub struct_name: Option<String>,
    /// The distance from the start of that struct, unless it is `offset` or is not known.
    pub struct_offset: Option<u64>,
    /// Where the struct came from.
    pub origin: Option<Origin>,
    /// The struct and its member, such as `struct dentry.d_hash`.
    pub field: Option<String>,
    /// The sort of lock that was waited for.
    pub lock: Option<Lock>,
    /// Whether the field rests on the user's word.
    pub asserted: bool,
    /// Whether the bytes are characters or a packet, and no struct.
    pub buffer: bool,
    /// Whether the symbol is used as one value or as an array of values, and not as a struct.
    pub scalar: bool,
    /// The number or the pointer that the code took the bytes for, if they have no other name.
    pub element: Option<String>,
    /// Whether only the instruction shows that the memory is a stack.
    pub stack: bool,
    /// Whether the access was part of filling or copying a block of memory.
    pub bulk: bool,
    /// Whether there is no field because the evidence disagrees.
    pub conflict: bool,
    /// All the structs that an object with no field may be, or none if they are not all known.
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

/// Says where the struct of an answer came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Origin {
    /// The name of the cache.
    Cache,
    /// The type of the variable.
    Symbol,
    /// The kind of memory, as with page descriptors.
    Kind,
    /// The user's word.
    Assertion,
    /// The function that made the access, or for a variable any that takes its address.
    Instruction,
    /// A caller of that function.
    Caller,
    /// Other samples of the same object.
    Object,
}

impl Origin {
    /// Returns the word for it in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cache => "cache",
            Self::Symbol => "symbol",
            Self::Kind => "kind",
            Self::Assertion => "assertion",
            Self::Instruction => "instruction",
            Self::Caller => "caller",
            Self::Object => "object",
        }
    }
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
