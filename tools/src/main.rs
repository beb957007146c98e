// SPDX-License-Identifier: GPL-2.0

//! The `addrinfo` command.

mod answer;
mod input;
mod live;
mod lookup;
mod record;
mod text;
mod view;

use clap::{Parser, Subcommand};
use std::{io, process::ExitCode};

/// Says what a kernel address is.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Lookup(lookup::Options),
}

fn main() -> ExitCode {
    let result = match Arguments::parse().command {
        Command::Lookup(options) => lookup::run(&options),
    };
    result.unwrap_or_else(|error| {
        let kind = error.downcast_ref().map(io::Error::kind);
        if kind == Some(io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        text::complain(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}
