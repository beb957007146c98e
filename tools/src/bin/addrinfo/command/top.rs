// SPDX-License-Identifier: GPL-2.0

//! `addrinfo top`: samples the running kernel.

use super::{
    format::{Format, FormatOptions},
    options::Assertions,
    run::{Run, TICK},
    sampling_options::SamplingOptions,
    workload::{Signals, Streams},
};
use crate::{
    messages::complain,
    view::terminal::{Request, Screen},
};
use addrinfo::{
    kernel::Kernel,
    profile::{sharing::USUAL_LINE_SIZE, Detail, Profile, Subject},
    source::sampling::{Collector, IdleTime, Reading},
};
use anyhow::{Context, Result};
use std::{
    ffi::OsString,
    io::{self, IsTerminal},
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

const EXAMPLES: &str = "\
Examples:
  addrinfo top                                the whole machine, live
  addrinfo top -p 1234 -C 0-3                 one process, on four CPUs
  addrinfo top -- find /usr -name core        one command, from start to end
  addrinfo top --duration 10 --pprof -o out.pb.gz

It needs the perf_addrinfo module and CAP_PERFMON, or on Debian CAP_SYS_ADMIN.
Without a terminal it prints the table once: after the command or the duration,
or else after 5 seconds.
The exit status is the command's, if that ends by itself.";
const UNATTENDED: Duration = Duration::from_secs(5);
const REFRESH: Duration = Duration::from_secs(1);

/// Show which kernel data is being used now
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    #[command(flatten)]
    sampling: SamplingOptions,

    /// Print the table once, even on a terminal
    #[arg(long)]
    stdio: bool,

    #[command(flatten)]
    assertions: Assertions,

    /// Profile this. Its output goes to standard error
    #[arg(trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,

    #[command(flatten)]
    format: FormatOptions,
}

struct Session {
    kernel: Kernel,
    collector: Collector,
    subjects: Vec<Subject>,
    profiles: Vec<Profile>,
    idle_time: Option<IdleTime>,
    run: Run,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let format = &options.format;
    let output = format.open(format.file_after_flag(), &[])?;
    let has_screen = format.format() == Format::Text
        && !options.stdio
        && output.is_terminal()
        && Screen::is_possible();
    let reading = match format.wants_callers() {
        true => Reading::WithCallers,
        false => Reading::Samples,
    };
    let (counters, target, set) = options
        .sampling
        .open(!options.command.is_empty(), reading)?;

    // Before sampling, or the profile would show this work.
    let kernel = Kernel::running(&options.assertions.types);
    kernel.prepare();
    kernel.check_assertions()?;

    let unattended = Some(UNATTENDED).filter(|_| !has_screen && options.command.is_empty());
    let duration = options.sampling.duration.or(unattended);
    if let Some(duration) = duration.filter(|_| !has_screen && io::stderr().is_terminal()) {
        complain(format_args!("sampling for {duration:?}, or until Ctrl-C"));
    }
    let detail = Detail {
        callers: format.wants_callers(),
        objects: has_screen,
        accesses: false,
    };
    let streams = if has_screen {
        Streams::BehindScreen
    } else {
        Streams::ToStandardError
    };
    let subjects = set.subjects();
    let signals = Signals::catch()?;
    let mut session = Session {
        kernel,
        collector: Collector::start(counters, &target, detail)?,
        profiles: Profile::of_each(&subjects),
        subjects,
        idle_time: IdleTime::from_now(&target),
        run: Run::start(signals, target, &options.command, streams, duration)?,
    };
    let status = if has_screen {
        session.show()?
    } else {
        session.wait()
    };

    drop(session.run);
    super::remark_on_assertions(&[&session.kernel]);
    format.write(&output, &session.profiles, USUAL_LINE_SIZE)?;
    Ok(status)
}

impl Session {
    fn wait(&mut self) -> ExitCode {
        let mut refreshed = Instant::now();
        while !self.run.is_over() {
            thread::sleep(TICK);
            // A module's names must be taken while it is there.
            if refreshed.elapsed() >= REFRESH {
                self.take_samples();
                refreshed = Instant::now();
            }
        }
        self.finish()
    }

    /// Somebody who has pressed a key is reading, so the screen stays when sampling ends.
    fn show(&mut self) -> Result<ExitCode> {
        let mut screen = Screen::open().context("cannot use the terminal")?;
        let (mut status, mut refreshed) = (None, Instant::now());
        screen.draw(&self.profiles, true)?;
        while !self.run.signals.have_come() {
            let mut is_stale = match screen.wait(&self.profiles, TICK)? {
                Request::Quit => break,
                Request::Clear if status.is_none() => {
                    self.collector.take();
                    self.profiles = Profile::of_each(&self.subjects);
                    self.idle_time.iter_mut().for_each(IdleTime::restart);
                    true
                }
                request => matches!(request, Request::Redraw),
            };
            if status.is_none() && self.run.is_over() {
                (status, is_stale) = (Some(self.finish()), true);
                if !screen.was_touched {
                    break;
                }
                complain("sampling has ended");
            } else if status.is_none() && refreshed.elapsed() >= REFRESH {
                self.take_samples();
                (refreshed, is_stale) = (Instant::now(), true);
            }
            if is_stale {
                screen.draw(&self.profiles, status.is_none())?;
            }
        }
        Ok(status.unwrap_or_else(|| self.finish()))
    }

    fn take_samples(&mut self) {
        let tally = self.collector.take();
        self.kernel.forget_what_has_changed();
        let idle_time = self.idle_time.as_ref().and_then(IdleTime::share);
        for profile in &mut self.profiles {
            profile.add(&tally, &self.kernel);
            profile.idle_time = idle_time;
        }
    }

    fn finish(&mut self) -> ExitCode {
        self.collector.stop();
        // A command may be slow to end, and that time was not sampled.
        self.take_samples();
        self.run.finish()
    }
}
