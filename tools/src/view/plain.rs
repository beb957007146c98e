// SPDX-License-Identifier: GPL-2.0

//! One line for people: the address, its type and kind, and then the rest in words.

use crate::{answer::Answer, model::tree::field_label, text::ForTerminal};
use std::io::{self, Write};

pub fn write(out: &mut impl Write, answer: &Answer) -> io::Result<()> {
    let line = format!(
        "{:016x}  {:9} {:15} {}",
        answer.addr,
        answer.address_type,
        answer.kind.unwrap_or_default(),
        remarks(answer).join(", ")
    );
    writeln!(out, "{}", ForTerminal(line.trim_end()))
}

fn remarks(answer: &Answer) -> Vec<String> {
    let flags = answer.flags.iter().map(|&flag| match flag {
        "merged" if !answer.aliases.is_empty() => {
            format!("merged with {}", answer.aliases.join(" "))
        }
        "raced" => "changing hands".to_owned(),
        "truncated" => "name cut short".to_owned(),
        _ => flag.to_owned(),
    });
    [
        position(answer),
        answer.field.as_ref().map(|_| field_label(answer)),
        Some(&answer.candidates)
            .filter(|all| !all.is_empty())
            .map(|all| format!("perhaps {}", all.join(" or "))),
        answer
            .owner
            .as_ref()
            .map(|owner| format!("area of {owner}")),
        answer.cpu.map(|cpu| format!("cpu {cpu}")),
        answer.node.map(|node| format!("node {node}")),
        answer
            .site
            .as_ref()
            .map(|site| format!("allocated at {site}")),
    ]
    .into_iter()
    .flatten()
    .chain(flags)
    .collect()
}

/// As in `dentry+8 of 192` or `ext4_fill_super+16 [ext4]`.
fn position(answer: &Answer) -> Option<String> {
    let descriptor = answer.pfn.map(|pfn| format!("page[{pfn:#x}]"));
    let things = [&answer.symbol, &answer.structure, &descriptor, &answer.name];
    let mut position = match (things.into_iter().flatten().next(), answer.offset) {
        (Some(thing), Some(offset)) => format!("{thing}+{offset}"),
        (Some(thing), None) => thing.clone(),
        (None, Some(offset)) => format!("offset {offset}"),
        (None, None) => return None,
    };
    if let Some(size) = answer.size {
        position += &format!(" of {size}");
    }
    if let (Some(_), Some(module)) = (
        &answer.symbol,
        answer.module.as_ref().or(answer.name.as_ref()),
    ) {
        position += &format!(" [{module}]");
    }
    Some(position)
}
