// SPDX-License-Identifier: GPL-2.0

//! `/dev/perf_addrinfo` on a kernel without the patches, where a file can also own counters.

use crate::{
    abstractions::{
        device::OpenFile,
        hook::Session,
        stock::{
            counter::{tracepoint_id, Counter},
            request::{Request, COUNTERS_MAX, IOC_ADD_COUNTER, IOC_TRACEPOINT},
        },
        uapi::IOC_LOOKUP,
    },
    lookup::{check_may_ask, Hook, LookupFile},
    running_kernel::RunningKernel,
};
use kernel::{
    iov::IovIterDest,
    new_mutex,
    prelude::*,
    sync::{Arc, Mutex},
    task::might_sleep,
    uaccess::UserSlice,
};

/// One open file of the device. Its counters end with it, however its owner does.
#[pin_data]
pub(crate) struct CounterFile {
    hook: Hook,
    lookups: Pin<KBox<LookupFile>>,
    #[pin]
    counters: Mutex<Counters>,
    /// None until the first question, since it costs the whole machine.
    #[pin]
    session: Mutex<Option<Arc<Session<RunningKernel>>>>,
}

struct Counters(KVVec<Pin<KBox<Counter<RunningKernel>>>>);

impl Drop for Counters {
    fn drop(&mut self) {
        while self.0.pop().is_some() {
            might_sleep();
        }
    }
}

impl OpenFile for CounterFile {
    type Owner = crate::LocalModule;
    type Shared = Hook;

    fn open(hook: &Hook) -> Result<Pin<KBox<Self>>> {
        let lookups = LookupFile::open(hook)?;
        let file = pin_init!(Self {
            hook: hook.clone(),
            lookups,
            counters <- new_mutex!(Counters(KVVec::new())),
            session <- new_mutex!(None),
        });
        KBox::pin_init(file, GFP_KERNEL)
    }

    fn read(&self, position: &mut i64, destination: &mut IovIterDest<'_>) -> Result<usize> {
        self.lookups.read(position, destination)
    }

    fn ioctl(&self, command: u32, argument: UserPtr) -> Result<isize> {
        match command {
            IOC_LOOKUP => {
                let _session = self.session()?;
                self.lookups.ioctl(command, argument)
            }
            IOC_ADD_COUNTER => self.add_counter(argument).map(|()| 0),
            IOC_TRACEPOINT => Ok(tracepoint_id() as isize),
            _ => Err(ENOTTY),
        }
    }
}

impl CounterFile {
    /// Checks each time who is asking, since a file can be passed on.
    fn session(&self) -> Result<Arc<Session<RunningKernel>>> {
        check_may_ask()?;
        let mut session = self.session.lock();
        if let Some(session) = &*session {
            return Ok(session.clone());
        }
        let new = Arc::new(Session::new(self.hook.clone())?, GFP_KERNEL)?;
        Ok(session.insert(new).clone())
    }

    fn add_counter(&self, argument: UserPtr) -> Result {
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
