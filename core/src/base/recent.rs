//! A map that forgets its oldest entries.
//!
//! These tables outgrow the processor's cache, and every datagram looks into them. Unlike a
//! library's map, this one can tell where a key will be, so that it can be fetched ahead.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::RandomState;

use super::limits::Limit;
use super::prefetch::prefetch;

const EMPTY: u32 = 0;
/// A half with more entries is taken to fill up.
const SMALL: usize = 1024;

#[inline(always)]
fn hash(hasher: &RandomState, key: &impl Hash) -> u32 {
    hasher.hash_one(key) as u32
}

/// A map from which nothing is removed.
#[derive(Clone, Debug)]
struct Half<K, V> {
    /// In the order of their insertion, so the latest ones lie together.
    entries: Vec<(K, V)>,
    /// Their count is a power of two, and at most half are taken. A key has the first free slot from
    /// its hash on. A slot holds the hash's high bits, and below them the entry's number from 1.
    slots: Vec<u32>,
}

impl<K: Hash + Eq, V> Half<K, V> {
    fn new() -> Self {
        Self { entries: Vec::new(), slots: vec![EMPTY; 2] }
    }

    fn mask(&self) -> u32 {
        self.slots.len() as u32 - 1
    }

    /// The index of the key's entry, or else of the slot that it would get.
    #[inline(always)]
    fn find(&self, hash: u32, key: &K) -> Result<usize, usize> {
        let mask = self.mask();
        let mut at = hash & mask;
        loop {
            let slot = self.slots[at as usize];
            let number = (slot ^ (hash & !mask)) as usize;
            if slot == EMPTY {
                return Err(at as usize);
            } else if number <= mask as usize && self.entries[number - 1].0 == *key {
                return Ok(number - 1);
            }
            at = (at + 1) & mask;
        }
    }

    #[inline(always)]
    fn fill(&mut self, slot: usize, hash: u32, entry: usize) {
        self.slots[slot] = hash & !self.mask() | (entry as u32 + 1);
    }

    /// Tells whether the key is new.
    #[inline(always)]
    fn insert(&mut self, hasher: &RandomState, key: K, value: V) -> bool {
        if 2 * self.entries.len() >= self.slots.len() {
            self.double(hasher);
        }
        let hash = hash(hasher, &key);
        let found = self.find(hash, &key);
        match found {
            Ok(entry) => self.entries[entry].1 = value,
            Err(slot) => {
                self.fill(slot, hash, self.entries.len());
                self.entries.push((key, value));
            }
        }
        found.is_err()
    }

    #[cold]
    fn double(&mut self, hasher: &RandomState) {
        self.slots = vec![EMPTY; 2 * self.slots.len()];
        for entry in 0..self.entries.len() {
            let key = &self.entries[entry].0;
            let hash = hash(hasher, key);
            if let Err(slot) = self.find(hash, key) {
                self.fill(slot, hash, entry);
            }
        }
    }
}

/// Keeps what was inserted lately. When full, it forgets the older half.
#[derive(Clone, Debug)]
pub(crate) struct Recent<K, V> {
    newer: Half<K, V>,
    older: Half<K, V>,
    hasher: RandomState,
    /// How much of the limit the newer half takes.
    taken: usize,
    limit: Limit,
    forgot: bool,
}

impl<K: Hash + Eq, V> Recent<K, V> {
    pub fn new(limit: Limit) -> Self {
        let hasher = RandomState::default();
        Self { newer: Half::new(), older: Half::new(), hasher, taken: 0, limit, forgot: false }
    }

    /// The key will soon be looked for.
    #[inline(always)]
    pub fn prefetch(&self, key: &K) {
        let hash = hash(&self.hasher, key);
        for half in [&self.newer, &self.older] {
            prefetch(&half.slots[(hash & half.mask()) as usize]);
        }
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        let hash = hash(&self.hasher, key);
        let mut halves = [&self.newer, &self.older].into_iter();
        halves.find_map(|half| half.find(hash, key).ok().map(|at| &half.entries[at].1))
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        let hash = hash(&self.hasher, key);
        let mut halves = [&mut self.newer, &mut self.older].into_iter();
        halves.find_map(|half| half.find(hash, key).ok().map(|at| &mut half.entries[at].1))
    }

    /// Forgets the older half, which its owner has no more use for.
    pub fn age(&mut self) {
        std::mem::swap(&mut self.newer, &mut self.older);
        self.newer.entries.clear();
        // As many as were needed lately, so that aging costs no more than the insertions did.
        self.newer.slots.clear();
        self.newer.slots.resize(2 * self.older.entries.len().next_power_of_two(), EMPTY);
        self.taken = 0;
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.insert_taking(key, value, 1);
    }

    /// Inserts a value that counts as several toward the limit.
    pub fn insert_taking(&mut self, key: K, value: V, count: usize) {
        if self.taken >= self.limit.most / 2 {
            self.forgot |= !self.older.entries.is_empty();
            self.age();
        }
        if self.newer.entries.len() == SMALL {
            // Pages cost nothing until they are used, and to grow would copy and leave holes.
            self.newer.entries.reserve_exact((self.limit.most / 2).saturating_sub(SMALL));
        }
        self.taken += count - usize::from(!self.newer.insert(&self.hasher, key, value));
    }

    /// The value that was inserted first, of those that are left.
    pub fn oldest(&self) -> Option<&V> {
        self.older.entries.first().or(self.newer.entries.first()).map(|(_, value)| value)
    }

    pub fn reached(&self) -> Option<Limit> {
        self.forgot.then_some(self.limit)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::hash::Hasher;

    use super::*;
    use crate::base::limits;
    use crate::base::random::Random;

    /// Eight in a row have one hash.
    #[derive(PartialEq, Eq)]
    struct Colliding(u64);

    impl Hash for Colliding {
        fn hash<H: Hasher>(&self, state: &mut H) {
            state.write_u64(self.0 / 8);
        }
    }

    #[test]
    fn it_holds_what_two_ordinary_maps_hold() {
        let mut random = Random::from_seed(1);
        for most in [2, 10, 64, 1000] {
            let mut recent = Recent::new(Limit { most, ..limits::EVENTS });
            let (mut newer, mut older) = (BTreeMap::new(), BTreeMap::new());
            let mut any = || random.salt().0 % (2 * most as u64);
            for value in 0..20 * most {
                if newer.len() == most / 2 {
                    older = std::mem::take(&mut newer);
                }
                let key = any();
                newer.insert(key, value);
                recent.insert(Colliding(key), value);
                for key in [key, any(), any()] {
                    let expected = newer.get(&key).or(older.get(&key));
                    assert_eq!(recent.get(&Colliding(key)), expected);
                    assert_eq!(recent.get_mut(&Colliding(key)).as_deref(), expected);
                }
            }
            assert_eq!(recent.reached().map(|limit| limit.most), Some(most));
        }
    }
}
