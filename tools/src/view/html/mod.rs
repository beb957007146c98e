// SPDX-License-Identifier: GPL-2.0

//! A profile as one page that needs nothing else. It has no script, and its policy forbids any.

mod icicle;
mod structs;

use super::{
    summary::{headline, where_no_address},
    table,
};
use crate::{model::Profile, text::ForTerminal};
use maud::{html, PreEscaped, DOCTYPE};
use std::io::{self, Write};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

pub fn write(out: &mut dyn Write, profile: &Profile, line_size: u64) -> io::Result<()> {
    let layouts = structs::hottest(profile);
    let everything = as_text(|text| table::write(text, profile, true));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width";
                link rel="icon" href="data:,";
                title { "addrinfo: " (safe(&profile.source)) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "Kernel data accesses" }
                p { (safe(&headline(profile))) br; (safe(&where_no_address(profile).unwrap_or_default())) }
                h2 { "By type, name and field" }
                p.hint { "Height is the share of the samples that have an address. Blue is read, and orange written. Point at a box for its figures." }
                (icicle::draw(profile, &layouts))
                details { summary { "Every row" } pre { (everything) } }
                (structs::draw(&layouts, line_size))
            }
        }
    };
    writeln!(out, "{}", page.into_string())
}

/// maud escapes markup. This deals with control and direction characters.
fn safe(text: &str) -> String {
    ForTerminal(text).to_string()
}

fn as_text(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> String {
    let mut text = Vec::new();
    // Writing to memory cannot fail.
    let _ = write(&mut text);
    String::from_utf8_lossy(&text).into()
}
