// SPDX-License-Identifier: GPL-2.0

//! The ways to get data addresses on this machine, the best first.

use super::{event::Event, pmu};
use anyhow::{Context, Result};
use std::path::Path;

/// The shortest load that PEBS reports, in cycles, as in `perf mem`.
const MIN_LATENCY: u32 = 30;

pub struct Source {
    /// For people.
    pub description: String,
    pub events: Vec<Event>,
}

/// Whether one works is known only once it is opened: a guest may list what it cannot use.
pub fn candidates() -> Vec<Source> {
    candidates_in(Path::new(pmu::DEVICES))
}

/// The events that the user asked for.
pub fn named(typed: &[String]) -> Result<Source> {
    let mut events = Vec::new();
    for one in typed.iter().flat_map(|list| split(list)) {
        events.extend(
            Event::parse(one, Path::new(pmu::DEVICES)).with_context(|| format!("-e {one}"))?,
        );
    }
    let how = if events.iter().any(Event::is_decoded) {
        "decoded "
    } else {
        ""
    };
    Ok(Source {
        description: format!("{how}{}", typed.join(", ")),
        events,
    })
}

/// At each comma that is not between the slashes of `PMU/TERMS/`.
fn split(list: &str) -> Vec<&str> {
    let (mut events, mut start) = (Vec::new(), 0);
    for (at, _) in list.match_indices(',') {
        let event = &list[start..at];
        if event.trim_start().starts_with("mem:") || event.matches('/').count() != 1 {
            events.push(event);
            start = at + 1;
        }
    }
    events.push(&list[start..]);
    events
}

fn candidates_in(devices: &Path) -> Vec<Source> {
    let parse = |event: &str| Event::parse(event, devices).unwrap_or_default();
    let loads = parse("mem-loads").into_iter().flat_map(|load| {
        let slow = parse(
            &load
                .name
                .replace("mem-loads", &format!("mem-loads,ldlat={MIN_LATENCY}")),
        );
        if slow.is_empty() {
            vec![load]
        } else {
            slow
        }
    });
    let mut pebs: Vec<_> = loads.collect();
    if !pebs.is_empty() {
        pebs.extend(parse("mem-stores"));
    }
    let all = [
        ("PEBS loads and stores", pebs),
        ("IBS ops", parse("ibs_op")),
        ("decoded cycles", parse("cycles")),
        ("decoded cpu-clock", parse("cpu-clock")),
    ];
    let present = all.into_iter().filter(|(_, events)| !events.is_empty());
    present
        .map(|(description, events)| Source {
            description: description.into(),
            events,
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    fn machine(files: &[(&str, &str)]) -> Vec<Source> {
        let devices = tempfile::tempdir().unwrap();
        for (name, contents) in files {
            let path = devices.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{contents}\n")).unwrap();
        }
        candidates_in(devices.path())
    }

    fn order(sources: &[Source]) -> Vec<&str> {
        sources
            .iter()
            .map(|source| source.description.as_str())
            .collect()
    }

    #[test]
    fn with_no_pmu_the_timer_is_the_last_resort() {
        let sources = machine(&[("software/type", "1")]);
        assert_eq!(order(&sources), ["decoded cycles", "decoded cpu-clock"]);
        assert!(sources[1].events[0].is_decoded());
    }

    /// The strings are those of arch/x86/events/intel/core.c.
    #[test]
    fn a_hybrid_intel_cpu_gets_pebs_on_its_own_cores() {
        let sources = machine(&[
            ("cpu_core/type", "4"),
            ("cpu_core/cpus", "0-3"),
            ("cpu_core/format/event", "config:0-7"),
            ("cpu_core/format/umask", "config:8-15"),
            ("cpu_core/format/ldlat", "config1:0-15"),
            ("cpu_core/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
            ("cpu_core/events/mem-loads-aux", "event=0x03,umask=0x82"),
            ("cpu_core/events/mem-stores", "event=0xcd,umask=0x2"),
            ("cpu_atom/type", "10"),
            ("cpu_atom/cpus", "4-7"),
        ]);
        assert_eq!(
            order(&sources)[..2],
            ["PEBS loads and stores", "decoded cycles"]
        );
        let [load, store] = &sources[0].events[..] else {
            panic!()
        };
        assert_eq!((load.config, store.config), ([0x1cd, 30, 0], [0x2cd, 0, 0]));
        assert_eq!(load.leader.as_ref().unwrap().config[0], 0x8203);
        assert_eq!(load.cpus.as_ref().unwrap().to_string(), "0-3");
        assert!(load.precision > 0 && !load.is_decoded() && !store.is_decoded());
        let cycles: Vec<_> = sources[1]
            .events
            .iter()
            .map(|event| event.config[0])
            .collect();
        assert_eq!(cycles, [10 << 32, 4 << 32]);
    }

    #[test]
    fn amd_gets_ibs_and_leaves_out_user_space_if_it_can() {
        let old = machine(&[("ibs_op/type", "11")]);
        let new = machine(&[("ibs_op/type", "11"), ("ibs_op/format/swfilt", "config2:0")]);
        assert_eq!(order(&old)[0], "IBS ops");
        let (old, new) = (&old[0].events[0], &new[0].events[0]);
        assert!(old.in_user_space && !old.is_decoded());
        assert_eq!(
            (new.pmu, new.config, new.in_user_space),
            (11, [0, 0, 1], false)
        );
    }

    #[test]
    fn a_list_of_events_is_split_outside_the_terms_of_a_pmu() {
        let list = "cpu/event=1,umask=2/k,mem:0x10/8:w,cycles";
        assert_eq!(
            split(list),
            ["cpu/event=1,umask=2/k", "mem:0x10/8:w", "cycles"]
        );
    }
}
