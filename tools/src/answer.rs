// SPDX-License-Identifier: GPL-2.0

//! All that is known about an address. The JSON output has these keys.

use crate::{record::Records, text};
use serde::Serialize;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Answer {
    /// 0 in a row of a profile, which stands for many addresses.
    #[serde(skip)]
    pub addr: u64,
    #[serde(rename = "type")]
    pub address_type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<&'static str>,
    /// Of the cache or the module.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<u32>,
    /// The page frame that a descriptor describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pfn: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    /// The module that a per-CPU symbol belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<String>,
    /// One of the large structures that are allocated at boot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structure: Option<String>,
    /// The function that asked for a vmalloc area.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// From the start of the symbol, the structure, the area or the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The field rests on the user's word.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub asserted: bool,
    /// Types that an object with no field may have.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    /// The other caches that have been merged into this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
}

impl Answer {
    /// What the records say by themselves.
    pub fn new(addr: u64, records: &Records) -> Self {
        Self {
            addr,
            address_type: records.address_type().unwrap_or("unknown"),
            kind: records.kind(),
            name: records.name().map(text::from_bytes),
            cpu: records.cpu(),
            pfn: records.pfn(),
            offset: records.offset(),
            size: records.size(),
            flags: records.flags(),
            node: records.node(),
            ..Self::default()
        }
    }

    /// The CPU had nothing to do, so the samples are in no share.
    pub fn is_idle(&self) -> bool {
        self.flags.contains(&"idle")
    }

    /// For whatever reason. The flags may give one.
    pub fn has_no_address(&self) -> bool {
        self.address_type == "invalid" && matches!(self.kind, None | Some("none"))
    }

    /// Whether `full` is the name of the cache or the module, which the record may have cut.
    pub fn is_named(&self, full: &str) -> bool {
        match &self.name {
            Some(name) if self.flags.contains(&"truncated") => full.starts_with(name),
            name => name.as_deref() == Some(full),
        }
    }

    /// Makes the offset count from the start of another thing.
    pub fn relative_to(&mut self, start: u64, size: Option<u64>) {
        self.offset = Some(self.addr.wrapping_sub(start));
        self.size = size;
    }
}
