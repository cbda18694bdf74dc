//! The keys with which 64-byte signatures can be checked.

use std::sync::{PoisonError, RwLock};

use crate::base::limits::{self, Limit};
use crate::base::maps::FirstSeen;
use crate::loti::wire::{Chain, NodeId, PublicKey, Record};

/// Public keys by fingerprint. A key proves its own id, so knowing a key implies no trust.
#[derive(Debug)]
pub struct Keys(RwLock<FirstSeen<NodeId, PublicKey>>);

impl Default for Keys {
    fn default() -> Self {
        Self(RwLock::new(FirstSeen::new(limits::KEYS)))
    }
}

impl Keys {
    /// Adds a key that is known from the start.
    pub fn add(&self, key: PublicKey) {
        self.add_at(key, 0);
    }

    /// Adds the keys that a chain carries, as known from `step` on: a frame number, say.
    pub fn learn(&self, chain: &Chain, step: u64) {
        self.learn_from(chain.records().map(|(_, record)| record), step);
    }

    pub(crate) fn learn_from<'a>(&self, records: impl Iterator<Item = Record<'a>>, step: u64) {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let mut new = Vec::new();
        records.for_each(|record| {
            let is_new =
                |key: &_| known.get(&record.creator, step) != Some(key) && new.last() != Some(key);
            record.key().filter(is_new).into_iter().for_each(|key| new.push(key));
        });
        drop(known);
        new.into_iter().for_each(|key| self.add_at(key, step));
    }

    /// The node's key, if it was known at `step`.
    pub fn get(&self, node: NodeId, step: u64) -> Option<PublicKey> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(&node, step).copied()
    }

    fn add_at(&self, key: PublicKey, step: u64) {
        self.0.write().unwrap_or_else(PoisonError::into_inner).insert(key.fingerprint(), step, key);
    }

    pub(crate) fn reached(&self) -> Option<Limit> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).reached()
    }
}
