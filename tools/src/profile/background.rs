// SPDX-License-Identifier: GPL-2.0

//! Names samples on a thread of its own, so that a live view never waits for that.

use super::{sharing::Trace, Profile, Subject, Tally};
use crate::kernel::Kernel;
use std::{
    sync::mpsc::{self, Receiver, Sender},
    thread::{self, JoinHandle},
};

/// Holds what has been made of one tally.
pub struct Named {
    /// One for each event.
    pub profiles: Vec<Profile>,
    /// It is empty without [`Detail::accesses`](super::Detail::accesses).
    pub trace: Trace,
}

/// Turns one tally at a time into profiles.
pub struct Background {
    tallies: Sender<Tally>,
    profiles: Receiver<Named>,
    thread: JoinHandle<Kernel>,
    is_busy: bool,
}

impl Background {
    /// Starts the thread, which has `kernel` until [`finish`](Self::finish).
    pub fn start(mut kernel: Kernel, subjects: &[Subject]) -> Self {
        let ((tallies, to_name), (named, profiles)) = (mpsc::channel(), mpsc::channel());
        let subjects = subjects.to_vec();
        let thread = thread::spawn(move || {
            for tally in to_name {
                kernel.forget_what_has_changed();
                let mut profiles = Profile::of_each(&subjects);
                profiles.iter_mut().for_each(|one| one.add(&tally, &kernel));
                let trace = Trace::of(&tally, &subjects, &kernel);
                // Nobody listens once the program is ending.
                let _ = named.send(Named { profiles, trace });
            }
            kernel
        });
        Self {
            tallies,
            profiles,
            thread,
            is_busy: false,
        }
    }

    /// Says whether it has a tally whose profiles have not been taken.
    pub fn is_busy(&self) -> bool {
        self.is_busy
    }

    /// Hands it samples to name.
    pub fn give(&mut self, tally: Tally) {
        // If the thread has panicked, `finish` says so.
        self.is_busy = self.tallies.send(tally).is_ok();
    }

    /// Takes the profiles of the last tally, if they are ready.
    pub fn take(&mut self) -> Option<Named> {
        let profiles = self.profiles.try_recv().ok()?;
        self.is_busy = false;
        Some(profiles)
    }

    /// Waits for all that it was given, and gives that and the kernel back.
    pub fn finish(self) -> (Vec<Named>, Kernel) {
        drop(self.tallies);
        match self.thread.join() {
            Ok(kernel) => (self.profiles.iter().collect(), kernel),
            Err(panic) => std::panic::resume_unwind(panic),
        }
    }
}
