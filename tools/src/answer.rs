// SPDX-License-Identifier: GPL-2.0

//! All that is known about an address. The JSON output is this, key for key.

use crate::{record::Records, text};
use serde::{Serialize, Serializer};

#[derive(Default, Serialize)]
pub struct Answer {
    #[serde(serialize_with = "as_hex")]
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

/// A JSON number cannot hold all 64 bits.
fn as_hex<S: Serializer>(address: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{address:#x}"))
}
