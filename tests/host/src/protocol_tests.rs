// SPDX-License-Identifier: GPL-2.0

//! Runs the slab reader against every interleaving with an allocator.
//!
//! Memory is sequentially consistent here, which gives an exact meaning to "at some instant during
//! the call". `weak_memory_tests.rs` is about the barriers.

use crate::abstractions::mm::{
    slab::protocol::{find_slab, PageLoads},
    snapshot::Raced,
};
use std::cell::{Cell, RefCell};

/// The page that is asked about. Page 0 is its head whenever it is a tail.
const ASKED: usize = 1;
const TAIL_LINK: usize = 1;
const FREE_LIST_POINTER: usize = 0xf4ee;

#[derive(Clone, Copy, Default)]
struct Descriptor {
    is_slab: bool,
    word: usize,
    pages: usize,
    sequence: usize,
}

#[derive(Clone, Copy, Default)]
struct Memory {
    descriptors: [Descriptor; 2],
    asked_is_tail: bool,
    /// The truth: the cache that owns the page that is asked about.
    owner: Option<usize>,
}

/// Memory after each store of an allocator that follows `mm/slub.c`.
struct History(Vec<Memory>);

impl History {
    fn new() -> Self {
        Self(vec![Memory::default()])
    }

    fn store(mut self, change: impl FnOnce(&mut Memory)) -> Self {
        let mut memory = *self.0.last().unwrap();
        change(&mut memory);
        self.0.push(memory);
        self
    }

    fn allocate(self, head: usize, pages: usize) -> Self {
        self.store(|m| (m.descriptors[head].word, m.descriptors[head].pages) = (0, pages))
            .store(|m| m.asked_is_tail = pages > 1)
    }

    fn free(self, head: usize) -> Self {
        self.store(|m| m.asked_is_tail = false)
            .store(|m| m.descriptors[head].word = FREE_LIST_POINTER)
    }

    fn allocate_slab(self, head: usize, pages: usize, cache: usize) -> Self {
        self.allocate(head, pages)
            .store(|m| m.descriptors[head].is_slab = true)
            .store(|m| {
                m.descriptors[head].word = cache;
                m.owner = (head + pages > ASKED).then_some(cache);
            })
    }

    fn free_slab(self, head: usize) -> Self {
        self.store(|m| (m.descriptors[head].is_slab, m.owner) = (false, None))
            .store(|m| m.descriptors[head].sequence += 1)
            .free(head)
    }
}

/// A reader whose loads happen at the given instants. Further loads follow at once.
struct Reader<'a> {
    history: &'a History,
    instants: RefCell<Vec<usize>>,
    loads: Cell<usize>,
}

impl Reader<'_> {
    fn load(&self) -> Memory {
        let mut instants = self.instants.borrow_mut();
        let index = self.loads.replace(self.loads.get() + 1);
        if index == instants.len() {
            let now = instants.last().copied().unwrap_or(0);
            instants.push(now);
        }
        self.history.0[instants[index]]
    }
}

impl PageLoads for Reader<'_> {
    type Head = usize;

    fn link(&self) -> usize {
        let memory = self.load();
        if memory.asked_is_tail {
            TAIL_LINK
        } else {
            memory.descriptors[ASKED].word
        }
    }

    fn head(&self, link: usize) -> Option<usize> {
        Some(if link == TAIL_LINK { 0 } else { ASKED })
    }

    fn order_reaching(&self, head: usize) -> Option<u32> {
        let order = self.load().descriptors[head].pages.max(1).ilog2();
        (head == ASKED || order > 0).then_some(order)
    }

    fn is_slab(&self, head: usize) -> bool {
        self.load().descriptors[head].is_slab
    }

    fn cache_word(&self, head: usize) -> usize {
        self.load().descriptors[head].word
    }

    fn sequence(&self, head: usize) -> usize {
        self.load().descriptors[head].sequence
    }

    fn read_barrier(&self) {}
}

#[derive(Debug, Default)]
struct Outcomes {
    named: usize,
    raced: usize,
    wrong: usize,
}

type Answer = Result<Option<usize>, Raced>;

fn explore(history: &History, read: impl Fn(&Reader<'_>) -> Answer) -> Outcomes {
    let mut outcomes = Outcomes::default();
    let mut instants = Vec::new();
    loop {
        let reader = Reader {
            history,
            instants: RefCell::new(instants),
            loads: Cell::new(0),
        };
        let answer = read(&reader);
        instants = reader.instants.into_inner();

        let during = &history.0[instants[0]..=instants[instants.len() - 1]];
        let was_owner = |word| during.iter().any(|memory| memory.owner == Some(word));
        match answer {
            // Zero is a slab that is being set up, which the caller treats as a race.
            Err(Raced) | Ok(Some(0)) => outcomes.raced += 1,
            Ok(Some(word)) if was_owner(word) => outcomes.named += 1,
            Ok(Some(_)) => outcomes.wrong += 1,
            Ok(None) => {}
        }

        // The next schedule delays the last load that can still be delayed.
        while instants.last() == Some(&(history.0.len() - 1)) {
            instants.pop();
        }
        match instants.last_mut() {
            Some(instant) => *instant += 1,
            None => return outcomes,
        }
    }
}

fn reused_by_another_cache(head: usize, pages: usize) -> History {
    History::new()
        .allocate_slab(head, pages, 0xa000)
        .free_slab(head)
        .allocate_slab(head, pages, 0xb000)
}

/// A large folio is freed, and its head becomes a slab that stops short of the page asked about.
fn head_becomes_a_smaller_slab() -> History {
    History::new()
        .allocate_slab(0, 2, 0xa000)
        .free_slab(0)
        .allocate_slab(0, 1, 0xb000)
}

fn read_cache_word(reader: &Reader<'_>) -> Answer {
    Ok(find_slab(reader)?.map(|slab| slab.cache_word))
}

#[track_caller]
fn expect_no_wrong_name(history: &History) {
    let outcomes = explore(history, read_cache_word);
    assert_eq!(outcomes.wrong, 0, "{outcomes:?}");
    assert!(outcomes.named > 0 && outcomes.raced > 0, "{outcomes:?}");
}

#[test]
fn a_page_that_changes_caches_gets_no_wrong_name() {
    expect_no_wrong_name(&reused_by_another_cache(ASKED, 1));
}

#[test]
fn a_tail_page_that_changes_caches_gets_no_wrong_name() {
    expect_no_wrong_name(&reused_by_another_cache(0, 2));
}

#[test]
fn a_stale_head_gives_no_wrong_name() {
    expect_no_wrong_name(&head_becomes_a_smaller_slab());
}

/// An allocation tag is read in this way. Here the later load is of the cache word again.
#[test]
fn a_later_load_is_passed_on_only_if_it_is_of_the_same_slab() {
    let read_again = |vouch: bool| {
        explore(&reused_by_another_cache(ASKED, 1), |reader| {
            let Some(slab) = find_slab(reader)?.filter(|slab| slab.cache_word != 0) else {
                return Ok(None);
            };
            let later = reader.cache_word(slab.head);
            let later = if vouch {
                slab.vouch_for(reader, later)?
            } else {
                later
            };
            Ok(Some(if later == slab.cache_word {
                later
            } else {
                FREE_LIST_POINTER
            }))
        })
    };
    assert_eq!(read_again(true).wrong, 0);
    assert!(read_again(false).wrong > 0);
}

#[test]
fn a_slab_that_stays_is_always_named() {
    let settled = *History::new().allocate_slab(0, 2, 0xa000).0.last().unwrap();
    let outcomes = explore(&History(vec![settled]), read_cache_word);
    assert_eq!((outcomes.named, outcomes.raced, outcomes.wrong), (1, 0, 0));
}

#[test]
fn a_slab_is_found_with_its_order() {
    let history = History::new().allocate_slab(0, 2, 0xa000);
    let reader = Reader {
        history: &history,
        instants: RefCell::new(vec![history.0.len() - 1]),
        loads: Cell::new(0),
    };
    assert_eq!(find_slab(&reader).unwrap().unwrap().order, 1);
}

#[test]
fn the_model_catches_a_reader_that_only_checks_the_type_twice() {
    let outcomes = explore(&reused_by_another_cache(ASKED, 1), |reader| {
        let before = reader.is_slab(ASKED);
        let word = reader.cache_word(ASKED);
        Ok((before && reader.is_slab(ASKED)).then_some(word))
    });
    assert!(outcomes.wrong > 0);
}
