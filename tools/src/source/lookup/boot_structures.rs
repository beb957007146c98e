// SPDX-License-Identifier: GPL-2.0

//! The large structures that are allocated at boot, and so have neither a symbol nor a cache.

use crate::{abi::records::TAG, memory::Memory, symbols::table::SymbolTable};
use anyhow::Result;
use std::ops::Range;

const POINTER_SIZE: u64 = 8;

/// The variable that has the size of a hash table, whose buckets are one pointer each.
enum Buckets {
    Mask(&'static str),
    /// How many bits of a 32-bit hash are not used.
    Shift(&'static str),
}

const HASH_TABLES: &[(&str, Buckets)] = &[
    ("dentry_hashtable", Buckets::Shift("d_hash_shift")),
    ("inode_hashtable", Buckets::Mask("i_hash_mask")),
    ("mount_hashtable", Buckets::Mask("m_hash_mask")),
    ("mountpoint_hashtable", Buckets::Mask("mp_hash_mask")),
];

pub struct Structure {
    pub name: String,
    pub range: Range<u64>,
}

/// Leaves out those whose variables this kernel does not have.
pub fn find(kallsyms: &SymbolTable, kcore: &Memory) -> Result<Vec<Structure>> {
    let mut found = Vec::new();
    let mut add = |name, pointer, size: u64| {
        let start = kcore.read_u64(pointer)?;
        if start != 0 {
            let start = start | TAG;
            let range = start..start.saturating_add(size);
            found.push(Structure { name, range });
        }
        anyhow::Ok(())
    };

    for (name, buckets) in HASH_TABLES {
        let (Buckets::Mask(variable) | Buckets::Shift(variable)) = buckets;
        let Some((pointer, variable)) =
            kallsyms.address_of(name).zip(kallsyms.address_of(variable))
        else {
            continue;
        };
        let value = kcore.read_u32(variable)?;
        let mask = match buckets {
            Buckets::Mask(_) => value,
            Buckets::Shift(_) => u32::MAX.checked_shr(value).unwrap_or(0),
        };
        let size = (u64::from(mask) + 1) * POINTER_SIZE;
        add(name.to_string(), pointer, size)?;
    }

    // Without NUMA the one node is `contig_page_data`, which is a symbol.
    if let (Some(array), Some(nodes), Some(size)) = (
        kallsyms.address_of("node_data"),
        kallsyms.address_of("nr_node_ids"),
        kcore.constant("SIZE(pglist_data)"),
    ) {
        for node in 0..u64::from(kcore.read_u32(nodes)?) {
            let pointer = array + node * POINTER_SIZE;
            add(format!("pglist_data[{node}]"), pointer, size)?;
        }
    }
    Ok(found)
}
