// SPDX-License-Identifier: GPL-2.0

//! The findings on sharing, as text or as JSON.

use super::{
    columns::percent,
    findings::{
        code_label, confidence_label, counts, evidence, headline, notes, offset_of, party_label,
        short_label, IMPLIED,
    },
    grid::{Align, Grid},
    json::Object,
    labels::verdict_label,
};
use crate::text::{counted, grouped, ForTerminal};
use addrinfo::profile::{
    sharing::{Code, Finding, Line, Party, Use},
    Profile,
};
use std::io::{self, Write};

const FINDINGS: usize = 10;
const PARTIES: usize = 8;

pub fn write(out: &mut dyn Write, profile: &Profile, show_all: bool) -> io::Result<()> {
    let Some(sharing) = &profile.sharing else {
        return Ok(());
    };
    let limit = |usual| if show_all { usize::MAX } else { usual };
    for section in sharing.findings.chunk_by(|a, b| a.verdict == b.verdict) {
        for finding in section.iter().take(limit(FINDINGS)) {
            writeln!(out, "\n{}", ForTerminal(headline(finding)))?;
            writeln!(out, "{}.\n{}.", extent(finding), evidence(finding))?;
            write_parties(out, finding, limit(PARTIES))?;
        }
        if let Some(more @ 1..) = section.len().checked_sub(limit(FINDINGS)) {
            let verdict = verdict_label(section[0].verdict);
            writeln!(
                out,
                "\n{more} more findings of {verdict} sharing: see --all"
            )?;
        }
    }
    let mut parties = sharing.findings.iter().flat_map(|finding| &finding.parties);
    let has_implied = parties.any(|one| one.accesses.has_implied());
    let notes = [
        Vec::from_iter(has_implied.then(|| IMPLIED.into())),
        notes(sharing),
    ]
    .concat();
    match notes.is_empty() {
        true => Ok(()),
        false => writeln!(out, "\n{}", notes.join("\n")),
    }
}

fn extent(finding: &Finding) -> String {
    let worst = finding.lines[0].address;
    let lines = match finding.lines.len() as u64 {
        1 => format!("the line at {worst:#x}"),
        count => format!("{} lines, the worst at {worst:#x}", grouped(count)),
    };
    let (contended, share) = (
        counted(finding.contended, "contended sample"),
        percent(finding.share),
    );
    format!("{contended}, {share}, in {lines}")
}

fn write_parties(out: &mut dyn Write, finding: &Finding, limit: usize) -> io::Result<()> {
    let figures = ["offset", "reads", "writes", "CPUs"].map(|title| (title, Align::Right));
    let words = ["field", "hottest code"].map(|title| (title, Align::Left));
    let mut grid = Grid::new(figures.into_iter().chain(words));
    for party in finding.parties.iter().take(limit) {
        let [reads, writes] = counts(party.accesses);
        grid.add([
            offset_of(party).map_or("-".into(), |offset| offset.to_string()),
            reads,
            writes,
            party.cpus.to_string(),
            short_label(finding, party),
            code_label(&party.code[0]),
        ]);
    }
    if let Some(more @ 1..) = finding.parties.len().checked_sub(limit) {
        grid.add_text(&format!("and {more} more: see --all"));
    }
    grid.write(out)
}

pub fn write_json(out: &mut dyn Write, profiles: &[Profile], place: usize) -> io::Result<()> {
    let access = |one: &Use| {
        Object::default()
            .with_address("addr", one.address)
            .with_answer(&one.place().answer)
            .with("by_cpu", one.cpu)
            .with("event", &profiles[one.event].subject.event)
            .with("samples", one.accesses.samples)
            .with("period", one.accesses.period)
            .with_accesses(one.accesses)
            .with("function", &*one.place().stack[0])
    };
    let line = |line: &Line| {
        Object::default()
            .with_address("line", line.address)
            .with("contended", line.contended)
            .with("share", line.share)
            .with_objects("accesses", line.uses.iter().map(access))
    };
    let mut findings = profiles[place].sharing.iter().flat_map(|all| &all.findings);
    findings.try_for_each(|finding| {
        let worst = &finding.lines[0];
        let object = as_object(finding)
            .with("event", &profiles[place].subject.event)
            .with_address("line", worst.address)
            .with_objects("accesses", worst.uses.iter().map(access));
        match &finding.lines[1..] {
            [] => object.write(out),
            more => object
                .with_objects("more_lines", more.iter().map(line))
                .write(out),
        }
    })
}

/// All but its lines.
pub fn as_object(finding: &Finding) -> Object {
    let code = |code: &Code| {
        let (function, callers) = (&code.place.stack[0], code.place.stack.iter().skip(1));
        Object::default()
            .with("function", &**function)
            .with_list("callers", &callers.map(|one| &**one).collect::<Vec<_>>())
            .with_any("source", code.source.as_ref())
            .with("accesses", code.accesses)
    };
    let party = |party: &Party| {
        Object::default()
            .with("label", party_label(party))
            .with_any("field", party.place().answer.field.as_ref())
            .with_any("offset", offset_of(party))
            .with_any("disturbs", party.disturbs.then_some(true))
            .with_any("suffers", party.suffers.then_some(true))
            .with_accesses(party.accesses)
            .with("cpus", party.cpus.iter().collect::<Vec<_>>())
            .with_objects("code", party.code.iter().map(code))
    };
    Object::default()
        .with("sharing", verdict_label(finding.verdict))
        .with_any(
            "struct",
            finding.parties[0].place().answer.struct_name.as_ref(),
        )
        .with_any(
            "between_objects",
            finding.is_between_objects.then_some(true),
        )
        .with("confidence", confidence_label(finding.confidence))
        .with("bounces", finding.bounces)
        .with_any("transfers", finding.transfers)
        .with("contended", finding.contended)
        .with("share", finding.share)
        .with_objects("fields", finding.parties.iter().map(party))
}
