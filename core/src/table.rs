//! Maps with a cap.

use std::hash::Hash;

use foldhash::HashMap;

use crate::limits::Limit;

/// Remembers at which step each key was first seen, so that a later look gives the same answer as
/// the first, on any thread and in any order. When full, it takes no more.
#[derive(Debug)]
pub(crate) struct FirstSeen<K, V> {
    entries: HashMap<K, (u64, V)>,
    limit: Limit,
    overflowed: bool,
}

impl<K: Hash + Eq, V> FirstSeen<K, V> {
    pub fn new(limit: Limit) -> Self {
        Self { entries: HashMap::default(), limit, overflowed: false }
    }

    pub fn insert(&mut self, key: K, step: u64, value: V) {
        if self.entries.len() < self.limit.most {
            self.entries.entry(key).or_insert((step, value));
        } else {
            self.overflowed |= !self.entries.contains_key(&key);
        }
    }

    /// The value, if it was known at `step`.
    pub fn get(&self, key: &K, step: u64) -> Option<&V> {
        self.entries.get(key).filter(|(since, _)| *since <= step).map(|(_, value)| value)
    }

    pub fn reached(&self) -> Option<Limit> {
        self.overflowed.then_some(self.limit)
    }
}

/// Keeps what was inserted lately. When full, it forgets the older half.
#[derive(Debug)]
pub(crate) struct Recent<K, V> {
    newer: HashMap<K, V>,
    older: HashMap<K, V>,
    limit: Limit,
    forgot: bool,
}

impl<K: Hash + Eq, V> Recent<K, V> {
    pub fn new(limit: Limit) -> Self {
        Self { newer: HashMap::default(), older: HashMap::default(), limit, forgot: false }
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.newer.get(key).or_else(|| self.older.get(key))
    }

    pub fn insert(&mut self, key: K, value: V) {
        if self.newer.len() >= self.limit.most / 2 {
            self.forgot |= !self.older.is_empty();
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        self.newer.insert(key, value);
    }

    pub fn reached(&self) -> Option<Limit> {
        self.forgot.then_some(self.limit)
    }
}
