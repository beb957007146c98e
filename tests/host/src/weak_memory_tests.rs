// SPDX-License-Identifier: GPL-2.0

//! Runs the slab reader under loom, which tries every order in which stores can become visible.
//!
//! Every access is relaxed. `smp_wmb()` is a release fence, `smp_rmb()` an acquire fence, and a
//! fully ordered operation lies between two `SeqCst` fences. Each test also takes out, one at a
//! time, the steps that it is meant to show the need for.

use crate::abstractions::mm::slab::protocol::{find_slab, PageLoads};
use loom::{
    sync::{
        atomic::{
            fence, AtomicUsize,
            Ordering::{Acquire, Relaxed, Release, SeqCst},
        },
        Arc, RwLock,
    },
    thread,
};
use std::{cell::Cell, collections::BTreeSet, sync::Mutex};

/// The page that is asked about. Page 0 is its head whenever it is a tail.
const ASKED: usize = 1;
const TAIL_LINK: usize = 1;
const FREE_LIST_POINTER: usize = 0xf4ee;
/// Caches, each with the name that its label has once it is set up.
const OLD: usize = 0xa000;
const NEW: usize = 0xb000;
const GARBAGE: usize = 0xbad;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Without {
    Nothing,
    /// The reader's, counted from 0.
    ReadBarrier(usize),
    LookingAtTheHeadAgain,
    TheBarrierBeforeTheType,
    TheCounter,
    TheBarrierBeforeTheCounter,
    TheBarrierAfterTheCounter,
    TheGracePeriod,
}

#[derive(Default)]
struct Descriptor {
    is_slab: AtomicUsize,
    word: AtomicUsize,
    order: AtomicUsize,
    sequence: AtomicUsize,
}

struct Kernel {
    descriptors: [Descriptor; 2],
    labels: [AtomicUsize; 2],
    /// A reader holds it shared, and a grace period takes it for a moment.
    rcu: RwLock<()>,
    without: Without,
}

/// The allocator's side, as in `mm/slub.c` and `mm/slab_common.c` with the patch.
impl Kernel {
    fn fence_unless(&self, left_out: Without, ordering: std::sync::atomic::Ordering) {
        if self.without != left_out {
            fence(ordering);
        }
    }

    fn label(&self, cache: usize) -> &AtomicUsize {
        &self.labels[usize::from(cache == NEW)]
    }

    fn create_cache(&self, cache: usize) {
        self.label(cache).store(cache, Relaxed);
        fence(Release);
    }

    fn destroy_cache(&self, cache: usize) {
        if self.without != Without::TheGracePeriod {
            drop(self.rcu.write());
        }
        self.label(cache).store(GARBAGE, Relaxed);
    }

    fn allocate(&self, head: usize, order: usize) {
        self.descriptors[head].word.store(0, Relaxed);
        if head != ASKED {
            self.descriptors[head].order.store(order, Relaxed);
        }
        if order > 0 {
            self.descriptors[ASKED].word.store(TAIL_LINK, Relaxed);
        }
    }

    fn free(&self, head: usize, order: usize) {
        if order > 0 {
            self.descriptors[ASKED].word.store(0, Relaxed);
        }
        self.descriptors[head]
            .word
            .store(FREE_LIST_POINTER, Relaxed);
    }

    fn allocate_slab(&self, head: usize, order: usize, cache: usize) {
        self.allocate(head, order);
        self.fence_unless(Without::TheBarrierBeforeTheType, Release);
        self.descriptors[head].is_slab.store(1, Relaxed);
        self.descriptors[head].word.store(cache, Relaxed);
    }

    fn free_slab(&self, head: usize, order: usize) {
        self.descriptors[head].is_slab.store(0, Relaxed);
        self.fence_unless(Without::TheBarrierBeforeTheCounter, SeqCst);
        if self.without != Without::TheCounter {
            self.descriptors[head].sequence.fetch_add(1, Relaxed);
        }
        self.fence_unless(Without::TheBarrierAfterTheCounter, SeqCst);
        self.free(head, order);
    }
}

struct Reader<'a> {
    kernel: &'a Kernel,
    barriers: Cell<usize>,
    first_link: Cell<Option<usize>>,
}

impl Reader<'_> {
    fn is_without(&self, step: Without) -> bool {
        self.kernel.without == step
    }

    /// The name, as `Page::slab` and `Slab::cache_label` get it.
    fn name(&self) -> Option<usize> {
        let _section = self.kernel.rcu.read();
        match find_slab(self).ok()??.cache_word {
            0 => None,
            cache @ (OLD | NEW) => Some(self.kernel.label(cache).load(Relaxed)),
            _ => Some(GARBAGE),
        }
    }
}

impl PageLoads for Reader<'_> {
    type Head = usize;

    fn link(&self) -> usize {
        match self.first_link.get() {
            Some(link) if self.is_without(Without::LookingAtTheHeadAgain) => link,
            _ => {
                let link = self.kernel.descriptors[ASKED].word.load(Relaxed);
                self.first_link.set(Some(link));
                link
            }
        }
    }

    fn head(&self, link: usize) -> Option<usize> {
        Some(if link == TAIL_LINK { 0 } else { ASKED })
    }

    fn order_reaching(&self, head: usize) -> Option<u32> {
        if head == ASKED || self.is_without(Without::LookingAtTheHeadAgain) {
            return Some(0);
        }
        (self.kernel.descriptors[head].order.load(Relaxed) > 0).then_some(1)
    }

    fn is_slab(&self, head: usize) -> bool {
        self.kernel.descriptors[head].is_slab.load(Relaxed) != 0
    }

    fn cache_word(&self, head: usize) -> usize {
        self.kernel.descriptors[head].word.load(Relaxed)
    }

    fn sequence(&self, head: usize) -> usize {
        self.kernel.descriptors[head].sequence.load(Relaxed)
    }

    fn read_barrier(&self) {
        let number = self.barriers.replace(self.barriers.get() + 1);
        self.kernel
            .fence_unless(Without::ReadBarrier(number), Acquire);
    }
}

struct Story {
    /// All CPUs have seen this by the time that the reader starts.
    before: fn(&Kernel),
    meanwhile: fn(&Kernel),
    /// The caches that own the page at some point in it.
    true_names: &'static [usize],
}

impl Story {
    /// Every name that the reader gives, in any execution.
    fn names(&self, without: Without) -> BTreeSet<usize> {
        let names = std::sync::Arc::new(Mutex::new(BTreeSet::new()));
        let (before, meanwhile, found) = (self.before, self.meanwhile, names.clone());
        let mut model = loom::model::Builder::new();
        // Whatever the environment says.
        (
            model.preemption_bound,
            model.max_permutations,
            model.max_duration,
        ) = (None, None, None);

        model.check(move || {
            let kernel = Arc::new(Kernel {
                descriptors: Default::default(),
                labels: [GARBAGE; 2].map(AtomicUsize::new),
                rcu: RwLock::new(()),
                without,
            });
            kernel.create_cache(OLD);
            before(&kernel);

            let shared = kernel.clone();
            let reader = thread::spawn(move || {
                let (barriers, first_link) = Default::default();
                Reader {
                    kernel: &shared,
                    barriers,
                    first_link,
                }
                .name()
            });
            meanwhile(&kernel);
            let name = reader.join().unwrap();
            found.lock().unwrap().extend(name);
        });
        let names = names.lock().unwrap();
        names.clone()
    }

    #[track_caller]
    fn is_safe_but_not(&self, needed: &[Without]) {
        let true_names = BTreeSet::from_iter(self.true_names.iter().copied());
        assert_eq!(self.names(Without::Nothing), true_names);
        for &step in needed {
            assert!(
                !self.names(step).is_subset(&true_names),
                "safe without {step:?}"
            );
        }
    }
}

#[test]
fn a_slab_is_made_of_a_free_page() {
    Story {
        before: |kernel| kernel.free(ASKED, 0),
        meanwhile: |kernel| kernel.allocate_slab(ASKED, 0, OLD),
        true_names: &[OLD],
    }
    .is_safe_but_not(&[Without::TheBarrierBeforeTheType]);
}

#[test]
fn a_slab_is_freed() {
    Story {
        before: |kernel| kernel.allocate_slab(0, 1, OLD),
        meanwhile: |kernel| kernel.free_slab(0, 1),
        true_names: &[OLD],
    }
    .is_safe_but_not(&[
        Without::TheCounter,
        Without::TheBarrierBeforeTheCounter,
        Without::TheBarrierAfterTheCounter,
        Without::ReadBarrier(0),
        Without::ReadBarrier(2),
    ]);
}

#[test]
fn a_large_slab_is_made_of_free_pages() {
    Story {
        before: |kernel| kernel.free(0, 0),
        meanwhile: |kernel| kernel.allocate_slab(0, 1, OLD),
        true_names: &[OLD],
    }
    .is_safe_but_not(&[Without::TheBarrierBeforeTheType]);
}

#[test]
fn a_slab_comes_and_goes() {
    Story {
        before: |kernel| kernel.free(ASKED, 0),
        meanwhile: |kernel| {
            kernel.allocate_slab(ASKED, 0, OLD);
            kernel.free_slab(ASKED, 0);
        },
        true_names: &[OLD],
    }
    .is_safe_but_not(&[Without::TheCounter]);
}

#[test]
fn a_page_changes_caches() {
    Story {
        before: |kernel| {
            kernel.create_cache(NEW);
            kernel.allocate_slab(ASKED, 0, OLD);
        },
        meanwhile: |kernel| {
            kernel.free_slab(ASKED, 0);
            kernel.allocate_slab(ASKED, 0, NEW);
        },
        true_names: &[OLD, NEW],
    }
    .is_safe_but_not(&[]);
}

#[test]
fn a_large_slab_changes_caches() {
    Story {
        before: |kernel| {
            kernel.create_cache(NEW);
            kernel.allocate_slab(0, 1, OLD);
        },
        meanwhile: |kernel| {
            kernel.free_slab(0, 1);
            kernel.allocate_slab(0, 1, NEW);
        },
        true_names: &[OLD, NEW],
    }
    .is_safe_but_not(&[Without::TheCounter, Without::ReadBarrier(1)]);
}

/// No slab is freed here, so no counter moves.
#[test]
fn the_head_of_a_huge_page_becomes_a_smaller_slab() {
    Story {
        before: |kernel| kernel.allocate(0, 1),
        meanwhile: |kernel| {
            kernel.free(0, 1);
            kernel.allocate_slab(0, 0, OLD);
        },
        true_names: &[],
    }
    .is_safe_but_not(&[Without::LookingAtTheHeadAgain]);
}

#[test]
fn a_new_cache_gets_its_first_slab() {
    Story {
        before: |kernel| kernel.allocate(ASKED, 0),
        meanwhile: |kernel| {
            kernel.create_cache(NEW);
            kernel.allocate_slab(ASKED, 0, NEW);
        },
        true_names: &[NEW],
    }
    .is_safe_but_not(&[]);
}

#[test]
fn a_cache_is_destroyed() {
    Story {
        before: |kernel| kernel.allocate_slab(ASKED, 0, OLD),
        meanwhile: |kernel| {
            kernel.free_slab(ASKED, 0);
            kernel.destroy_cache(OLD);
        },
        true_names: &[OLD],
    }
    .is_safe_but_not(&[Without::TheGracePeriod]);
}
