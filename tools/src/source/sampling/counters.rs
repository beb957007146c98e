// SPDX-License-Identifier: GPL-2.0

//! Keeps the events of a set open on the CPUs that are online, and counts their samples.

use super::{
    collector::Feed,
    cpu_counters::{CpuCounters, Plan},
    event_set::{self, EventSet},
    file_limit, hotplug,
    module_counters::ModuleCounters,
    rate, refusal, ring,
    target::{self, Target, Tasks},
    task_watch::{self, TaskWatch},
    Backend,
};
use crate::{
    abi::sample::bit,
    inference::CALLERS,
    profile::{Rate, Tally},
};
use anyhow::{ensure, Result};
use std::{
    collections::BTreeMap,
    thread,
    time::{Duration, Instant},
};

/// Between two looks at the CPUs and at the kernel's limit on the rate.
const PAUSE: Duration = Duration::from_millis(50);
/// A CPU that is on its way online may refuse an event, but not so many times.
const TRIES_OF_CPU: u32 = 20;
/// A process that keeps starting threads is taken as it is after so many tries.
const TRIES_OF_THREADS: u32 = 3;

/// Holds the open events of a set, with their ring buffers. Dropping it ends the sampling.
pub struct Counters {
    plan: Plan,
    cpus: BTreeMap<u32, CpuCounters>,
    context: ring::Context,
    /// How often each CPU has refused the events since it last had them.
    refusals: BTreeMap<u32, u32>,
    looked: Option<Instant>,
}

/// Says what is done with the samples.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// They only fire `addrinfo:sample`.
    Nothing,
    /// They are read, with the innermost callers, which tell what generic code works on.
    Samples,
    /// They are read with their whole call chains.
    WithCallers,
}

impl Reading {
    /// The task and the time tell CPUs that share a line from those that take turns.
    pub(super) fn sample_bits(self) -> u64 {
        match self {
            Self::Nothing => 0,
            _ => bit::CALLCHAIN | bit::TID | bit::TIME | task_watch::cgroup_bit(),
        }
    }

    /// `before` counts the frames that come before the first caller. 0 is the kernel's own limit.
    pub(super) fn most_frames(self, before: usize) -> u16 {
        (before + CALLERS) as u16 * u16::from(self == Self::Samples)
    }
}

impl Counters {
    /// Opens the first of `sets` that works, and returns it too. No ring fills until `start`.
    pub fn open(
        backend: Backend,
        sets: Vec<EventSet>,
        target: &Target,
        rate: u64,
        reading: Reading,
    ) -> Result<(Self, EventSet)> {
        if let (Backend::Patched, Tasks::Cgroup(cgroup)) = (backend, &target.tasks) {
            refusal::check_cgroup(cgroup, target)?;
        }
        let (counters, mut set) = event_set::first_to_open(sets, |EventSet { events, .. }| {
            let most = rate::most_of(events, backend);
            let plan = || Plan {
                events: events.clone(),
                target: target.clone(),
                rate: rate::allowed(rate.min(most)),
                reading,
            };
            // A thread that starts before its parent has the events inherits none. One that starts
            // later must not get them twice, and nothing tells the two apart.
            let mut tries = 1..TRIES_OF_THREADS;
            loop {
                let pids = target.pids();
                let opened = Self::open_for(backend, plan(), &pids);
                let is_listed = |pid: &i32| pids.binary_search(pid).is_ok();
                if tries.next().is_none() || target.pids().iter().all(is_listed) {
                    break opened;
                }
            }
        })?;
        set.rate = Some(Rate {
            asked: rate,
            granted: counters.plan.rate,
        });
        Ok((counters, set))
    }

    fn open_for(backend: Backend, plan: Plan, pids: &[i32]) -> Result<Self> {
        file_limit::raise_for(&plan.events, hotplug::present().count(), pids.len());
        let in_module = (backend == Backend::Stock).then(|| ModuleCounters::open(&plan, pids));
        let mut this = Self {
            context: ring::Context {
                in_module: in_module.transpose()?,
                tasks: None,
                topology: target::topology(),
            },
            plan,
            cpus: BTreeMap::new(),
            refusals: BTreeMap::new(),
            looked: None,
        };
        let target = this.plan.target.clone();
        for cpu in target.cpus.iter() {
            this.open_on(cpu, pids)?;
        }
        let has_any = (backend == Backend::Stock && target.has_tasks())
            || this.cpus.values().any(CpuCounters::has_counters);
        ensure!(has_any, refusal::NOTHING_TO_SAMPLE);

        // Events that are there from the start reach descendants that could not be found later.
        if backend == Backend::Patched && target.has_tasks() && target.has_all_cpus {
            let present = hotplug::present();
            for cpu in present.iter().filter(|&cpu| !target.cpus.contains(cpu)) {
                if this.open_on(cpu, pids).is_ok() && !this.cpus[&cpu].has_counters() {
                    this.cpus.remove(&cpu);
                }
            }
        }
        Ok(this)
    }

    fn open_on(&mut self, cpu: u32, pids: &[i32]) -> Result<()> {
        let opened = CpuCounters::open(&self.plan, self.context.in_module.as_ref(), cpu, pids)?;
        self.cpus.extend(opened.map(|counters| (cpu, counters)));
        Ok(())
    }

    /// Replaces the events that have ended with their CPUs, and gives new CPUs theirs.
    fn follow_cpus(&mut self, tally: &mut Tally) {
        let online = hotplug::online().unwrap_or_default();
        if let Some(tasks) = &mut self.context.tasks {
            tasks.follow_cpus(&online, &self.plan.target);
        }
        for (cpu, mut counters) in std::mem::take(&mut self.cpus) {
            match counters.has_ended() {
                true => counters.finish(&mut self.context, tally),
                false => _ = self.cpus.insert(cpu, counters),
            }
        }
        for cpu in online.iter() {
            let tries = self.refusals.get(&cpu).map_or(1, |refusals| refusals + 1);
            if self.plan.target.wants(cpu) && !self.cpus.contains_key(&cpu) {
                match self.welcome(cpu) {
                    Ok(()) => self.refusals.remove(&cpu),
                    Err(error) => {
                        if tries == TRIES_OF_CPU {
                            log::warn!("CPU {cpu} has come online, but is left out: {error:#}");
                        }
                        self.refusals.insert(cpu, tries)
                    }
                };
            }
        }
    }

    fn welcome(&mut self, cpu: u32) -> Result<()> {
        let pids = self.plan.target.running_pids();
        if pids.is_empty() {
            return Ok(());
        }
        file_limit::raise_for(&self.plan.events, 1, pids.len());
        self.open_on(cpu, &pids)?;
        self.context.topology = target::topology();
        self.cpus.get_mut(&cpu).map_or(Ok(()), CpuCounters::enable)
    }
}

impl Feed for Counters {
    fn name_tasks(&mut self, target: &Target) -> Result<()> {
        self.context.tasks = Some(TaskWatch::open(target)?);
        Ok(())
    }

    fn start(&mut self, target: &Target) -> Result<()> {
        self.cpus.retain(|_, counters| !counters.has_ended());
        // Those start by themselves, with the program. The tracepoint's events are not among them.
        if self.context.in_module.is_some() || !matches!(target.tasks, Tasks::Children(_)) {
            self.cpus.values_mut().try_for_each(CpuCounters::enable)?;
        }
        Ok(())
    }

    fn wait(&self, milliseconds: i32) {
        let rings = self.cpus.values().flat_map(CpuCounters::rings);
        // The ring of a task that has ended never blocks again.
        if ring::poll(rings, milliseconds).any(|has_hung_up| has_hung_up) {
            thread::sleep(Duration::from_millis(10));
        }
    }

    fn drain(&mut self, tally: &mut Tally) {
        if self.looked.is_none_or(|then| then.elapsed() >= PAUSE) {
            self.follow_cpus(tally);
            tally.note_rate_limit(rate::limit());
            self.looked = Some(Instant::now());
        }
        for counters in self.cpus.values_mut() {
            counters.drain(&mut self.context, tally);
        }
        self.context.tasks.iter_mut().for_each(TaskWatch::end_round);
    }

    fn finish(mut self, tally: &mut Tally) {
        self.cpus.values_mut().for_each(CpuCounters::disable);
        tally.note_rate_limit(rate::limit());
        for counters in self.cpus.into_values() {
            counters.finish(&mut self.context, tally);
        }
    }
}
