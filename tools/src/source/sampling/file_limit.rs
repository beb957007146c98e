// SPDX-License-Identifier: GPL-2.0

//! Makes room for the files of the counters.

use super::{event::Event, Target};

/// For the terminal, the kernel's symbols and types, and the output.
const SPARE: usize = 128;

/// It raises the limit no further than needed, since the profiled command inherits it.
pub fn raise_for(events: &[Event], target: &Target) {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: Both calls get a pointer to a live `rlimit`.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = needed(events, target).clamp(limit.rlim_cur, limit.rlim_max);
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}

fn needed(events: &[Event], target: &Target) -> libc::rlim_t {
    let files_of = |event: &Event| {
        let group = 1 + usize::from(event.leader.is_some());
        group * target.cpus.count() as usize * target.pids().len()
    };
    (SPARE + events.iter().map(files_of).sum::<usize>()) as libc::rlim_t
}

#[cfg(test)]
mod tests {
    use super::{super::target::Tasks, *};

    #[test]
    fn a_large_machine_needs_more_than_the_usual_limit_with_no_process_named() {
        let target = Target {
            tasks: Tasks::All,
            cpus: "0-479".parse().unwrap(),
            has_all_cpus: true,
        };
        let loads = Event {
            leader: Some(Box::default()),
            ..Event::default()
        };
        assert!((3 * 480..2048).contains(&needed(&[loads, Event::default()], &target)));
    }
}
