// SPDX-License-Identifier: GPL-2.0

//! The advice for a struct, as text that fits a commit message, or as JSON.

use super::{
    findings::{code_label, counts, evidence, headline, short_label, IMPLIED},
    grid::{Align, Grid},
    json::Object,
    sharing::as_object,
};
use crate::text::{counted, grouped, listed, ForTerminal};
use addrinfo::{
    profile::advice::{Advice, Arrangement, Class, Cure, Step},
    types::Marker,
};
use std::{
    collections::BTreeSet,
    io::{self, Write},
};

/// As git and checkpatch like it.
const WIDTH: usize = 72;
const NAMES: usize = 8;
const FUNCTIONS: usize = 5;
const WITNESSES: usize = 3;

pub fn write(out: &mut dyn Write, advice: &Advice, show_all: bool) -> io::Result<()> {
    paragraph(out, "", &conclusion(advice))?;
    for (number, step) in (1..).zip(&advice.steps) {
        writeln!(out)?;
        paragraph(
            out,
            &format!("{number}. "),
            &instruction(advice, &step.cure),
        )?;
        writeln!(out)?;
        write_evidence(out, step)?;
    }
    if !advice.together.is_empty() {
        writeln!(out, "\nUsed together:\n")?;
    }
    for together in advice
        .together
        .iter()
        .take(if show_all { usize::MAX } else { FUNCTIONS })
    {
        let members = names(advice, &together.members);
        paragraph(out, "- ", &format!("{}: {members}", together.function))?;
    }
    writeln!(out)?;
    write_members(out, advice, show_all)
}

fn paragraph(out: &mut dyn Write, lead: &str, text: &str) -> io::Result<()> {
    let indent = " ".repeat(lead.len());
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(lead)
        .subsequent_indent(&indent)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(false);
    writeln!(
        out,
        "{}",
        textwrap::fill(&ForTerminal(text).to_string(), options)
    )
}

fn conclusion(advice: &Advice) -> String {
    let (name, samples) = (&advice.ty.name, grouped(advice.samples.iter().sum()));
    let evidence = format!("{samples} samples from {} CPUs show", advice.samples.len());
    let has_contention = advice.usage.iter().any(|one| one.class == Class::Contended);
    let rest = has_contention.then_some(" No move would help its contended members.");
    match advice.samples[..] {
        _ if !advice.steps.is_empty() => format!("{evidence} false sharing in {name}."),
        [] => format!("There is no advice for {name}, since it has no samples."),
        [_] => format!("There is no advice for {name}, since only one CPU used it."),
        [_, second, ..] if advice.lacks_samples() => format!(
            "There are too few samples to judge the layout of {name}: {samples}, of which the \
             second busiest CPU has {second}. Sample for longer, or raise -F."
        ),
        _ => format!(
            "The layout of {name} is fine for this workload: {evidence} no false sharing.{}",
            rest.unwrap_or_default()
        ),
    }
}

fn instruction(advice: &Advice, cure: &Cure) -> String {
    let member = |block: usize| name_of(advice, block);
    match cure {
        Cure::Move {
            moved,
            after,
            starts_line,
            parted_from,
        } => {
            let place = after.map_or("to the top".into(), |one| format!("after {}", member(one)));
            let (first, size) = (member(moved[0]), advice.line_size);
            let alignment = starts_line.then(|| format!(" Align {first} to {size} bytes."));
            let group_of = |block: usize| advice.blocks[block].group.as_ref();
            let groups = moved.iter().filter_map(|&block| group_of(block));
            let left = groups.filter(|&group| after.and_then(group_of) != Some(group));
            let left = BTreeSet::from_iter(left).into_iter();
            let left = left.map(|group| format!(" That changes the group {group}."));
            let (moved, others) = (names(advice, moved), names(advice, parted_from));
            let remarks: String = alignment.into_iter().chain(left).collect();
            format!("Move {moved} {place}, away from {others}.{remarks}")
        }
        Cure::AlignObjects => format!(
            "Give each {} cache lines of its own, with ____cacheline_aligned_in_smp or \
             SLAB_HWCACHE_ALIGN.",
            advice.ty.name
        ),
        Cure::Split(block) => format!("Split {}, which has both fields.", member(*block)),
        Cure::Elsewhere(other) => format!("Change {other}, which has both of these fields."),
        Cure::Done => "The moves above cure this too.".into(),
        Cure::None => {
            "No move is proposed for this, since each would make worse neighbours.".into()
        }
    }
}

fn write_evidence(out: &mut dyn Write, step: &Step) -> io::Result<()> {
    let finding = step.finding;
    let contended = counted(finding.contended, "contended sample");
    let text = format!(
        "{}, in {contended}. {}.",
        headline(finding),
        evidence(finding)
    );
    paragraph(out, "   ", &text)?;
    let victims = finding.parties[1..].iter().filter(|party| party.suffers);
    for party in finding.parties[..1].iter().chain(victims).take(WITNESSES) {
        let [reads, writes] = counts(party.accesses);
        let text = format!(
            "{}: {reads} reads, {writes} writes, most in {}",
            short_label(finding, party),
            code_label(&party.code[0]),
        );
        paragraph(out, "   - ", &text)?;
    }
    Ok(())
}

fn write_members(out: &mut dyn Write, advice: &Advice, show_all: bool) -> io::Result<()> {
    let is_changed = advice.after != advice.before;
    let figures = ["offset", "size", "reads", "writes"].map(|title| (title, Align::Right));
    let words = ["class", "member"].map(|title| (title, Align::Left));
    let mut grid = Grid::new(figures.into_iter().chain(words));
    let (mut covered, mut last_line, mut unseen) = (0, None, 0);
    let flush = |grid: &mut Grid, unseen: &mut u64| match std::mem::take(unseen) {
        0 => {}
        count => grid.add_text(&format!("/* {count} more, not seen */")),
    };
    for (block, bytes) in advice
        .after
        .blocks
        .iter()
        .filter(|(_, bytes)| !bytes.is_empty())
    {
        let (usage, was) = (&advice.usage[*block], advice.blocks[*block].bytes.start);
        let hole = bytes.start.saturating_sub(covered);
        covered = covered.max(bytes.end);
        if !show_all && !is_changed && usage.class == Class::NotSeen {
            unseen += 1;
            continue;
        }
        flush(&mut grid, &mut unseen);
        if hole != 0 {
            grid.add_text(&format!("/* a hole of {hole} */"));
        }
        let line = Some(bytes.start / advice.line_size);
        if let Some(line) = line.filter(|_| line > last_line) {
            grid.add_text(&format!("/* cache line {line} */"));
            last_line = Some(line);
        }
        let [reads, writes] = match usage.class {
            Class::NotSeen => Default::default(),
            _ => counts(usage.accesses),
        };
        grid.add([
            if was == bytes.start {
                was.to_string()
            } else {
                format!("{was} -> {}", bytes.start)
            },
            (bytes.end - bytes.start).to_string(),
            reads,
            writes,
            class_label(usage.class).into(),
            name_of(advice, *block),
        ]);
    }
    flush(&mut grid, &mut unseen);
    grid.write(out)?;
    if advice.usage.iter().any(|one| one.accesses.has_implied()) {
        writeln!(out)?;
        paragraph(out, "", IMPLIED)?;
    }

    let sizes = |layout: &Arrangement| {
        let (size, lines) = (layout.size, layout.size.div_ceil(advice.line_size));
        format!(
            "{size} bytes, {} in holes, {lines} cache lines",
            layout.holes()
        )
    };
    match is_changed {
        true => writeln!(
            out,
            "\nBefore: {}\nAfter:  {}",
            sizes(&advice.before),
            sizes(&advice.after)
        ),
        false => writeln!(out, "\nSize: {}", sizes(&advice.before)),
    }
}

fn class_label(class: Class) -> &'static str {
    match class {
        Class::NotSeen => "not seen",
        Class::ReadMostly => "read-mostly",
        Class::WrittenByOneCpu => "written by one CPU",
        Class::Contended => "contended",
    }
}

fn name_of(advice: &Advice, block: usize) -> String {
    match &advice.blocks[block].names[..] {
        [only] => match Marker::of(only) {
            Some(Marker::Begin(group)) => format!("the start of the group {group}"),
            Some(Marker::End(group)) => format!("the end of the group {group}"),
            None => only.clone(),
        },
        [first, second] => format!("{{{first}|{second}}}"),
        [first, ..] => format!("{{{first}|...}}"),
        [] => "{}".into(),
    }
}

fn names(advice: &Advice, blocks: &[usize]) -> String {
    let each: Vec<_> = blocks.iter().map(|&block| name_of(advice, block)).collect();
    listed(&each, NAMES)
}

pub fn write_json(out: &mut dyn Write, advice: &Advice) -> io::Result<()> {
    let members = |blocks: &[usize]| -> Vec<&String> {
        blocks
            .iter()
            .flat_map(|&block| &advice.blocks[block].names)
            .collect()
    };
    let step = |step: &Step| {
        let object = Object::default().with("advice", instruction(advice, &step.cure));
        let object = match &step.cure {
            Cure::Move {
                moved,
                after,
                starts_line,
                parted_from,
            } => object
                .with("move", members(moved))
                .with_any(
                    "after",
                    after.and_then(|block| advice.blocks[block].names.last()),
                )
                .with_any("align", starts_line.then_some(advice.line_size))
                .with("away_from", members(parted_from)),
            _ => object,
        };
        object.with_object("finding", as_object(step.finding))
    };
    let member = |(block, bytes): &(usize, std::ops::Range<u64>)| {
        let (own, usage) = (&advice.blocks[*block], &advice.usage[*block]);
        Object::default()
            .with("names", &own.names)
            .with("class", class_label(usage.class))
            .with("offset", own.bytes.start)
            .with("new_offset", bytes.start)
            .with("size", bytes.end - bytes.start)
            .with_accesses(usage.accesses)
    };
    let together = advice.together.iter().map(|one| {
        Object::default()
            .with("function", &*one.function)
            .with("members", members(&one.members))
    });
    let sizes = |layout: &Arrangement| {
        Object::default()
            .with("size", layout.size)
            .with("holes", layout.holes())
            .with("lines", layout.size.div_ceil(advice.line_size))
    };
    let verdict = match advice.steps.is_empty() {
        false => "false sharing",
        true if advice.lacks_samples() => "too few samples",
        true => "fine",
    };
    Object::default()
        .with("struct", &advice.ty.name)
        .with("verdict", verdict)
        .with("samples", advice.samples.iter().sum::<u64>())
        .with_objects("steps", advice.steps.iter().map(step))
        .with_objects("members", advice.after.blocks.iter().map(member))
        .with_objects("together", together)
        .with_object("before", sizes(&advice.before))
        .with_object("after", sizes(&advice.after))
        .write(out)
}
