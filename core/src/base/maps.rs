//! Maps with a cap.

use std::hash::Hash;

use crate::base::limits::Limit;

/// A map like the standard library's, but with an inlined `entry`. Use it for tables that every datagram touches.
pub(crate) type HashMap<K, V> = hashbrown::HashMap<K, V, foldhash::fast::RandomState>;

/// A map that takes no new keys when it is full.
#[derive(Clone, Debug)]
pub(crate) struct Capped<K, V> {
    entries: HashMap<K, V>,
    limit: Limit,
    overflowed: bool,
}

impl<K: Hash + Eq, V> Capped<K, V> {
    pub fn new(limit: Limit) -> Self {
        Self { entries: HashMap::default(), limit, overflowed: false }
    }

    #[inline(always)]
    pub fn get(&self, key: &K) -> Option<&V> {
        self.entries.get(key)
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.entries.get_mut(key)
    }

    /// The key's value, made if it is new and there is room.
    #[inline(always)]
    pub fn entry_or(&mut self, key: K, new: impl FnOnce() -> V) -> Option<&mut V> {
        if self.entries.len() < self.limit.most {
            return Some(self.entries.entry(key).or_insert_with(new));
        }
        let known = self.entries.get_mut(&key);
        self.overflowed |= known.is_none();
        known
    }

    #[inline(always)]
    pub fn entry(&mut self, key: K) -> Option<&mut V>
    where
        V: Default,
    {
        self.entry_or(key, V::default)
    }

    /// If the map is full, drops the entries that can be spared.
    pub fn make_room(&mut self, can_be_spared: impl Fn(&V) -> bool) {
        if self.entries.len() >= self.limit.most {
            self.entries.retain(|_, value| !can_be_spared(value));
        }
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        self.entries.remove(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.entries.iter()
    }

    pub fn reached(&self) -> Option<Limit> {
        self.overflowed.then_some(self.limit)
    }
}

/// Remembers the step at which each key was first seen. A lookup for a step therefore always gives the
/// same answer, on any thread and in any order.
#[derive(Clone, Debug)]
pub(crate) struct FirstSeen<K, V>(Capped<K, (u64, V)>);

impl<K: Hash + Eq, V> FirstSeen<K, V> {
    pub fn new(limit: Limit) -> Self {
        Self(Capped::new(limit))
    }

    pub fn insert(&mut self, key: K, step: u64, value: V) {
        self.0.entry_or(key, || (step, value));
    }

    /// The value, if it was known at `step`.
    #[inline(always)]
    pub fn get(&self, key: &K, step: u64) -> Option<&V> {
        self.0.get(key).filter(|(since, _)| *since <= step).map(|(_, value)| value)
    }

    pub fn reached(&self) -> Option<Limit> {
        self.0.reached()
    }
}
