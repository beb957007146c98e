// SPDX-License-Identifier: GPL-2.0

//! The counters that an open file of the device owns.

use super::{
    counter::{tracepoint_id, Counter},
    hook::{CounterHook, Session},
    request::{Request, COUNTERS_MAX, IOC_ADD_COUNTER, IOC_TRACEPOINT},
};
use crate::abstractions::{
    backend::Client,
    perf::{self, Classifier},
};
use kernel::{
    new_mutex,
    prelude::*,
    sync::{Arc, Mutex},
    task::might_sleep,
    uaccess::UserSlice,
};

/// The counters of one file. They end with it, however its owner does.
#[pin_data]
pub(crate) struct CounterClient<T: Classifier> {
    hook: Arc<CounterHook<T>>,
    #[pin]
    counters: Mutex<Counters<T>>,
    /// The file's session. There is none until the first question, since it costs the whole
    /// machine.
    #[pin]
    session: Mutex<Option<Arc<Session<T>>>>,
}

struct Counters<T: Classifier>(KVVec<Pin<KBox<Counter<T>>>>);

impl<T: Classifier> Drop for Counters<T> {
    fn drop(&mut self) {
        while self.0.pop().is_some() {
            might_sleep();
        }
    }
}

impl<T: Classifier> Client for CounterClient<T> {
    fn prepare_lookup(&self) -> Result {
        self.session().map(drop)
    }

    fn ioctl(&self, command: u32, argument: UserPtr) -> Result<isize> {
        match command {
            IOC_ADD_COUNTER => self.add_counter(argument).map(|()| 0),
            IOC_TRACEPOINT => Ok(tracepoint_id() as isize),
            _ => Err(ENOTTY),
        }
    }
}

impl<T: Classifier> CounterClient<T> {
    pub(super) fn new(hook: Arc<CounterHook<T>>) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            hook,
            counters <- new_mutex!(Counters(KVVec::new())),
            session <- new_mutex!(None),
        })
    }

    fn session(&self) -> Result<Arc<Session<T>>> {
        let mut session = self.session.lock();
        if let Some(session) = &*session {
            return Ok(session.clone());
        }
        let new = Arc::new(Session::new(self.hook.clone())?, GFP_KERNEL)?;
        Ok(session.insert(new).clone())
    }

    fn add_counter(&self, argument: UserPtr) -> Result {
        perf::check_may_monitor_kernel()?;
        let session = self.session()?;
        let request = UserSlice::new(argument, size_of::<Request>())
            .reader()
            .read()?;
        let mut counters = self.counters.lock();
        if counters.0.len() >= COUNTERS_MAX {
            return Err(ENOSPC);
        }
        let counter = Counter::new(session, &request)?;
        Ok(counters.0.push(counter, GFP_KERNEL_ACCOUNT)?)
    }
}
