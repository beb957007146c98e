// SPDX-License-Identifier: GPL-2.0

//! The `addrinfo` command.
//!
//! Data comes from `recording`, `sampling` and `live`. `kernel` and `types` name it, `model` adds
//! it up, and `view` shows it. Only `command` knows them all.

mod abi;
mod answer;
mod bytes;
mod callers;
mod command;
mod cpus;
mod data_source;
mod device;
mod event_name;
mod input;
mod kernel;
mod live;
mod model;
mod output;
mod record;
mod recording;
mod sample;
mod sampling;
mod text;
mod tracepoint;
mod types;
mod view;

use clap::Parser;
use std::{io, process::ExitCode};

fn main() -> ExitCode {
    command::Arguments::parse().run().unwrap_or_else(|error| {
        let kind = error.downcast_ref().map(io::Error::kind);
        if kind == Some(io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        text::complain(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}
