// SPDX-License-Identifier: GPL-2.0

//! A profile in pprof's format: stacks of functions, with the data as labels.
//!
//! The numbers of the fields are those of `profile.proto`.

use super::summary::headline;
use crate::{model::Profile, text::ForTerminal};
use flate2::{write::GzEncoder, Compression};
use quick_protobuf::{Result, Writer};
use rustc_hash::FxHashMap;
use std::io::{self, Write};

const SAMPLE_TYPE: u32 = 1;
const SAMPLE: u32 = 2;
const MAPPING: u32 = 3;
const LOCATION: u32 = 4;
const FUNCTION: u32 = 5;
const STRING_TABLE: u32 = 6;
const PERIOD_TYPE: u32 = 11;
const PERIOD: u32 = 12;
const COMMENT: u32 = 13;
const DEFAULT_SAMPLE_TYPE: u32 = 14;
const KERNEL: u64 = 1;

#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn of(numbers: &[(u32, u64)]) -> Result<Self> {
        let mut message = Self::default();
        numbers
            .iter()
            .try_for_each(|&(field, value)| message.number(field, value))?;
        Ok(message)
    }

    fn number(&mut self, field: u32, value: u64) -> Result<()> {
        Writer::new(&mut self.0).write_with_tag(field << 3, |writer| writer.write_uint64(value))
    }

    fn bytes(&mut self, field: u32, value: &[u8]) -> Result<()> {
        Writer::new(&mut self.0)
            .write_with_tag((field << 3) | 2, |writer| writer.write_bytes(value))
    }
}

/// Numbers each text the first time that it is seen.
#[derive(Default)]
struct Table(FxHashMap<String, u64>);

impl Table {
    fn index(&mut self, text: &str) -> u64 {
        let next = self.0.len() as u64;
        *self.0.entry(text.into()).or_insert(next)
    }

    fn in_order(self) -> Vec<String> {
        let mut all: Vec<_> = self.0.into_iter().collect();
        all.sort_unstable_by_key(|&(_, index)| index);
        all.into_iter().map(|(text, _)| text).collect()
    }
}

pub fn write(out: &mut dyn Write, profile: &Profile) -> io::Result<()> {
    let mut packed = GzEncoder::new(out, Compression::default());
    packed.write_all(&encode(profile).map_err(io::Error::other)?.0)?;
    packed.finish().map(drop)
}

fn encode(profile: &Profile) -> Result<Message> {
    let (mut whole, mut strings, mut functions) =
        (Message::default(), Table::default(), Table::default());
    strings.index("");
    let mut counted = |what| Message::of(&[(1, strings.index(what)), (2, strings.index("count"))]);
    for what in ["samples", "reads", "writes"] {
        whole.bytes(SAMPLE_TYPE, &counted(what)?.0)?;
    }
    whole.bytes(PERIOD_TYPE, &counted("samples")?.0)?;
    whole.number(PERIOD, 1)?;
    whole.number(DEFAULT_SAMPLE_TYPE, strings.index("samples"))?;
    whole.number(COMMENT, strings.index(&headline(profile)))?;
    // It says that the functions have their names, or pprof would look for a binary.
    whole.bytes(
        MAPPING,
        &Message::of(&[(1, KERNEL), (5, strings.index("[kernel]")), (7, 1)])?.0,
    )?;

    for (answer, row) in profile.rows() {
        let labels = [
            ("type", Some(answer.address_type)),
            ("kind", answer.kind),
            ("name", answer.symbol.as_deref().or(answer.name.as_deref())),
            ("field", answer.field.as_deref()),
            ("asserted", answer.asserted.then_some("true")),
            ("merged", answer.flags.contains(&"merged").then_some("true")),
            ("site", answer.site.as_deref()),
        ];
        for (stack, counts) in &row.stacks {
            let mut sample = Message::default();
            stack
                .iter()
                .try_for_each(|function| sample.number(1, functions.index(function) + 1))?;
            [counts.samples, counts.reads, counts.writes]
                .into_iter()
                .try_for_each(|value| sample.number(2, value))?;
            for (key, value) in labels
                .iter()
                .filter_map(|&(key, value)| Some((key, value?)))
            {
                sample.bytes(
                    3,
                    &Message::of(&[(1, strings.index(key)), (2, strings.index(value))])?.0,
                )?;
            }
            whole.bytes(SAMPLE, &sample.0)?;
        }
    }
    for (id, name) in (1..).zip(functions.in_order()) {
        whole.bytes(
            FUNCTION,
            &Message::of(&[(1, id), (2, strings.index(&name))])?.0,
        )?;
        let mut location = Message::of(&[(1, id), (2, KERNEL)])?;
        location.bytes(4, &Message::of(&[(1, id)])?.0)?;
        whole.bytes(LOCATION, &location.0)?;
    }
    // pprof prints them as they are.
    strings
        .in_order()
        .iter()
        .try_for_each(|text| whole.bytes(STRING_TABLE, ForTerminal(text).to_string().as_bytes()))?;
    Ok(whole)
}
