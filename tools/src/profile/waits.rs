// SPDX-License-Identifier: GPL-2.0

//! Makes the rows of a profile from waits for locks. A wait is a sample, its time the period.

use super::{namer::Namer, tally::Spot, Counts, Profile, Row, Stack, Tally};
use crate::{
    abi::waits::{Waiter, Waits},
    answer::Answer,
    kernel::Kernel,
};

impl Tally {
    pub(crate) fn count_waits(&mut self, waits: Waits) {
        let Some(waiter) = waits.waiter else {
            self.lost = self.lost.saturating_add(waits.count);
            return;
        };
        self.waits.entry(waiter).or_default().add(&Counts {
            samples: waits.count,
            period: waits.total_ns,
            longest_wait: Some(waits.max_ns),
            ..Counts::default()
        });
    }
}

impl Profile {
    pub(super) fn add_waits(&mut self, tally: &Tally, kernel: &Kernel) {
        let mut namer = Namer::without_chains(kernel);
        let learn = |(waiter, counts): (&Waiter, &Counts)| {
            let spot = Spot::new(&waiter.records, waiter.address);
            let (target, access) = (
                kernel.target(spot.address, &spot.records),
                kernel.access_of(waiter),
            );
            access.and_then(|access| kernel.learn(&target, &access, counts.samples));
            (target, access)
        };
        let learnt: Vec<_> = tally.waits.iter().map(learn).collect();

        for ((waiter, counts), (target, access)) in tally.waits.iter().zip(learnt) {
            // A call may be the last instruction of its function.
            let calls = kernel.callers_of(waiter).iter().map(|back| back - 1);
            let mut stack: Stack = calls.map(|ip| namer.function_at(ip)).collect();
            if stack.is_empty() {
                stack.push("[unknown]".into());
            }
            if !self.wants(&stack) {
                continue;
            }
            let mut row = Row {
                counts: counts.clone(),
                ..Row::default()
            };
            row.stacks.insert(stack, counts.clone());
            match waiter.address {
                0 => row.objects.others.add(counts),
                address => row.objects.at(address).add(counts),
            }
            let answer = match waiter.frames.is_empty() && waiter.address == 0 {
                // The module had no row left in which to say more.
                true => Answer::new(&waiter.records),
                false => kernel.name_lock(waiter.lock, &target, access.as_ref()),
            };
            self.add_row(answer, row);
        }
    }
}
