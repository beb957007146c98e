// SPDX-License-Identifier: GPL-2.0

//! Where the kernel image is, from what `/proc/iomem` shows and from BTF.

use super::{
    layouts,
    peek::{read_name, read_static_word, IMAGE_AREA},
};
use crate::abstractions::{abi::record::Name, arch, bindings, mm::layout::KernelImage, refuse};
use core::{
    iter,
    mem::{offset_of, MaybeUninit},
    ops::Range,
};
use kernel::{
    bindings::{init_task, resource, schedule},
    page::PAGE_SIZE,
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        SetOnce,
    },
};

const TABLE_ENTRIES: usize = PAGE_SIZE / size_of::<usize>();
/// How many resources a walk looks at, so that one that has been led astray ends.
const MAX_SIBLINGS: usize = 1 << 16;
const MAX_DEPTH: usize = 8;
const ATTEMPTS: usize = 3;

static FOUND: SetOnce<KernelImage> = SetOnce::new();

/// A copy of the top-level page table.
///
/// The kernel's own is not exported, but every task's has the same upper half. Its entries are
/// never removed, and only memory that is added can need a new one.
static TOP_TABLE: [Atomic<usize>; TABLE_ENTRIES] = [const { Atomic::new(0) }; TABLE_ENTRIES];

/// Returns the bounds of the image, which are empty until [`find`].
#[inline]
pub(super) fn bounds() -> KernelImage {
    let nowhere = || image_of([const { 0..0 }; 4], 0..0);
    FOUND.as_ref().map_or_else(nowhere, Clone::clone)
}

#[inline]
fn image_of([text, rodata, data, bss]: [Range<usize>; 4], percpu: Range<usize>) -> KernelImage {
    KernelImage {
        text,
        rodata,
        data_start: data.start,
        // The tables between the data and the bss are left out, with what was freed after boot.
        init: data.end..bss.start,
        bss,
        percpu,
        page_table: TOP_TABLE.as_ptr().expose_provenance(),
    }
}

/// Finds the bounds, or says in the log why it cannot.
pub(super) fn find() -> Result {
    let sections = (0..ATTEMPTS)
        .find_map(|_| sections())
        .ok_or_else(|| refuse("/proc/iomem does not show the sections of the kernel"))?;
    let percpu = percpu_symbols().ok_or_else(|| {
        refuse("per-CPU variables are not where BTF put them: build it again for this kernel")
    })?;
    copy_top_table().ok_or_else(|| refuse("the page tables cannot be read"))?;
    FOUND.populate(image_of(sections, percpu));
    Ok(())
}

/// Finds the code, the constants, the data and the bss.
fn sections() -> Option<[Range<usize>; 4]> {
    let [text, rodata, data, bss] =
        ["Kernel code", "Kernel rodata", "Kernel data", "Kernel bss"].map(section);
    let sections = [text?, rodata?, data?, bss?];

    let residents = [
        (schedule as *const ()).addr(),
        (&raw const bindings::hex_asc).addr(),
        (&raw const init_task).addr(),
    ];
    let is_right = iter::zip(&sections, residents).all(|(range, known)| range.contains(&known))
        && sections
            .iter()
            .flat_map(|range| [range.start, range.end])
            .is_sorted();
    is_right.then_some(sections)
}

/// Goes down through the resources that have the image in them, and looks among their children.
fn section(name: &str) -> Option<Range<usize>> {
    // SAFETY: The helper has no requirements.
    let offset = unsafe { bindings::addrinfo_helper_image_offset() };
    let landmark = (&raw const init_task).addr().wrapping_sub(offset);
    let has_landmark = |child: &Resource| child.range().is_some_and(|at| at.contains(&landmark));

    let root = Resource((&raw const bindings::iomem_resource).addr());
    let path = iter::successors(Some(root), |parent| parent.children().find(has_landmark));
    let mut candidates = path.take(MAX_DEPTH).flat_map(Resource::children);
    let found = candidates.find(|child| child.name() == Some(Name::new(name.as_bytes())))?;
    let range = found.range()?;
    Some(range.start.wrapping_add(offset)..range.end.wrapping_add(offset))
}

/// The address of a `struct resource`. Their lock is not exported, so it may have been freed.
#[derive(Clone, Copy)]
struct Resource(usize);

impl Resource {
    fn word(self, offset: usize) -> Option<usize> {
        let place = self.0.wrapping_add(offset);
        // SAFETY: The helper takes any number.
        if !unsafe { bindings::addrinfo_helper_virt_addr_valid(place) } {
            return read_static_word(place);
        }
        // SAFETY: The helper has found memory there, in the linear map or in the image.
        unsafe { arch::read_word_nofault(place) }
    }

    fn link(self, offset: usize) -> Option<Self> {
        self.word(offset).filter(|&next| next != 0).map(Self)
    }

    fn children(self) -> impl Iterator<Item = Self> {
        let next = |child: &Self| child.link(offset_of!(resource, sibling));
        iter::successors(self.link(offset_of!(resource, child)), next).take(MAX_SIBLINGS)
    }

    fn range(self) -> Option<Range<usize>> {
        let last = self.word(offset_of!(resource, end))?;
        Some(self.word(offset_of!(resource, start))?..last.saturating_add(1))
    }

    /// Reads its name, but only if it is a static of the kernel's, which cannot be freed.
    fn name(self) -> Option<Name> {
        let name = self.word(offset_of!(resource, name))?;
        (IMAGE_AREA.contains(&self.0) && IMAGE_AREA.contains(&name))
            .then(|| read_name(name, read_static_word))?
    }
}

/// Finds the section of the per-CPU variables.
///
/// BTF says where in it two exported variables are. Those of modules come after it.
fn percpu_symbols() -> Option<Range<usize>> {
    let mut known = MaybeUninit::uninit();
    // SAFETY: The helper writes every field.
    let known = unsafe {
        bindings::addrinfo_helper_percpu_landmarks(known.as_mut_ptr());
        known.assume_init()
    };
    let start = known
        .this_cpu_off
        .wrapping_sub(layouts::PERCPU_THIS_CPU_OFF);
    let end = start.wrapping_add(layouts::PERCPU_SIZE);
    // The allocator rounds the room for modules up to a page.
    const ROOM: usize = bindings::ADDRINFO_PERCPU_MODULE_RESERVE + PAGE_SIZE;
    let is_right = start % PAGE_SIZE == 0
        && known
            .current_task
            .wrapping_sub(layouts::PERCPU_CURRENT_TASK)
            == start
        && known.own.wrapping_sub(end) < ROOM;
    is_right.then_some(start..end)
}

fn copy_top_table() -> Option<()> {
    let (linear_start, _) = arch::memory_origins();
    let table = linear_start.wrapping_add(arch::active_table(0)?);
    let places = (table..).step_by(size_of::<usize>());
    for (copy, place) in iter::zip(&TOP_TABLE, places).skip(TABLE_ENTRIES / 2) {
        // SAFETY: The place is in the linear map, in the page that has the table.
        copy.store(unsafe { arch::read_word_nofault(place) }?, Relaxed);
    }
    Some(())
}
