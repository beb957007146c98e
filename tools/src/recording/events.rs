// SPDX-License-Identifier: GPL-2.0

//! The events of a recording, and which of them a sample belongs to.

use crate::{
    bytes::Bytes,
    sample::{bit, Format},
    text,
};
use anyhow::{bail, ensure, Result};
use rustc_hash::FxHashMap;

const TYPE_BREAKPOINT: u32 = 5;
/// As far as this reads. Older kernels have shorter ones.
const ATTR_SIZE: usize = 88;

pub struct Event {
    pub name: String,
    pub format: Format,
    pub is_wanted: bool,
    pub samples: u64,
}

#[derive(Default)]
pub struct Events {
    pub all: Vec<Event>,
    by_id: FxHashMap<u64, usize>,
}

impl Events {
    pub fn add(&mut self, attr: &[u8], is_swapped: bool, ids: impl Iterator<Item = u64>) {
        let mut whole = attr.to_vec();
        whole.resize(ATTR_SIZE, 0);
        if let Some(event) = parse(Bytes::new(&whole, is_swapped)) {
            self.by_id.extend(ids.map(|id| (id, self.all.len())));
            self.all.push(event);
        }
    }

    pub fn name_by_id(&mut self, id: u64, name: &[u8]) {
        if let Some(&index) = self.by_id.get(&id) {
            self.name_by_position(index, name);
        }
    }

    pub fn name_by_position(&mut self, index: usize, name: &[u8]) {
        if let Some(event) = self.all.get_mut(index) {
            event.name = text::from_bytes(name);
        }
    }

    /// Picks those that have the records and, if there are any `names`, one of those.
    pub fn choose(&mut self, names: &[String]) -> Result<()> {
        let has_records = |event: &Event| event.format.has(bit::ADDRINFO);
        ensure!(
            !self.all.is_empty(),
            "it ends, or is damaged, before its list of events"
        );
        ensure!(
            self.all.iter().any(has_records),
            "its samples have no address records: record with the patched perf, \
             and --addr-decode or --addr-info"
        );
        // With or without modifiers, as in `cycles:k`.
        let is_called = |event: &Event, name: &str| {
            let rest = event.name.strip_prefix(name);
            has_records(event)
                && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '/']))
        };
        for name in names {
            if !self.all.iter().any(|event| is_called(event, name)) {
                let known = self.all.iter().filter(|event| has_records(event));
                let known: Vec<_> = known.map(|event| event.name.as_str()).collect();
                bail!(
                    "it has no event '{name}' with address records, only: {}",
                    known.join(", ")
                );
            }
        }
        for event in &mut self.all {
            event.is_wanted = has_records(event)
                && (names.is_empty() || names.iter().any(|name| is_called(event, name)));
            let unknown = event.format.sample_type & !bit::KNOWN;
            ensure!(
                !event.is_wanted || unknown == 0,
                "its samples have fields ({unknown:#x}) that this addrinfo does not know: use a newer one"
            );
        }
        Ok(())
    }

    #[inline]
    pub fn of_sample(&mut self, body: Bytes) -> Option<&mut Event> {
        let index = match &self.all[..] {
            // perf makes sure that all have the id in one place. What it makes up has the id 0.
            [first, _, ..] => match first.format.id_in(body)? {
                0 => 0,
                id => *self.by_id.get(&id)?,
            },
            _ => 0,
        };
        self.all.get_mut(index)
    }
}

fn parse(mut attr: Bytes) -> Option<Event> {
    let (pmu, _size, config, _period) = (attr.u32()?, attr.u32()?, attr.u64()?, attr.u64()?);
    let (sample_type, read_format) = (attr.u64()?, attr.u64()?);
    let (_flags, _wakeup, bp_type) = (attr.u64()?, attr.u32()?, attr.u32()?);
    let (_config1, _config2) = (attr.u64()?, attr.u64()?);
    let format = Format {
        sample_type,
        read_format,
        branch_sample_type: attr.u64()?,
        user_registers: attr.u64()?,
        watched: if pmu == TYPE_BREAKPOINT { bp_type } else { 0 },
    };
    // The names are at the end of a file, which may be cut off.
    let name = match (pmu, config) {
        (0, 0) => "cycles".into(),
        (1, 0) => "cpu-clock".into(),
        (1, 1) => "task-clock".into(),
        (1, 2) => "page-faults".into(),
        (TYPE_BREAKPOINT, _) => "mem".into(),
        _ => format!("{pmu}/{config:#x}/"),
    };
    Some(Event {
        name,
        format,
        is_wanted: false,
        samples: 0,
    })
}
