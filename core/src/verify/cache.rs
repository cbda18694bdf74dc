//! Signature checks, each made once.

use std::sync::{Mutex, MutexGuard, PoisonError};

use ed25519_dalek::{Signature, Verifier as _, VerifyingKey};

use crate::limits::{self, Limit};
use crate::table::Recent;
use crate::wire::{Digest, PublicKey, WireHash};

/// All that a signature check depends on.
type Claim = (PublicKey, Digest, [u8; 64]);

/// Remembers the outcome of signature checks. It never changes a verdict, and threads can share it.
#[derive(Debug)]
pub struct Cache {
    outcomes: Mutex<Recent<Claim, bool>>,
}

impl Default for Cache {
    fn default() -> Self {
        Self { outcomes: Mutex::new(Recent::new(limits::SIGNATURES)) }
    }
}

impl Cache {
    pub(super) fn holds(&self, key: &PublicKey, hash: WireHash, signature: &[u8; 64]) -> bool {
        let Some(digest) = hash.digest() else { return check(key, hash.0, signature) };
        let claim = (*key, digest, *signature);
        if let Some(&outcome) = self.outcomes().get(&claim) {
            return outcome;
        }
        let outcome = check(key, hash.0, signature);
        self.outcomes().insert(claim, outcome);
        outcome
    }

    fn outcomes(&self) -> MutexGuard<'_, Recent<Claim, bool>> {
        self.outcomes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[doc(hidden)]
    pub fn reached(&self) -> Option<Limit> {
        self.outcomes().reached()
    }
}

/// The cofactorless check, as OpenSSL makes it.
fn check(key: &PublicKey, message: &[u8], signature: &[u8; 64]) -> bool {
    VerifyingKey::from_bytes(&key.0)
        .is_ok_and(|key| key.verify(message, &Signature::from_bytes(signature)).is_ok())
}
