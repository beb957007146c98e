// SPDX-License-Identifier: GPL-2.0

//! The names of events, as perf spells them.

pub const HARDWARE: u32 = 0;
pub const SOFTWARE: u32 = 1;
pub const RAW: u32 = 4;
pub const BREAKPOINT: u32 = 5;
pub const PAGE_FAULTS: u64 = 2;
/// Each name with its `type` and `config`. The usual name comes before its alias.
pub const GENERIC: &[(&str, u32, u64)] = &[
    ("cycles", HARDWARE, 0),
    ("cpu-cycles", HARDWARE, 0),
    ("instructions", HARDWARE, 1),
    ("cache-references", HARDWARE, 2),
    ("cache-misses", HARDWARE, 3),
    ("cpu-clock", SOFTWARE, 0),
    ("task-clock", SOFTWARE, 1),
    ("page-faults", SOFTWARE, PAGE_FAULTS),
    ("faults", SOFTWARE, PAGE_FAULTS),
];

/// For an event of which only the `type` and the `config` are known.
pub fn of(pmu: u32, config: u64) -> String {
    // On a hybrid CPU the upper half says which kind of core is meant.
    let (core, generic) = (config >> 32, config & u64::from(u32::MAX));
    let known = GENERIC.iter().find(|one| (one.1, one.2) == (pmu, generic));
    match (known, pmu) {
        (Some(&(name, ..)), _) if core == 0 => name.into(),
        (Some((name, ..)), _) => format!("{core}/{name}/"),
        (None, BREAKPOINT) => "mem".into(),
        (None, RAW) => format!("r{config:x}"),
        (None, _) => format!("{pmu}/{config:#x}/"),
    }
}

/// Whether `typed` means the event `full`. It may leave out the PMU, the terms and the modifiers.
pub fn means(typed: &str, full: &str) -> bool {
    let [typed, full] = [typed, full].map(|name| name.replace("cpu-cycles", "cycles"));
    let starts = |name: &str| {
        let rest = name.strip_prefix(&typed);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '/']))
    };
    match full.splitn(3, '/').collect::<Vec<_>>()[..] {
        _ if starts(&full) => true,
        [pmu, terms, modifiers] => {
            let event = terms.split(',').next().unwrap_or(terms);
            starts(&format!("{event}:{modifiers}"))
                || typed == format!("{pmu}/{event}/")
                || typed == format!("{pmu}/{terms}/")
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The full names are those that perf record and perf mem record write.
    #[test]
    fn an_event_is_found_without_its_pmu_terms_or_modifiers() {
        for (typed, full) in [
            ("cycles", "cycles:k"),
            ("cycles", "cpu_core/cycles/"),
            ("cycles", "cpu_atom/cycles:P/"),
            ("cycles", "cpu_core/cpu-cycles/P"),
            ("cycles:k", "cpu_core/cycles/k"),
            ("cpu_core/cycles/", "cpu_core/cycles/P"),
            ("mem-loads", "cpu/mem-loads,ldlat=30/P"),
            ("cpu/mem-loads/", "cpu/mem-loads,ldlat=30/P"),
            ("ibs_op", "ibs_op//"),
        ] {
            assert!(means(typed, full), "{typed} {full}");
        }
    }

    #[test]
    fn a_name_that_only_starts_alike_is_another_event() {
        for (typed, full) in [
            ("mem-loads", "cpu/mem-loads-aux/"),
            ("cycles", "cpu_core/ref-cycles/"),
            ("cycles:u", "cpu_core/cycles/k"),
            ("cpu_atom/cycles/", "cpu_core/cycles/"),
            ("cpu", "cpu-clock"),
        ] {
            assert!(!means(typed, full), "{typed} {full}");
        }
    }
}
