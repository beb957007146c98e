// SPDX-License-Identifier: GPL-2.0

//! Remembers what was worked out for each address, within a bound on the memory that takes.

use rustc_hash::FxHashMap;

pub struct Memo<T> {
    /// Each has its size.
    entries: FxHashMap<u64, (T, usize)>,
    size: usize,
    limit: usize,
}

impl<T> Memo<T> {
    /// Once the sizes add up to more than `limit`, the next new entry replaces all the others.
    pub fn new(limit: usize) -> Self {
        Self {
            entries: FxHashMap::default(),
            size: 0,
            limit,
        }
    }

    /// `make` gives a value and its size.
    pub fn get(&mut self, address: u64, make: impl FnOnce() -> (T, usize)) -> &T {
        if self.size > self.limit && !self.entries.contains_key(&address) {
            self.forget(|_| true);
        }
        let counted = || {
            let entry = make();
            self.size += entry.1;
            entry
        };
        &self.entries.entry(address).or_insert_with(counted).0
    }

    pub fn forget(&mut self, is_stale: impl Fn(u64) -> bool) {
        self.entries.retain(|&address, _| !is_stale(address));
        self.size = self.entries.values().map(|(_, size)| size).sum();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asks for entries of size 4, and lists those that had to be made.
    fn made(memo: &mut Memo<()>, addresses: &[u64]) -> Vec<u64> {
        let mut made = Vec::new();
        for &address in addresses {
            memo.get(address, || (made.push(address), 4));
        }
        made
    }

    #[test]
    fn past_the_limit_a_new_entry_replaces_the_others() {
        let mut memo = Memo::new(10);
        assert_eq!(made(&mut memo, &[1, 2, 3, 1, 2, 3]), [1, 2, 3]);
        assert_eq!(made(&mut memo, &[4, 1, 4, 1]), [4, 1]);
    }

    #[test]
    fn what_is_forgotten_makes_room() {
        let mut memo = Memo::new(10);
        made(&mut memo, &[1, 2, 3]);
        memo.forget(|address| address != 1);
        assert_eq!(made(&mut memo, &[2, 3, 1]), [2, 3]);
    }
}
