// SPDX-License-Identifier: GPL-2.0

//! Lines up text in columns. Every cell is made safe for a terminal here.

use crate::text::ForTerminal;
use std::io::{self, Write};

/// A longer cell pushes its own line along, and does not widen the others.
const MAX_WIDTH: usize = 56;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
}

pub struct Grid {
    alignment: Vec<Align>,
    lines: Vec<Line>,
}

enum Line {
    Cells(Vec<String>),
    Text(String),
}

impl Grid {
    pub fn new<'a>(titles: impl IntoIterator<Item = (&'a str, Align)>) -> Self {
        let (titles, alignment): (Vec<_>, _) = titles.into_iter().unzip();
        let mut grid = Self {
            alignment,
            lines: Vec::new(),
        };
        grid.add(titles.into_iter().map(String::from));
        grid
    }

    pub fn add(&mut self, cells: impl IntoIterator<Item = String>) {
        let safe = cells.into_iter().map(|cell| ForTerminal(cell).to_string());
        self.lines.push(Line::Cells(safe.collect()));
    }

    /// A line that ignores the columns.
    pub fn add_text(&mut self, text: &str) {
        self.lines.push(Line::Text(ForTerminal(text).to_string()));
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut widths = vec![0; self.alignment.len()];
        for line in &self.lines {
            if let Line::Cells(cells) = line {
                for (width, cell) in widths.iter_mut().zip(cells) {
                    let own = cell.chars().count();
                    if own <= MAX_WIDTH {
                        *width = own.max(*width);
                    }
                }
            }
        }
        let pad = |(cell, (width, align)): (&String, (&usize, &Align))| match align {
            Align::Left => format!("{cell:<width$}"),
            Align::Right => format!("{cell:>width$}"),
        };
        self.lines.iter().try_for_each(|line| match line {
            Line::Text(text) => writeln!(out, "{text}"),
            Line::Cells(cells) => {
                let columns = widths.iter().zip(&self.alignment);
                let padded: Vec<_> = cells.iter().zip(columns).map(pad).collect();
                writeln!(out, "{}", padded.join("  ").trim_end())
            }
        })
    }
}
