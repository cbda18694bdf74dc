//! Signature checks, each made once.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use loti_proof::checks::signature_holds;
use sha2::{Digest as _, Sha256};
use smallvec::SmallVec;

use super::signature::PreparedKey;
use crate::base::limits::{self, Limit};
use crate::base::maps::Capped;
use crate::base::recent::Recent;
use crate::loti::wire::{Digest, PublicKey};

/// A key's table costs about two plain checks. So a run with few checks, such as that of one proof, makes no table.
const PLAIN_CHECKS: u64 = 16;

/// When all tables are taken, a key that was not used in this many checks gives up its table.
const IDLE_AFTER: u64 = 4096;

/// A key, a message and a signature.
type Signed<'a> = (&'a PublicKey, &'a [u8], &'a [u8; 64]);

/// The SHA-256 of all that a signature check depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Claim(Digest);

impl Claim {
    fn new((key, message, signature): Signed) -> Self {
        let hasher = Sha256::new_with_prefix(signature).chain_update(key.0).chain_update(message);
        Self(Digest(hasher.finalize().into()))
    }
}

/// Remembers the outcome of signature checks. The cache never changes a verdict, and threads can share it.
#[derive(Debug)]
pub struct Cache(Mutex<Remembered>);

#[derive(Debug)]
struct Remembered {
    outcomes: Recent<Claim, bool>,
    /// Each prepared key, with the number of its latest check.
    prepared: Capped<PublicKey, (Arc<PreparedKey>, u64)>,
    checks: u64,
    /// So many first checks are ed25519-dalek's own.
    plain_checks: u64,
}

impl Default for Cache {
    fn default() -> Self {
        Self::new(PLAIN_CHECKS)
    }
}

impl Cache {
    /// A cache that leaves every check to ed25519-dalek, as a node must.
    pub(crate) fn plain() -> Self {
        Self::new(u64::MAX)
    }

    fn new(plain_checks: u64) -> Self {
        let outcomes = Recent::new(limits::SIGNATURES);
        let prepared = Capped::new(limits::PREPARED_KEYS);
        Self(Mutex::new(Remembered { outcomes, prepared, checks: 0, plain_checks }))
    }

    pub(super) fn holds(&self, key: &PublicKey, message: &[u8], signature: &[u8; 64]) -> bool {
        self.all_hold([(key, message, signature)].into_iter())
    }

    /// Checks each new signature by its own equation, and remembers every outcome.
    pub(super) fn all_hold<'a>(&self, signed: impl Iterator<Item = Signed<'a>>) -> bool {
        let claims: SmallVec<[_; 1]> = signed.map(|it| (it, Claim::new(it))).collect();
        let (mut all_hold, mut new) = (true, Vec::new());
        let mut memory = self.memory();
        for (signed @ (key, ..), claim) in claims {
            match memory.outcomes.get(&claim) {
                Some(holds) => all_hold &= holds,
                None => new.push((signed, memory.table_for_check(key), claim)),
            }
        }
        drop(memory);
        let checks = new.iter().filter_map(|&((_, message, signature), ref prepared, _)| {
            Some((prepared.as_deref()?, message, signature))
        });
        let mut together = PreparedKey::check_each(checks).into_iter();
        let outcomes = new.iter().map(|&((key, message, signature), ref prepared, claim)| {
            let outcome = prepared.as_ref().and_then(|_| together.next());
            (claim, outcome.unwrap_or_else(|| signature_holds(key, message, signature)))
        });
        let outcomes: Vec<_> = outcomes.collect();
        let mut memory = self.memory();
        for (claim, holds) in outcomes {
            memory.outcomes.insert(claim, holds);
            all_hold &= holds;
        }
        all_hold
    }

    fn memory(&self) -> MutexGuard<'_, Remembered> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How many signatures have really been checked.
    pub fn checks(&self) -> u64 {
        self.memory().checks
    }

    pub(crate) fn reached(&self) -> impl Iterator<Item = Limit> + use<> {
        let memory = self.memory();
        [memory.outcomes.reached(), memory.prepared.reached()].into_iter().flatten()
    }
}

impl Remembered {
    fn table_for_check(&mut self, key: &PublicKey) -> Option<Arc<PreparedKey>> {
        self.checks += 1;
        let now = self.checks;
        if now.is_multiple_of(IDLE_AFTER) {
            self.prepared.make_room(|(_, used)| now - used > IDLE_AFTER);
        }
        if now <= self.plain_checks {
            return None;
        }
        let (prepared, used) =
            self.prepared.entry_or(*key, || (Arc::new(PreparedKey::new(*key)), now))?;
        *used = now;
        Some(prepared.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loti::identity::Identity;
    use crate::loti::wire::WireHash;

    #[test]
    fn a_forged_copy_after_a_good_one_fails_and_nothing_is_checked_twice() {
        let cache = Cache::default();
        let signer = Identity::sample(0);
        let other = Identity::sample(1).public_key().unwrap();
        let key = signer.public_key().unwrap();
        for _ in 0..2 {
            for byte in 0..20 {
                let good: [u8; 64] = signer.sign(WireHash(&[byte; 32]))[..64].try_into().unwrap();
                let mut forged = good;
                forged[usize::from(byte) * 3] ^= 1;
                assert!(cache.holds(&key, &[byte; 32], &good));
                assert!(!cache.holds(&key, &[byte; 32], &forged));
                assert!(!cache.holds(&key, &[!byte; 32], &good));
                assert!(!cache.holds(&other, &[byte; 32], &good));
            }
            assert_eq!(cache.checks(), 80);
        }
    }

    #[test]
    fn keys_past_the_cap_on_tables_are_checked_too_and_get_those_of_idle_ones() {
        let cache = Cache::default();
        for number in 0..=limits::PREPARED_KEYS.most + PLAIN_CHECKS as usize {
            let signer = Identity::signed(&Sha256::digest(number.to_be_bytes()).into());
            let key = signer.public_key().unwrap();
            let all_hold = |pairs: &[[u8; 2]]| {
                let sign = |byte| *signer.sign(WireHash(&[byte; 32])).first_chunk().unwrap();
                let all: Vec<_> =
                    pairs.iter().map(|&[shown, it]| ([shown; 32], sign(it))).collect();
                cache.all_hold(all.iter().map(|(hash, signature)| (&key, &hash[..], signature)))
            };
            assert!(all_hold(&[[0, 0], [1, 1], [2, 2]]));
            assert!(!all_hold(&[[3, 3], [4, 3]]));
        }
        assert!(cache.reached().eq([limits::PREPARED_KEYS]));
        let busy = Identity::sample(0).public_key().unwrap();
        let has_table: Vec<_> =
            (0..2 * IDLE_AFTER).map(|_| cache.memory().table_for_check(&busy).is_some()).collect();
        assert_eq!((has_table[10], has_table.last()), (false, Some(&true)));
    }
}
