// SPDX-License-Identifier: GPL-2.0

//! The shared cache lines, as text or as JSON.

use super::{
    columns::percent,
    grid::{Align, Grid},
    json::Object,
    labels::{field_label, name_label, verdict_label},
};
use crate::text::grouped;
use addrinfo::profile::{
    sharing::{Finding, Use, Verdict},
    Profile,
};
use std::io::{self, Write};

const LINES: usize = 10;
const USES: usize = 12;

pub fn write(
    out: &mut dyn Write,
    findings: &[Finding],
    profiles: &[Profile],
    show_all: bool,
) -> io::Result<()> {
    let limit = |usual| if show_all { usize::MAX } else { usual };
    if findings.is_empty() {
        let nothing = match profiles.len() {
            1 => "No cache line was written by one CPU while another used it.",
            _ => "No cache line is contended in the samples of this event.",
        };
        return writeln!(out, "\n{nothing}");
    }
    for section in findings.chunk_by(|a, b| a.verdict == b.verdict) {
        for finding in section.iter().take(limit(LINES)) {
            let (verdict, meaning) = match finding.verdict {
                Verdict::False => ("False", "different"),
                Verdict::True => ("True", "the same"),
            };
            let (line, contended) = (finding.line, grouped(finding.contended));
            let share = percent(finding.share);
            writeln!(out, "\n{verdict} sharing in line {line:#x}, of {meaning} bytes: {contended} contended samples, {share}")?;
            write_uses(out, finding, profiles, limit(USES))?;
        }
        if let Some(more @ 1..) = section.len().checked_sub(limit(LINES)) {
            writeln!(
                out,
                "\n{more} more lines with {} sharing: see --all",
                verdict_label(section[0].verdict)
            )?;
        }
    }
    Ok(())
}

fn write_uses(
    out: &mut dyn Write,
    finding: &Finding,
    profiles: &[Profile],
    limit: usize,
) -> io::Result<()> {
    let figures = ["byte", "CPU", "reads", "writes"].map(|title| (title, Align::Right));
    let words = ["object", "name", "field", "hottest function"].map(|title| (title, Align::Left));
    let has_several = profiles.len() > 1;
    let event = has_several.then_some(("event", Align::Left));
    let mut grid = Grid::new(figures.into_iter().chain(words).chain(event));
    let mut uses: Vec<_> = finding.uses.iter().collect();
    uses.sort_by(|a, b| b.share.total_cmp(&a.share));
    uses.truncate(limit);
    uses.sort_by_key(|one| (one.address, one.cpu, one.event));
    for one in &uses {
        let figures = [
            one.address - finding.line,
            one.cpu.into(),
            one.accesses.reads,
            one.accesses.writes,
        ];
        let object = object_of(one).map_or("-".into(), |start| format!("{start:#x}"));
        let words = [
            object,
            name_label(&one.answer),
            field_label(&one.answer),
            one.function.to_string(),
        ];
        let event = has_several.then(|| profiles[one.event].subject.event.clone());
        grid.add(figures.map(grouped).into_iter().chain(words).chain(event));
    }
    if uses.len() < finding.uses.len() {
        grid.add_text(&format!(
            "and {} more: see --all",
            finding.uses.len() - uses.len()
        ));
    }
    grid.write(out)
}

fn object_of(one: &Use) -> Option<u64> {
    Some(one.address.wrapping_sub(one.answer.offset?))
}

pub fn write_json(
    out: &mut dyn Write,
    findings: &[Finding],
    profiles: &[Profile],
    place: usize,
) -> io::Result<()> {
    let access = |one: &Use| {
        Object::default()
            .with_address("addr", one.address)
            .with_answer(&one.answer)
            .with("by_cpu", one.cpu)
            .with("event", &profiles[one.event].subject.event)
            .with("samples", one.accesses.samples)
            .with("period", one.accesses.period)
            .with("reads", one.accesses.reads)
            .with("writes", one.accesses.writes)
            .with("function", &*one.function)
    };
    findings.iter().try_for_each(|finding| {
        Object::default()
            .with("sharing", verdict_label(finding.verdict))
            .with_address("line", finding.line)
            .with("event", &profiles[place].subject.event)
            .with("contended", finding.contended)
            .with("share", finding.share)
            .with_objects("accesses", finding.uses.iter().map(access))
            .write(out)
    })
}
