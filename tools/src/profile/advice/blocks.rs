// SPDX-License-Identifier: GPL-2.0

//! Cuts a struct into what can be moved, and lays that out in any order as a compiler would.
//!
//! BTF has no alignments. Each is taken to be the natural one, unless a gap shows that it is more.

use crate::{
    profile::sharing::USUAL_LINE_SIZE,
    types::{CType, Groups, Member, Shape},
};
use std::ops::Range;

/// `CACHELINE_PADDING()` has this type. It is aligned even where that leaves no gap.
const PADDING: &str = "struct cacheline_padding";
const WIDEST_SCALAR: u64 = 16;

/// Is a member, an anonymous union, or a run of bit fields.
#[derive(Clone)]
pub struct Block {
    /// The names of its members.
    pub names: Vec<String>,
    /// Its bytes in the present layout.
    pub bytes: Range<u64>,
    /// The cacheline group that it is in.
    pub group: Option<String>,
    alignment: u64,
    /// Unnamed bit fields before it, which BTF leaves out.
    gap: u64,
    /// The width of each bit field, and that of its type.
    bits: Vec<[u64; 2]>,
}

/// Holds an order of the blocks, and the layout that it gives.
#[derive(Clone, PartialEq)]
pub struct Arrangement {
    /// The place of each block among those of the present order, and its bytes.
    pub blocks: Vec<(usize, Range<u64>)>,
    /// That of the struct.
    pub size: u64,
}

impl Arrangement {
    /// Counts the bytes that are in no member.
    pub fn holes(&self) -> u64 {
        let mut covered = 0;
        let new_bytes = self.blocks.iter().map(|(_, bytes)| {
            let start = bytes.start.max(covered);
            covered = bytes.end.max(covered);
            covered - start
        });
        self.size.saturating_sub(new_bytes.sum())
    }
}

pub(super) struct Blocks {
    pub all: Vec<Block>,
    alignment: u64,
    size: u64,
    /// The places between which blocks may be taken out and put in.
    pub movable: Range<usize>,
}

impl Blocks {
    pub fn of(ty: &CType) -> Self {
        let (mut members, mut groups) = (Vec::new(), Groups::default());
        flatten(ty, 0, &mut members);
        let (mut all, mut end): (Vec<Block>, u64) = (Vec::new(), 0);
        for run in members.chunk_by(|a, b| a.bits.is_some() && b.bits.is_some()) {
            let mut block = Block::of(run);
            block.group = groups.step(&run[0].name).map(String::from);
            block.explain(end, run);
            end = run.iter().map(end_of).fold(end, u64::max);
            all.push(block);
        }
        let natural = all.iter().map(|block| block.alignment).max().unwrap_or(1);
        // Code casts to a struct that comes first, and a flexible array has to come last.
        let has_base = members.first().is_some_and(|first| {
            matches!(first.ty.shape, Shape::Struct(_)) && !first.ty.is_generic()
        });
        let is_union = matches!(ty.shape, Shape::Union(_));
        let movable = usize::from(has_base)..all.len() - usize::from(ty.is_flexible());
        Self {
            alignment: alignment_for(end.div_ceil(8), ty.size, natural).unwrap_or(1),
            size: ty.size,
            movable: if is_union { 0..0 } else { movable },
            all,
        }
    }

    pub fn holding(&self, offset: u64) -> Option<usize> {
        let is_past_the_end =
            offset >= self.all.last()?.bytes.end && self.movable.end < self.all.len();
        let holder = self.all.iter().position(|one| one.bytes.contains(&offset));
        holder.or(is_past_the_end.then(|| self.all.len() - 1))
    }

    pub fn as_they_are(&self) -> Arrangement {
        Arrangement {
            blocks: self
                .all
                .iter()
                .map(|one| one.bytes.clone())
                .enumerate()
                .collect(),
            size: self.size,
        }
    }

    /// The blocks of `aligned` start a line.
    pub fn arrange(&self, order: &[usize], aligned: &[usize], line_size: u64) -> Arrangement {
        let mut end = 0u64;
        let place = |&index: &usize| {
            if aligned.contains(&index) {
                end = end.next_multiple_of(8 * line_size);
            }
            let bits = self.all[index].placed_after(end);
            end = bits.end;
            (index, bits.start / 8..bits.end.div_ceil(8))
        };
        let blocks = order.iter().map(place).collect();
        let least = if aligned.is_empty() { 1 } else { line_size };
        Arrangement {
            blocks,
            size: end.div_ceil(8).next_multiple_of(self.alignment.max(least)),
        }
    }
}

impl Block {
    fn of(run: &[Member]) -> Self {
        let (first, mut names) = (&run[0], Vec::new());
        run.iter().for_each(|member| add_names(member, &mut names));
        let widths = |member: &Member| Some([member.bits?, 8 * member.ty.size.max(1)]);
        Self {
            names,
            bytes: first.bytes().start..run[run.len() - 1].bytes().end,
            group: None,
            alignment: run
                .iter()
                .map(|one| alignment_of(&one.ty))
                .max()
                .unwrap_or(1),
            gap: 0,
            bits: run.iter().filter_map(widths).collect(),
        }
    }

    /// Makes the rules give the place that it has, after the bit `end`.
    fn explain(&mut self, end: u64, run: &[Member]) {
        let real = run[0].bit_offset..end_of(&run[run.len() - 1]);
        if self.placed_after(end) != real {
            self.bits.clear();
            let end = end.div_ceil(8);
            let found = alignment_for(end, self.bytes.start, self.alignment);
            self.alignment = found.unwrap_or(1);
            self.gap = found.map_or(self.bytes.start.saturating_sub(end), |_| 0);
        }
    }

    /// In bits. A bit field never lies across two words of its type.
    fn placed_after(&self, mut end: u64) -> Range<u64> {
        let mut start = None;
        for &[width, word] in &self.bits {
            if end % word + width > word {
                end = end.next_multiple_of(word);
            }
            start.get_or_insert(end);
            end += width;
        }
        start.map(|start| start..end).unwrap_or_else(|| {
            let start = (end.div_ceil(8) + self.gap).next_multiple_of(self.alignment);
            8 * start..8 * (start + self.bytes.end - self.bytes.start)
        })
    }
}

fn end_of(member: &Member) -> u64 {
    member.bit_offset + member.bits.unwrap_or(8 * member.ty.size)
}

/// The members of an anonymous struct can leave it with no change to the code that uses them.
fn flatten(ty: &CType, base: u64, all: &mut Vec<Member>) {
    for member in ty.members() {
        let bit_offset = base + member.bit_offset;
        match (&ty.shape, &member.ty.shape) {
            (Shape::Struct(_), Shape::Struct(_)) if member.name.is_empty() => {
                flatten(&member.ty, bit_offset, all)
            }
            _ => all.push(Member {
                bit_offset,
                ..member.clone()
            }),
        }
    }
}

fn add_names(member: &Member, names: &mut Vec<String>) {
    match member.name.is_empty() {
        true => (member.ty.members().iter()).for_each(|inner| add_names(inner, names)),
        false => names.push(member.name.clone()),
    }
}

fn alignment_of(ty: &CType) -> u64 {
    match &ty.shape {
        _ if ty.name == PADDING => USUAL_LINE_SIZE,
        Shape::Scalar => (1 << ty.size.max(1).trailing_zeros()).min(WIDEST_SCALAR),
        Shape::Array(element) => alignment_of(element),
        Shape::Struct(_) => Blocks::of(ty).alignment,
        Shape::Union(members) => {
            let natural = members.iter().map(|one| alignment_of(&one.ty)).max();
            let end = members.iter().map(|one| one.bytes().end).max();
            alignment_for(end.unwrap_or(0), ty.size, natural.unwrap_or(1)).unwrap_or(1)
        }
    }
}

/// The alignment that leads from `end` to `start`. Less than the natural one means packing.
fn alignment_for(end: u64, start: u64, natural: u64) -> Option<u64> {
    let likeliest = [natural, USUAL_LINE_SIZE * u64::from(start > end), 1].into_iter();
    let mut all = likeliest
        .filter(|&one| one != 0)
        .chain((1..13).map(|power| 1 << power));
    all.find(|&alignment| end.next_multiple_of(alignment) == start)
}
