// SPDX-License-Identifier: GPL-2.0

//! The search for a per-CPU address, against the allocator's own formula for making one.

use crate::abstractions::{
    mm::snapshot::PercpuCopy,
    units::{runs, Chunk, Unit},
};

const UNIT: usize = 0x40000;
const NODE_DISTANCE: usize = 64 << 30;
/// From a per-CPU pointer to the first unit. It wraps, as on a real machine.
const DELTA: usize = 0xffff888000000000usize.wrapping_sub(0xffffffff83000000);

/// CPUs are dealt to three nodes in turn, and CPU 3, in the middle of its node, is not possible.
fn units() -> Vec<Unit> {
    let unit = |cpu: usize| Unit {
        offset: DELTA + cpu % 3 * NODE_DISTANCE + cpu / 3 * UNIT,
        cpu: cpu as u32,
    };
    let mut units: Vec<Unit> = (0..12).filter(|&cpu| cpu != 3).map(unit).collect();
    units.sort_by_key(|unit| unit.offset);
    units
}

fn find(units: &[Unit], chunk: Chunk, address: usize) -> Option<PercpuCopy> {
    let (range, run) = runs(units, chunk).find(|(range, _)| range.contains(&address))?;
    run.locate(units, &range, address)
}

#[test]
fn each_copy_leads_back_to_its_cpu_and_pointer() {
    let units = units();
    // The first chunk does not fill its units.
    for (start, unit_size) in [(0xffffffff83000000, UNIT - 0x5000), (0x607f00000000, UNIT)] {
        let chunk = Chunk { start, unit_size };
        for &Unit { offset, cpu } in &units {
            for pointer in [start, start + 64, start + unit_size - 1] {
                let found = find(&units, chunk, pointer.wrapping_add(offset));
                assert_eq!(found, Some(PercpuCopy { cpu, pointer }));
            }
        }
    }
}

#[test]
fn what_lies_between_the_units_is_nobodys() {
    let (units, start) = (units(), 0xffffffff83000000usize);
    let base = start.wrapping_add(DELTA);
    let first = Chunk {
        start,
        unit_size: UNIT - 0x5000,
    };
    assert_eq!(find(&units, first, base + first.unit_size), None);

    let full = Chunk {
        start,
        unit_size: UNIT,
    };
    for address in [
        base - 1,
        base + UNIT,
        base + 4 * UNIT,
        base + NODE_DISTANCE - 1,
    ] {
        assert_eq!(find(&units, full, address), None, "{address:#x}");
    }
    assert_eq!(runs(&units, full).count(), 4);
}
