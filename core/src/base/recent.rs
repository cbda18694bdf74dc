//! A map that forgets its oldest entries.

use std::hash::Hash;

use super::limits::Limit;
use super::maps::HashMap;

#[derive(Clone, Debug)]
struct Half<K, V> {
    entries: HashMap<K, V>,
    first: Option<K>,
}

/// Keeps what was inserted lately. When full, it forgets the older half.
#[derive(Clone, Debug)]
pub(crate) struct Recent<K, V> {
    newer: Half<K, V>,
    older: Half<K, V>,
    /// How much of the limit the newer half takes.
    taken: usize,
    limit: Limit,
    forgot: bool,
}

impl<K: Hash + Eq + Clone, V> Recent<K, V> {
    pub fn new(limit: Limit) -> Self {
        let [newer, older] = [(); 2].map(|()| Half { entries: HashMap::default(), first: None });
        Self { newer, older, taken: 0, limit, forgot: false }
    }

    #[inline]
    pub fn get(&self, key: &K) -> Option<&V> {
        self.newer.entries.get(key).or_else(|| self.older.entries.get(key))
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.newer.entries.get_mut(key).or_else(|| self.older.entries.get_mut(key))
    }

    /// Forgets the older half, when the map's owner has no more use for it.
    pub fn age(&mut self) {
        std::mem::swap(&mut self.newer, &mut self.older);
        self.newer.entries.clear();
        // Only as much room as was needed lately, so that aging costs no more than the insertions did.
        self.newer.entries.shrink_to(self.older.entries.len());
        (self.newer.first, self.taken) = (None, 0);
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.insert_taking(key, value, 1);
    }

    /// Inserts a value that counts as several toward the limit.
    #[inline]
    pub fn insert_taking(&mut self, key: K, value: V, count: usize) {
        if self.taken >= self.limit.most / 2 {
            self.forgot |= !self.older.entries.is_empty();
            self.age();
        }
        self.newer.first.get_or_insert_with(|| key.clone());
        self.taken += count - usize::from(self.newer.entries.insert(key, value).is_some());
    }

    /// The oldest value that is left.
    pub fn oldest(&self) -> Option<&V> {
        [&self.older, &self.newer]
            .into_iter()
            .find_map(|half| half.entries.get(half.first.as_ref()?))
    }

    pub fn reached(&self) -> Option<Limit> {
        self.forgot.then_some(self.limit)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::base::limits;
    use crate::base::random::Random;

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
                recent.insert(key, value);
                for key in [key, any(), any()] {
                    let expected = newer.get(&key).or(older.get(&key));
                    assert_eq!(recent.get(&key), expected);
                    assert_eq!(recent.get_mut(&key).as_deref(), expected);
                }
            }
            assert_eq!(recent.reached().map(|limit| limit.most), Some(most));
        }
    }
}
