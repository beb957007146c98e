// SPDX-License-Identifier: GPL-2.0

//! `addrinfo lookup`: reads questions, asks the running kernel, and prints the answers in order.

use super::{
    options::Assertions,
    words::{Item, Words},
};
use crate::{messages::complain, view};
use addrinfo::{kernel::Kernel, source::lookup::Lookup};
use anyhow::{anyhow, Context, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::{
    ffi::OsString,
    io::{self, BufWriter, IsTerminal, Read, Write},
    os::unix::ffi::OsStrExt,
    process::ExitCode,
};

const READ_SIZE: usize = 1 << 20;
const EXAMPLES: &str = "\
Examples:
  addrinfo lookup ffff888003a1c0c8 init_task+0x10
  addrinfo lookup --cpu 1 runqueues+64
  dmesg | grep -oE 'ff[0-9a-f]{14}' | addrinfo lookup --json

It needs the perf_addrinfo module and CAP_PERFMON. The exit status is 1 if any
word could not be answered.";

/// Ask the running kernel what some addresses are now
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Print one JSON object on each line
    #[arg(long)]
    json: bool,

    /// Whose copy the name of a per-CPU variable stands for
    #[arg(long, value_name = "N", default_value_t = 0)]
    cpu: u32,

    #[command(flatten)]
    assertions: Assertions,

    /// In hexadecimal, or SYMBOL[+OFFSET]. With none, or with -, standard input is read
    #[arg(value_name = "ADDR", allow_negative_numbers = true)]
    addresses: Vec<OsString>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let mut session = Session {
        options,
        lookup: Lookup::open(Kernel::running(&options.assertions.types))?,
        words: Words::new(),
        status: ExitCode::SUCCESS,
    };
    session.lookup.kernel.check_assertions()?;
    if options.addresses.is_empty() {
        session.read_standard_input()?;
    }
    for (number, argument) in (1..).zip(&options.addresses) {
        if argument == "-" {
            session.read_standard_input()?;
        } else {
            session.words.add_argument(number, argument.as_bytes());
        }
    }
    session.finish()?;
    super::remark_on_assertions(&[&session.lookup.kernel]);
    Ok(session.status)
}

struct Session<'a> {
    options: &'a Options,
    lookup: Lookup,
    words: Words,
    status: ExitCode,
}

impl Session<'_> {
    /// Answers what has arrived before it waits for more, so that it can follow a log.
    fn read_standard_input(&mut self) -> Result<()> {
        self.finish()?;
        self.words = Words::new();
        if io::stdin().is_terminal() {
            complain("type or paste addresses, and end with Ctrl-D");
        }

        let mut input = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .build(io::stdin());
        let mut buffer = vec![0; READ_SIZE];
        loop {
            match input
                .read(&mut buffer)
                .context("cannot read standard input")?
            {
                0 => return self.finish(),
                size => self.words.add(&buffer[..size]),
            }
            self.answer()?;
        }
    }

    fn finish(&mut self) -> Result<()> {
        self.words.end_line();
        self.answer()
    }

    fn answer(&mut self) -> Result<()> {
        let items = self.words.take();
        if items.is_empty() {
            return Ok(());
        }
        self.lookup.forget_what_may_have_changed();
        let addresses: Vec<_> = items.iter().map(|item| self.address_of(item)).collect();
        let known: Vec<u64> = addresses.iter().flatten().copied().collect();
        let mut answers = self.lookup.look_up(&known)?;

        let write = match self.options.json {
            true => view::json::write,
            false => view::plain::write,
        };
        let mut out = BufWriter::new(io::stdout().lock());
        for (item, address) in items.iter().zip(addresses) {
            match address {
                Err(reason) => {
                    out.flush()?;
                    complain(format_args!(
                        "{}: '{}' {reason:#}",
                        item.position, item.word
                    ));
                    self.status = ExitCode::FAILURE;
                }
                Ok(address) => answers
                    .next()
                    .map_or(Ok(()), |answer| write(&mut out, address, &answer))
                    .context("cannot write the answers")?,
            }
        }
        out.flush().context("cannot write the answers")
    }

    fn address_of(&self, item: &Item) -> Result<u64> {
        let question = item.question.as_ref().map_err(|&reason| anyhow!(reason))?;
        self.lookup.resolve(question, self.options.cpu)
    }
}
