// SPDX-License-Identifier: GPL-2.0

//! One JSON object on each line.

use crate::answer::Answer;
use serde::Serialize;
use serde_json::{ser::Formatter, Serializer};
use std::io::{self, Write};

/// A string, since a JSON number cannot hold all 64 bits.
pub struct Hex(pub u64);

impl Serialize for Hex {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:#x}", self.0))
    }
}

pub fn write(out: &mut dyn Write, answer: &Answer) -> io::Result<()> {
    #[derive(Serialize)]
    struct Addressed<'a> {
        addr: Hex,
        #[serde(flatten)]
        answer: &'a Answer,
    }
    write_line(
        out,
        &Addressed {
            addr: Hex(answer.addr),
            answer,
        },
    )
}

pub fn write_line(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut Serializer::with_formatter(&mut *out, OnlyAscii))?;
    out.write_all(b"\n")
}

/// JSON allows some control characters raw, and people do read it in terminals.
struct OnlyAscii;

impl Formatter for OnlyAscii {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if text.bytes().all(|byte| byte <= b'~') {
            return out.write_all(text.as_bytes());
        }
        text.encode_utf16()
            .try_for_each(|unit| match u8::try_from(unit) {
                Ok(byte @ ..=b'~') => out.write_all(&[byte]),
                _ => write!(out, "\\u{unit:04x}"),
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(answer: &Answer) -> String {
        let mut out = Vec::new();
        write(&mut out, answer).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn keys_that_do_not_apply_are_left_out() {
        let answer = Answer {
            addr: 0xffff88801f42d040,
            address_type: "linear",
            kind: Some("percpu"),
            cpu: Some(1),
            symbol: Some("runqueues".into()),
            offset: Some(64),
            ..Answer::default()
        };
        let expected = concat!(
            r#"{"addr":"0xffff88801f42d040","type":"linear","kind":"percpu","cpu":1,"#,
            r#""symbol":"runqueues","offset":64}"#,
            "\n"
        );
        assert_eq!(line(&answer), expected);
    }

    #[test]
    fn any_name_comes_back_whole_from_plain_ascii() {
        let name = "\x1b[2J\"\\\x7f\u{9b}\u{1f980}";
        let answer = Answer {
            name: Some(name.into()),
            ..Answer::default()
        };
        let line = line(&answer);
        assert!(line.trim_end().bytes().all(|byte| byte.is_ascii_graphic()));
        let parsed: serde_json::Value = serde_json::from_str(&line).unwrap();
        assert_eq!(parsed["name"], name);
    }
}
