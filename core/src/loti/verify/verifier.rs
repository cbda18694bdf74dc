//! What a check may draw on.

use std::sync::Mutex;

use super::batch::Batch;
use super::cache::Cache;
use super::keys::Keys;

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
    /// One that makes every check, with every key.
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
}
