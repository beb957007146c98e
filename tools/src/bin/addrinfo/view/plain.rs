// SPDX-License-Identifier: GPL-2.0

//! One line for people: the address, its type and kind, and then the rest in words.

use super::labels::{candidates_label, field_label, site_label, symbol_label};
use crate::text::ForTerminal;
use addrinfo::{
    abi::{Flags, Kind, Type},
    Answer,
};
use std::io::{self, Write};

pub fn write(out: &mut dyn Write, address: u64, answer: &Answer) -> io::Result<()> {
    let ty = Type::name_of(answer.address_type);
    let kind = answer.kind.map_or("", Kind::name);
    let line = format!("{address:016x}  {ty:9} {kind:15} {}", remarks(answer));
    writeln!(out, "{}", ForTerminal(line.trim_end()))
}

fn remarks(answer: &Answer) -> String {
    let Answer { flags, aliases, .. } = answer;
    let flags = flags.iter().zip(flags.names()).map(|named| match named {
        (Flags::MERGED, _) if !aliases.is_empty() => format!("merged with {}", aliases.join(" ")),
        (Flags::RACED, _) => "changing hands".into(),
        (Flags::TRUNCATED, _) => "name cut short".into(),
        (_, name) => name.into(),
    });
    let parts = [
        position(answer),
        answer.field.as_ref().map(|_| field_label(answer)),
        candidates_label(answer),
        answer.owner.as_ref().map(|name| format!("area of {name}")),
        answer.cpu.map(|cpu| format!("cpu {cpu}")),
        answer.node.map(|node| format!("node {node}")),
        site_label(answer),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().chain(flags).collect();
    parts.join(", ")
}

/// As in `dentry+8 of 192` or `ext4_fill_super+16 [ext4]`.
fn position(answer: &Answer) -> Option<String> {
    let descriptor = answer.pfn.map(|pfn| format!("page[{pfn:#x}]"));
    let things = [
        &symbol_label(answer),
        &answer.structure,
        &descriptor,
        &answer.name,
    ];
    let mut position = match (things.into_iter().flatten().next(), answer.offset) {
        (Some(thing), Some(offset)) => format!("{thing}+{offset}"),
        (Some(thing), None) => thing.clone(),
        (None, Some(offset)) => format!("offset {offset}"),
        (None, None) => return None,
    };
    if let Some(size) = answer.size {
        position += &format!(" of {size}");
    }
    if let (Some(_), Some(module)) = (&answer.symbol, answer.container()) {
        position += &format!(" [{module}]");
    }
    Some(position)
}
