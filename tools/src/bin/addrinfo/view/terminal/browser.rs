// SPDX-License-Identifier: GPL-2.0

//! Where the user is in a profile. It goes by labels, as the rows change places while it runs.

use crate::view::tree::{Group, Level};
use addrinfo::profile::Profile;
use ratatui::crossterm::event::KeyCode;

const PAGE: usize = 10;

#[derive(Default)]
pub struct Browser {
    /// The rows that were opened, and the level of each.
    path: Vec<(Level, String)>,
    level: Level,
    selected: Option<String>,
}

pub struct Page<'a> {
    pub path: Vec<String>,
    pub level: Level,
    pub rows: Vec<Group<'a>>,
    pub selected: usize,
    /// What is in the selected row.
    pub preview: Vec<Group<'a>>,
}

impl Browser {
    pub fn page<'a>(&self, profile: &'a Profile) -> Page<'a> {
        let (rows, selected) = self.rows(profile);
        let preview = rows
            .get(selected)
            .map(|row| preview(row, self.level))
            .unwrap_or_default();
        Page {
            path: self.path.iter().map(|(_, label)| label.clone()).collect(),
            level: self.level,
            rows,
            selected,
            preview,
        }
    }

    pub fn press(&mut self, key: KeyCode, profile: &Profile) {
        let (rows, at) = self.rows(profile);
        let is_leaf = matches!(self.level, Level::Function | Level::Object);
        let to = match key {
            KeyCode::Up | KeyCode::Char('k') => at.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => at + 1,
            KeyCode::PageUp => at.saturating_sub(PAGE),
            KeyCode::PageDown => at + PAGE,
            KeyCode::Home | KeyCode::Char('g') => 0,
            KeyCode::End | KeyCode::Char('G') => rows.len(),
            KeyCode::Left | KeyCode::Backspace | KeyCode::Esc | KeyCode::Char('h') => {
                return self.close()
            }
            KeyCode::Char('t') => return self.change_grouping(),
            KeyCode::Char('f') => return self.open(rows.get(at), Level::Function),
            KeyCode::Char('o') => return self.open(rows.get(at), Level::Object),
            KeyCode::Enter | KeyCode::Right | KeyCode::Char('l') if !is_leaf => {
                let row = rows.get(at);
                let level = row.map_or(self.level, |row| row.level_below(self.level));
                return self.open(row, level);
            }
            _ => return,
        };
        self.selected = rows.get(to).or(rows.last()).map(|row| row.label.clone());
    }

    fn open(&mut self, row: Option<&Group>, level: Level) {
        if !matches!(self.level, Level::Function | Level::Object) {
            let Some(row) = row else { return };
            self.path.push((self.level, row.label.clone()));
        }
        (self.level, self.selected) = (level, None);
    }

    /// Starts again from the top: by type of memory if it was by struct, and the other way round.
    fn change_grouping(&mut self) {
        let top = self.path.first().map_or(self.level, |&(level, _)| level);
        *self = Self::default();
        if top == Level::Data {
            self.level = Level::Type;
        }
    }

    fn close(&mut self) {
        if let Some((level, label)) = self.path.pop() {
            (self.level, self.selected) = (level, Some(label));
        }
    }

    fn rows<'a>(&self, profile: &'a Profile) -> (Vec<Group<'a>>, usize) {
        let mut opened = Group::whole(profile);
        for (level, label) in &self.path {
            let mut parts = opened.split(*level).into_iter();
            opened = parts.find(|part| part.label == *label).unwrap_or_default();
        }
        let mut rows = match self.level {
            Level::Data => opened.data(),
            level => opened.split(level),
        };
        // It is often the largest, but nobody came for it.
        rows.sort_by_key(|row| self.level == Level::Type && row.is_unexplained());
        let selected = rows
            .iter()
            .position(|row| Some(&row.label) == self.selected.as_ref());
        (rows, selected.unwrap_or(0))
    }
}

/// For a type it looks two levels down, so that it already has fields.
fn preview<'a>(row: &Group<'a>, level: Level) -> Vec<Group<'a>> {
    let below = row.level_below(level);
    if level != Level::Type || below != Level::Name {
        return row.split(below);
    }
    let mut fields = Vec::new();
    for name in row.split(Level::Name) {
        for mut field in name.split(Level::Field) {
            field.label = format!("{}  {}", name.label, field.label);
            fields.push(field);
        }
    }
    fields.sort_by_key(|field| std::cmp::Reverse(field.counts.period));
    fields
}
