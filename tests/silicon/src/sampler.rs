// SPDX-License-Identifier: GPL-2.0

//! Samples the registers of one thread in user mode, with the timer that the module uses.

use crate::stopped::Cpu;
use anyhow::{bail, Context, Result};
use nix::unistd::Pid;
use perf_event::{data::Record, events::Software, Builder, SampleFlag};
use std::io;

const PERIOD_NS: u64 = 250_000;
/// Within what any user may lock. It holds most of a second.
const RING_SIZE: usize = 512 << 10;
/// perf's numbers for AX, BX, CX, DX, SI, DI, BP, SP, IP, FLAGS, and R8 to R15.
const WANTED_REGISTERS: u64 = 0xff_03ff;

pub(crate) struct Sampler(perf_event::Sampler);

impl Sampler {
    pub(crate) fn new(thread: Pid) -> Result<Self> {
        let counter = Builder::new(Software::CPU_CLOCK)
            .observe_pid(thread.as_raw())
            .exclude_kernel(true)
            .sample_period(PERIOD_NS)
            .sample(SampleFlag::REGS_USER)
            .sample_regs_user(WANTED_REGISTERS)
            .wakeup_watermark(RING_SIZE / 8)
            .enabled(true)
            .build()
            .context("cannot open a timer: kernel.perf_event_paranoid must be 2 or less")?;
        Ok(Self(counter.sampled(RING_SIZE)?))
    }

    /// Returns when the thread has ended.
    pub(crate) fn for_each(&mut self, mut take: impl FnMut(Cpu) -> io::Result<()>) -> Result<()> {
        while let Some(record) = self.0.next_blocking(None) {
            match record.parse_record()? {
                Record::Sample(sample) => {
                    let registers = sample.regs_user().context("a sample has no registers")?;
                    take(cpu(&registers.regs).context("a sample lacks some registers")?)?;
                }
                Record::Lost(lost) => bail!("{} samples were lost: read the output", lost.lost),
                _ => {}
            }
        }
        Ok(())
    }
}

fn cpu(registers: &[u64]) -> Option<Cpu> {
    let &[ax, bx, cx, dx, si, di, bp, sp, ip, flags, ref numbered @ ..] = registers else {
        return None;
    };
    let general = [&[ax, cx, dx, bx, sp, bp, si, di], numbered].concat();
    Some(Cpu {
        ip,
        general: general.try_into().ok()?,
        flags,
        gs_base: 0,
    })
}
