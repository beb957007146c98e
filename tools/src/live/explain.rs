// SPDX-License-Identifier: GPL-2.0

//! Adds the names that only the running kernel's memory can give.

use super::{
    boot_structures::{self, Structure},
    kcore::Kcore,
    vmallocinfo::Areas,
    LiveKernel,
};
use crate::{answer::Answer, record::Records};

impl LiveKernel {
    pub(super) fn explain(&self, address: u64, records: &Records) -> Answer {
        let (mut answer, _) = self.kernel.explain(records.untagged(address), records);
        match answer.kind.unwrap_or_default() {
            "reserved" | "kernel_page" => self.add_structure(&mut answer),
            "vmalloc" => {
                self.add_owner(&mut answer);
                self.add_structure(&mut answer)
            }
            _ => None,
        };
        answer.addr = address;
        answer
    }

    fn add_owner(&self, answer: &mut Answer) -> Option<()> {
        let area = self.areas.get(Areas::load)?.find(answer.addr)?;
        answer.owner = Some(area.owner.clone());
        answer.relative_to(area.range.start, Some(area.range.end - area.range.start));
        Some(())
    }

    fn add_structure(&self, answer: &mut Answer) -> Option<()> {
        let structures = self.structures.get(|| {
            let kcore = self.kcore.require(Kcore::open)?;
            boot_structures::find(self.kernel.symbol_table()?, kcore)
        })?;
        let Structure { name, range } =
            structures.iter().find(|s| s.range.contains(&answer.addr))?;
        answer.structure = Some(name.clone());
        answer.relative_to(range.start, Some(range.end - range.start));
        Some(())
    }
}
