// SPDX-License-Identifier: GPL-2.0

//! What every view says first: the source, and the samples that name no data.

use super::{
    columns::percent,
    labels::{narrowing_label, subject_label},
    tree::{Group, Level},
};
use crate::text::{counted, duration, grouped, ForTerminal};
use addrinfo::{
    profile::{Profile, Rate, Rule},
    Category,
};
use std::io::{self, Write};

const FUNCTIONS: usize = 3;

pub fn headline(profile: &Profile) -> String {
    let totals = &profile.totals;
    if profile.subject.is_waits {
        let (waits, lost) = (counted(totals.all.samples, "wait"), grouped(totals.lost));
        return format!(
            "{waits} for locks{}, {} in all, {lost} lost",
            narrowing_label(&profile.subject.selection),
            duration(totals.all.period)
        );
    }
    let is_shared = profile.is_one_of_several && totals.lost != 0;
    format!(
        "{} samples of {}: {} with no address, {} raced, {} lost{}",
        grouped(totals.samples()),
        subject_label(profile),
        grouped(totals.no_address),
        grouped(totals.raced),
        grouped(totals.lost),
        if is_shared { " of all events" } else { "" },
    )
}

/// What a reader must know to judge the shares.
pub fn notes(profile: &Profile) -> Vec<String> {
    let mut notes = Vec::from_iter(idleness(profile));
    notes.extend(profile.rule.map(|rule| match rule {
        Rule::Finished => "Rule: a sample names the access that had just finished".into(),
        Rule::Next => "Old rule: a sample names the access that was about to run, so slow accesses are missed, and idle time counts as data".into(),
    }));
    if profile.subject.lacks_periods {
        notes.push("No periods: each sample counts as one, whatever its event".into());
    }
    let limit = profile.totals.rate_limit;
    notes.extend(profile.subject.rate.map(|rate| rate_line(rate, limit)));
    if profile.totals.throttled != 0 {
        let times = grouped(profile.totals.throttled);
        notes.push(format!(
            "Throttled: the kernel paused sampling {times} times, so lower the rate"
        ));
    }
    notes
}

/// `limit` is the lowest that the kernel's has been.
pub fn rate_line(rate: Rate, limit: Option<u64>) -> String {
    let mut line = format!("Rate: {} Hz", grouped(rate.granted));
    if rate.granted != rate.asked {
        line += &format!(" instead of {}", grouped(rate.asked));
    }
    if rate.lowest(limit) != rate.granted {
        line += &format!(", and later {} Hz", grouped(rate.lowest(limit)));
    }
    if rate.lowest(limit) != rate.asked {
        line += match limit.is_some_and(|limit| limit > rate.granted) {
            true => ", the most that the event allows",
            false => ", the kernel's limit (kernel.perf_event_max_sample_rate)",
        };
    }
    line
}

/// The headline, and then the notes.
pub fn summary(profile: &Profile) -> Vec<String> {
    [vec![headline(profile)], notes(profile)].concat()
}

/// Writes a part for each profile, under its summary. `body` gets the place of the profile.
pub fn write_each(
    out: &mut dyn Write,
    profiles: &[Profile],
    lines_of: fn(&Profile) -> Vec<String>,
    mut body: impl FnMut(&mut dyn Write, usize) -> io::Result<()>,
) -> io::Result<()> {
    for (place, profile) in profiles.iter().enumerate() {
        if place != 0 {
            writeln!(out)?;
        }
        for line in lines_of(profile) {
            writeln!(out, "{}", ForTerminal(line))?;
        }
        body(out, place)?;
    }
    Ok(())
}

/// The summary, with the functions of the samples that have no row.
pub fn full_summary(profile: &Profile) -> Vec<String> {
    let first = [headline(profile)]
        .into_iter()
        .chain(where_no_address(profile));
    first.chain(notes(profile)).collect()
}

fn idleness(profile: &Profile) -> Option<String> {
    let (idle, busy) = (&profile.totals.idle, &profile.totals.all);
    // Samples cannot give the time: they leave out user space, and a counter stops with its CPU.
    let (share, whole) = match profile.idle_time {
        Some(share) => (share, "CPUs' time"),
        None if idle.samples == 0 => return None,
        None => (
            idle.period as f64 / (idle.period as f64 + busy.period as f64),
            match profile.subject.is_clock() {
                true => "sampled time",
                false => "sampled events",
            },
        ),
    };
    let left_out = match idle.samples {
        0 => String::new(),
        samples => format!(". The shares leave out {} idle samples", grouped(samples)),
    };
    Some(format!("Idle: {} of the {whole}{left_out}", percent(share)))
}

fn where_no_address(profile: &Profile) -> Option<String> {
    (!profile.subject.is_waits).then_some(())?;
    let rows = profile.rows_of(|category| category == Category::NoAddress);
    let functions = Group::of(rows).split(Level::Function);
    let share = |one: &Group| percent(one.counts.share_of(&profile.totals.all));
    let show = |one: &Group| format!("{} {}", one.label, share(one));
    let mut shown: Vec<_> = functions.iter().take(FUNCTIONS).map(show).collect();
    shown.extend((functions.len() > FUNCTIONS).then(|| "...".into()));
    (!shown.is_empty()).then(|| format!("No address in: {}", shown.join(", ")))
}
