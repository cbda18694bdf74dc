//! What a check may draw on.

use std::sync::{Mutex, MutexGuard};

use loti_proof::checks::Shortcuts;

use super::batch::Batch;
use super::cache::Cache;
use super::keys::Keys;
use crate::loti::wire::{NodeId, PublicKey, Record};

/// Checks datagrams and proof files.
#[derive(Clone, Copy, Debug)]
pub struct Verifier<'v> {
    pub(super) keys: &'v Keys,
    pub(super) cache: &'v Cache,
    pub(super) step: u64,
    pub(super) checks: bool,
    pub(super) batch: Option<&'v Mutex<Batch>>,
}

impl<'v> Verifier<'v> {
    /// A verifier that makes every check, with every key.
    pub fn new(keys: &'v Keys, cache: &'v Cache) -> Self {
        Self { keys, cache, step: u64::MAX, checks: true, batch: None }
    }

    /// Uses only the keys that were learned up to `step`. See [`Keys::learn`].
    pub fn as_of(self, step: u64) -> Self {
        Self { step, ..self }
    }

    pub(crate) fn in_batch(self, batch: Option<&'v Mutex<Batch>>) -> Self {
        Self { batch, ..self }
    }

    /// With `false`, checks structure only, and every chain is unverified.
    pub fn with_checks(self, checks: bool) -> Self {
        Self { checks, ..self }
    }

    pub(super) fn quick(&self) -> impl Shortcuts {
        Quick { verifier: self, batch: self.batch.and_then(|batch| batch.lock().ok()) }
    }
}

struct Quick<'v> {
    verifier: &'v Verifier<'v>,
    batch: Option<MutexGuard<'v, Batch>>,
}

impl Shortcuts for Quick<'_> {
    #[inline(always)]
    fn vouch_for(&mut self, record: &Record) -> bool {
        self.batch.as_mut().is_some_and(|batch| batch.vouches_for(record, self.verifier.cache))
    }

    fn key_of(&self, node: NodeId) -> Option<PublicKey> {
        self.verifier.keys.get(node, self.verifier.step)
    }

    fn holds(&self, key: &PublicKey, message: &[u8], signature: &[u8; 64]) -> bool {
        self.verifier.cache.holds(key, message, signature)
    }
}
