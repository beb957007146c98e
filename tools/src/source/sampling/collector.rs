// SPDX-License-Identifier: GPL-2.0

//! Empties the ring buffers on a thread of its own, so that a slow screen loses no samples.

use super::Target;
use crate::{
    kernel::{Loaded, ModuleWatch},
    profile::{Detail, Tally},
};
use anyhow::Result;
use std::{
    sync::{
        atomic::{AtomicBool, Ordering},
        Arc, Mutex, MutexGuard, PoisonError,
    },
    thread::{self, JoinHandle},
};

const PATIENCE_MS: i32 = 100;
const LEAST_NICE: i32 = -20;

/// Gives a [`Collector`] what the kernel has gathered.
pub trait Feed: Send + 'static {
    /// Has the samples that it will count carry the names of their tasks and cgroups.
    fn name_tasks(&mut self, _target: &Target) -> Result<()> {
        Ok(())
    }

    /// Starts gathering or, if the target is a command, lets that start with its program.
    fn start(&mut self, target: &Target) -> Result<()>;

    /// Returns when there is much to take, or after `milliseconds`.
    fn wait(&self, milliseconds: i32);

    /// Counts what there is.
    fn drain(&mut self, tally: &mut Tally);

    /// Stops, and counts the rest.
    fn finish(self, tally: &mut Tally);
}

struct Tallies {
    /// Those that were ended by a module that came or went.
    closed: Vec<Tally>,
    open: Tally,
}

struct Shared {
    tallies: Mutex<Tallies>,
    should_stop: AtomicBool,
}

impl Shared {
    fn tallies(&self) -> MutexGuard<'_, Tallies> {
        self.tallies.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Has `drain` count into a tally that knows only modules that were there for all its samples.
    ///
    /// `before` has those from before the last draining, and so from before any of these samples.
    fn fill(&self, modules: &mut ModuleWatch, before: &mut Loaded, drain: impl FnOnce(&mut Tally)) {
        let now = modules.look().clone();
        let throughout = now.also_in(before);
        let Tallies { closed, open } = &mut *self.tallies();
        if open.loaded != throughout && open.has_samples() {
            closed.push(open.take());
        }
        drain(open);
        open.loaded = throughout.also_in(modules.look());
        *before = now;
    }
}

/// Among many busy tasks, a thread's fair share of a CPU is too little to keep the rings empty.
///
/// This takes `CAP_SYS_NICE`. Whoever lacks that is told of any loss all the same.
fn go_first() {
    // SAFETY: It touches no memory. On Linux it changes only the calling thread.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, LEAST_NICE) };
}

/// Counts samples in the background, from `start` to `stop`.
pub struct Collector {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

impl Collector {
    /// Starts the feed, and a thread that reads it.
    pub fn start(
        mut feed: impl Feed,
        target: &Target,
        detail: Detail,
        mut modules: ModuleWatch,
    ) -> Result<Self> {
        let shared = Arc::new(Shared {
            tallies: Mutex::new(Tallies {
                closed: Vec::new(),
                open: Tally::new(detail),
            }),
            should_stop: AtomicBool::new(false),
        });
        if detail.tasks {
            feed.name_tasks(target)?;
        }
        let mut before = modules.look().clone();
        feed.start(target)?;
        let own = shared.clone();
        let thread = thread::spawn(move || {
            go_first();
            while !own.should_stop.load(Ordering::Relaxed) {
                feed.wait(PATIENCE_MS);
                own.fill(&mut modules, &mut before, |tally| feed.drain(tally));
            }
            own.fill(&mut modules, &mut before, |tally| feed.finish(tally));
        });
        Ok(Self {
            shared,
            thread: Some(thread),
        })
    }

    /// Takes what has arrived since the last call, in a tally for each set of modules.
    pub fn take(&self) -> Vec<Tally> {
        let Tallies { closed, open } = &mut *self.shared.tallies();
        closed.drain(..).chain([open.take()]).collect()
    }

    /// Stops the feed. Its last samples are there to take afterwards.
    pub fn stop(&mut self) {
        self.shared.should_stop.store(true, Ordering::Relaxed);
        if let Some(Err(panic)) = self.thread.take().map(JoinHandle::join) {
            std::panic::resume_unwind(panic);
        }
    }
}
