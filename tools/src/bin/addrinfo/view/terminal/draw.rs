// SPDX-License-Identifier: GPL-2.0

//! Draws one page: the summary, the rows, what is in the selected one, and the keys.

use super::browser::Page;
use crate::{
    text::ForTerminal,
    view::{
        columns::Columns,
        summary::full_summary,
        tree::{Group, Level},
    },
};
use addrinfo::profile::Profile;
use ratatui::{
    layout::{Constraint, Layout},
    style::{Color, Style, Stylize},
    text::Line,
    widgets::{Block, Borders, Paragraph, Row, Table, TableState, Wrap},
    Frame,
};

const KEYS: &str = "Enter open  Left back  f functions  o objects";

pub struct Contents<'a> {
    pub profile: &'a Profile,
    pub page: &'a Page<'a>,
    pub is_live: bool,
    pub has_colour: bool,
    pub note: Option<String>,
}

impl Contents<'_> {
    pub fn draw(&self, frame: &mut Frame) {
        let (page, area) = (self.page, frame.area());
        let mut notes: Vec<_> = full_summary(self.profile)
            .iter()
            .map(|line| safe(line))
            .collect();
        let headline = notes.remove(0);
        let headline_height = 1 + u16::from(headline.width() > area.width.into());
        let notes_height = notes.len().max(1) as u16;
        let room = area
            .height
            .saturating_sub(headline_height + notes_height + 1);
        let most = if page.preview.is_empty() {
            room
        } else {
            room * 3 / 5
        };
        let heights = [
            headline_height,
            notes_height,
            (page.rows.len() + 2).min(most.into()) as u16,
        ]
        .map(Constraint::Length);
        let [first, second, list, preview, footer] = Layout::vertical(
            heights
                .into_iter()
                .chain([Constraint::Fill(1), Constraint::Length(1)]),
        )
        .areas(area);

        frame.render_widget(
            Paragraph::new(headline.bold()).wrap(Wrap { trim: true }),
            first,
        );
        frame.render_widget(Paragraph::new(notes), second);

        let title = match page.level {
            Level::Type => "type",
            Level::Name => "name",
            Level::Field => "field",
            Level::Function => "function",
            Level::Object => "object",
        };
        let path: Vec<_> = ["all"]
            .into_iter()
            .chain(page.path.iter().map(String::as_str))
            .collect();
        let table = self
            .table(&page.rows, &path.join(" > "), title)
            .row_highlight_style(Style::new().reversed());
        frame.render_stateful_widget(
            table,
            list,
            &mut TableState::new().with_selected(page.selected),
        );
        if let Some(row) = page
            .rows
            .get(page.selected)
            .filter(|_| !page.preview.is_empty())
        {
            let shown = &page.preview[..page.preview.len().min(preview.height.into())];
            frame.render_widget(
                self.table(shown, &format!("hottest in {}", row.title()), ""),
                preview,
            );
        }

        let keys = format!(
            "{KEYS}{}{}  q quit",
            if self.profile.is_one_of_several {
                "  Tab event"
            } else {
                ""
            },
            if self.is_live { "  z zero" } else { "" }
        );
        let note = self
            .note
            .as_deref()
            .unwrap_or_default()
            .trim_start_matches("addrinfo:")
            .trim_end();
        frame.render_widget(
            safe(&format!("{keys}  {note}")).style(self.accent()),
            footer,
        );
    }

    fn table(&self, groups: &[Group], title: &str, label_title: &str) -> Table<'static> {
        let columns = Columns::for_total(&self.profile.totals.all);
        let titles: Vec<_> = columns
            .titles()
            .map(|(title, _)| title.to_owned())
            .collect();
        // No row has a wider figure than the total.
        let widest = columns.cells(&self.profile.totals.all);
        let widths = titles
            .iter()
            .zip(&widest)
            .map(|(title, cell)| Constraint::Length(title.len().max(cell.len()) as u16));
        let widths: Vec<_> = widths.chain([Constraint::Fill(1)]).collect();
        let row = |figures: Vec<String>, label: &str| {
            Row::new(
                figures
                    .into_iter()
                    .map(|cell| Line::from(cell).right_aligned())
                    .chain([safe(label)]),
            )
        };
        Table::new(
            groups
                .iter()
                .map(|group| row(columns.cells(&group.counts), group.title())),
            widths,
        )
        .header(row(titles, label_title).style(self.accent()))
        .column_spacing(2)
        .block(
            Block::new()
                .borders(Borders::TOP)
                .title(safe(&format!("{title} ")).bold()),
        )
    }

    fn accent(&self) -> Style {
        if self.has_colour {
            Style::new().fg(Color::Cyan)
        } else {
            Style::new()
        }
    }
}

fn safe(text: &str) -> Line<'static> {
    Line::from(ForTerminal(text).to_string())
}
