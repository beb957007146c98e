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
    profile::{sharing::USUAL_LINE_SIZE, Background, Detail, Profile, Subject},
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
    /// It is gone once sampling has ended.
    namer: Option<Background>,
    /// What is being named is from before the counts were restarted.
    is_outdated: bool,
    refreshed: Instant,
    kernel: Option<Kernel>,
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
        ..Detail::default()
    };
    let streams = if has_screen {
        Streams::BehindScreen
    } else {
        Streams::ToStandardError
    };
    let subjects = set.subjects();
    let signals = Signals::catch()?;
    let mut session = Session {
        namer: Some(Background::start(kernel, &subjects)),
        is_outdated: false,
        refreshed: Instant::now(),
        kernel: None,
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
    super::remark_on_assertions(&Vec::from_iter(&session.kernel));
    format.write(&output, &session.profiles, USUAL_LINE_SIZE)?;
    Ok(status)
}

impl Session {
    fn wait(&mut self) -> ExitCode {
        while !self.run.is_over() {
            thread::sleep(TICK);
            // A module's names must be taken while it is there.
            self.refresh();
        }
        self.finish()
    }

    /// Somebody who has pressed a key is reading, so the screen stays when sampling ends.
    fn show(&mut self) -> Result<ExitCode> {
        let mut screen = Screen::open().context("cannot use the terminal")?;
        let mut status = None;
        screen.draw(&self.profiles, true)?;
        while !self.run.signals.have_come() {
            let mut is_stale = match screen.wait(&self.profiles, TICK)? {
                Request::Quit => break,
                Request::Clear if status.is_none() => {
                    self.collector.take();
                    self.is_outdated = self.namer.as_ref().is_some_and(Background::is_busy);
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
            }
            if self.refresh() || is_stale {
                screen.draw(&self.profiles, status.is_none())?;
            }
        }
        Ok(status.unwrap_or_else(|| self.finish()))
    }

    /// Says whether the profiles have changed.
    fn refresh(&mut self) -> bool {
        let Some(namer) = &mut self.namer else {
            return false;
        };
        let named = namer.take();
        if !namer.is_busy() && self.refreshed.elapsed() >= REFRESH {
            namer.give(self.collector.take());
            self.refreshed = Instant::now();
        }
        named.map(|named| self.add(named)).is_some()
    }

    fn add(&mut self, named: Vec<Profile>) {
        if !std::mem::take(&mut self.is_outdated) {
            let idle_time = self.idle_time.as_ref().and_then(IdleTime::share);
            for (profile, more) in self.profiles.iter_mut().zip(named) {
                profile.absorb(more);
                profile.idle_time = idle_time;
            }
        }
    }

    fn finish(&mut self) -> ExitCode {
        self.collector.stop();
        // Naming and the end of a command take time, which was not sampled.
        let idle_time = self.idle_time.take().as_ref().and_then(IdleTime::share);
        if let Some(mut namer) = self.namer.take() {
            namer.give(self.collector.take());
            let (named, kernel) = namer.finish();
            named.into_iter().for_each(|profiles| self.add(profiles));
            self.kernel = Some(kernel);
        }
        (self.profiles.iter_mut()).for_each(|profile| profile.idle_time = idle_time);
        self.run.finish()
    }
}
