// SPDX-License-Identifier: GPL-2.0

//! `addrinfo top`: samples the running kernel.

use super::{
    analysis::USUAL_LINE_SIZE,
    format::{Format, FormatOptions},
    options::Assertions,
    workload::{Signals, Workload},
};
use crate::{
    cpus::Cpus,
    kernel::{Kernel, Running},
    model::{Detail, Profile},
    sampling::{self, Collector, Counters, Target},
    text,
    view::terminal::{Request, Screen},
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

It needs the perf_addrinfo module and CAP_PERFMON. Without a terminal it prints
the table once: after the command or the duration, or else after 5 seconds.
The exit status is the command's, if that ends by itself.";
const UNATTENDED: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(50);
const REFRESH: Duration = Duration::from_secs(1);

/// Show which kernel data is being used now
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Only these processes, and what they start
    #[arg(short, long = "pid", value_name = "PID", value_delimiter = ',', value_parser = parse_pid)]
    pids: Vec<i32>,

    /// Only these CPUs, such as 0-3,8
    #[arg(short = 'C', long, alias = "cpu")]
    cpus: Option<Cpus>,

    /// Every task, though there is a command. With -p or -C too, a command only sets the time
    #[arg(short, long, conflicts_with = "pids")]
    all_cpus: bool,

    /// Sample this, and not the best that the machine has
    #[arg(short, long = "event", value_name = "EVENT")]
    events: Vec<String>,

    /// Samples in each second on each CPU, up to the kernel's limit
    #[arg(short = 'F', long, value_name = "HZ", default_value_t = 2000, value_parser = clap::value_parser!(u64).range(1..))]
    freq: u64,

    /// Stop after this many seconds. 500ms and 2m work too
    #[arg(short, long, value_name = "S", value_parser = parse_duration)]
    duration: Option<Duration>,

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
    profile: Profile,
    target: Target,
    workload: Option<Workload>,
    deadline: Option<Instant>,
    signals: Signals,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let format = &options.format;
    let output = format.open(format.file_after_flag(), &[])?;
    let has_screen = format.format() == Format::Text
        && !options.stdio
        && output.is_terminal()
        && Screen::is_possible();
    let only_command = !options.command.is_empty() && !options.all_cpus && options.cpus.is_none();
    let target = Target::new(&options.pids, options.cpus.as_ref(), only_command)?;
    let sources = match options.events[..] {
        [] => sampling::candidates(),
        _ => vec![sampling::named(&options.events)?],
    };
    sampling::probe()?;
    let (counters, source) =
        Counters::open(sources, &target, options.freq, format.wants_callers())?;

    // Before sampling, or the profile would show this work.
    let kernel = Kernel::new(Running::new(), &options.assertions.types);
    kernel.prepare();
    kernel.check_assertions()?;

    let unattended = Some(UNATTENDED).filter(|_| !has_screen && options.command.is_empty());
    let duration = options.duration.or(unattended);
    if let Some(duration) = duration.filter(|_| !has_screen && io::stderr().is_terminal()) {
        text::complain(format_args!("sampling for {duration:?}, or until Ctrl-C"));
    }
    let detail = Detail {
        callers: format.wants_callers(),
        objects: has_screen,
        accesses: false,
    };
    let mut session = Session {
        kernel,
        signals: Signals::catch()?,
        collector: Collector::start(counters, &target, detail)?,
        profile: Profile::new(source.description),
        target,
        workload: options
            .command
            .split_first()
            .map(|(program, rest)| Workload::start(program, rest, has_screen))
            .transpose()?,
        deadline: duration.and_then(|duration| Instant::now().checked_add(duration)),
    };
    let status = if has_screen {
        session.show()?
    } else {
        session.wait()
    };

    drop(session.workload);
    super::remark_on_assertions(&[&session.kernel]);
    format.write(&output, &session.profile, USUAL_LINE_SIZE)?;
    Ok(status)
}

impl Session {
    fn wait(&mut self) -> ExitCode {
        let mut refreshed = Instant::now();
        while !self.is_over() {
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
        screen.draw(&self.profile, true)?;
        while !self.signals.have_come() {
            let mut is_stale = match screen.wait(&self.profile, TICK)? {
                Request::Quit => break,
                Request::Clear if status.is_none() => {
                    self.collector.take();
                    self.profile = Profile::new(std::mem::take(&mut self.profile.source));
                    true
                }
                request => matches!(request, Request::Redraw),
            };
            if status.is_none() && self.is_over() {
                (status, is_stale) = (Some(self.finish()), true);
                if !screen.was_touched {
                    break;
                }
                text::complain("sampling has ended");
            } else if status.is_none() && refreshed.elapsed() >= REFRESH {
                self.take_samples();
                (refreshed, is_stale) = (Instant::now(), true);
            }
            if is_stale {
                screen.draw(&self.profile, status.is_none())?;
            }
        }
        Ok(status.unwrap_or_else(|| self.finish()))
    }

    fn is_over(&mut self) -> bool {
        self.signals.have_come()
            || self
                .deadline
                .is_some_and(|deadline| Instant::now() >= deadline)
            || self
                .workload
                .as_mut()
                .is_some_and(|workload| workload.status().is_some())
            || self.target.has_ended()
    }

    fn take_samples(&mut self) {
        let tally = self.collector.take();
        self.kernel.forget_what_has_changed();
        self.profile.add(&tally, &self.kernel, &[]);
    }

    fn finish(&mut self) -> ExitCode {
        self.collector.stop();
        let status = self.workload.as_mut().and_then(Workload::status);
        self.workload.iter_mut().for_each(Workload::stop);
        self.take_samples();
        status
            .filter(|_| !self.signals.have_come())
            .unwrap_or(ExitCode::SUCCESS)
    }
}

fn parse_pid(typed: &str) -> Result<i32> {
    typed
        .trim()
        .parse()
        .ok()
        .filter(|&pid| pid > 0)
        .context("not the id of a process")
}

fn parse_duration(typed: &str) -> Result<Duration> {
    let typed = typed.trim().to_ascii_lowercase();
    let number = typed.trim_end_matches(char::is_alphabetic);
    let unit = match &typed[number.len()..] {
        "ms" => Some(0.001),
        "" | "s" | "sec" => Some(1.0),
        "m" | "min" => Some(60.0),
        "h" => Some(3600.0),
        _ => None,
    };
    let seconds = unit
        .zip(number.trim().parse::<f64>().ok())
        .map(|(unit, count)| unit * count);
    let duration = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .context("not a time above zero, such as 10, 0.5 or 2m")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_may_have_a_unit() {
        for (typed, milliseconds) in [
            ("10", 10_000),
            (".5", 500),
            (" 3 S", 3000),
            ("250ms", 250),
            ("2m", 120_000),
        ] {
            assert_eq!(
                parse_duration(typed).unwrap(),
                Duration::from_millis(milliseconds)
            );
        }
        for typed in ["", "0", "-1", "nan", "inf", "1e99", "5 days", "1,5"] {
            assert!(parse_duration(typed).is_err(), "{typed}");
        }
    }
}
