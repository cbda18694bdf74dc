//! Signature checks, each made once.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sha2::{Digest as _, Sha256};

use super::signature::{PreparedKey, check_plainly};
use crate::base::limits::{self, Limit};
use crate::base::maps::{Capped, Recent};
use crate::loti::wire::{Digest, PublicKey, WireHash};

/// A key that has signed this often is likely to go on. Its table costs about four plain checks.
const BUSY_AFTER: u8 = 2;

/// A key without a use in this many checks gives up its table, once they are all taken.
const IDLE_AFTER: u64 = 4096;

/// All that a signature check depends on.
type Signed = (PublicKey, Message, [u8; 64]);

pub(super) type SignedHash = (PublicKey, Digest, [u8; 64]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Message {
    Hash(Digest),
    /// Other bytes, by their SHA-256. A signature of them must never pass for one of that hash.
    Bytes(Digest),
}

/// Remembers the outcome of signature checks. It never changes a verdict, and threads can share it.
#[derive(Debug)]
pub struct Cache(Mutex<Remembered>);

#[derive(Debug)]
struct Remembered {
    outcomes: Recent<Signed, bool>,
    uses: Capped<PublicKey, u8>,
    /// Each with the number of its latest check.
    prepared: Capped<PublicKey, (Arc<PreparedKey>, u64)>,
    checks: u64,
}

impl Default for Cache {
    fn default() -> Self {
        let outcomes = Recent::new(limits::SIGNATURES);
        let (uses, prepared) = (Capped::new(limits::KEYS), Capped::new(limits::PREPARED_KEYS));
        Self(Mutex::new(Remembered { outcomes, uses, prepared, checks: 0 }))
    }
}

impl Cache {
    pub(super) fn holds(&self, key: &PublicKey, hash: WireHash, signature: &[u8; 64]) -> bool {
        self.check(key, hash.0, hash.digest().map(Message::Hash), signature)
    }

    /// Checks each new one by its own equation, and remembers every outcome.
    pub(super) fn all_hold(&self, signed: &[SignedHash]) -> bool {
        let claim = |&(key, hash, signature): &SignedHash| (key, Message::Hash(hash), signature);
        let (mut all_hold, mut new) = (true, Vec::with_capacity(signed.len()));
        let mut memory = self.memory();
        for signed in signed {
            match memory.outcomes.get(&claim(signed)) {
                Some(holds) => all_hold &= holds,
                None => new.push((signed, memory.count_use(&signed.0), false)),
            }
        }
        drop(memory);
        let checks = new.iter().filter_map(|((_, hash, signature), prepared, _)| {
            Some((prepared.as_deref()?, &hash.0[..], signature))
        });
        let mut together = PreparedKey::check_each(checks).into_iter();
        for ((key, hash, signature), prepared, holds) in &mut new {
            let outcome = prepared.as_ref().and_then(|_| together.next());
            *holds = outcome.unwrap_or_else(|| check_plainly(key, &hash.0, signature));
        }
        let mut memory = self.memory();
        for (signed, _, holds) in new {
            memory.outcomes.insert(claim(signed), holds);
            all_hold &= holds;
        }
        all_hold
    }

    pub(super) fn holds_for_bytes(
        &self,
        key: &PublicKey,
        bytes: &[u8],
        signature: &[u8; 64],
    ) -> bool {
        self.check(
            key,
            bytes,
            Some(Message::Bytes(Digest(Sha256::digest(bytes).into()))),
            signature,
        )
    }

    fn check(
        &self,
        key: &PublicKey,
        bytes: &[u8],
        name: Option<Message>,
        signature: &[u8; 64],
    ) -> bool {
        let claim = name.map(|name| (*key, name, *signature));
        let prepared = {
            let mut memory = self.memory();
            if let Some(&outcome) = claim.as_ref().and_then(|claim| memory.outcomes.get(claim)) {
                return outcome;
            }
            memory.count_use(key)
        };
        let outcome = prepared.map_or_else(
            || check_plainly(key, bytes, signature),
            |key| key.check(bytes, signature),
        );
        claim.into_iter().for_each(|claim| self.memory().outcomes.insert(claim, outcome));
        outcome
    }

    fn memory(&self) -> MutexGuard<'_, Remembered> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// How many signatures have really been checked.
    pub fn checks(&self) -> u64 {
        self.memory().checks
    }

    #[doc(hidden)]
    pub fn reached(&self) -> impl Iterator<Item = Limit> + use<> {
        let memory = self.memory();
        [memory.outcomes.reached(), memory.uses.reached(), memory.prepared.reached()]
            .into_iter()
            .flatten()
    }
}

impl Remembered {
    fn count_use(&mut self, key: &PublicKey) -> Option<Arc<PreparedKey>> {
        self.checks += 1;
        let now = self.checks;
        if now.is_multiple_of(IDLE_AFTER) {
            self.prepared.make_room(|(_, used)| now - used > IDLE_AFTER);
        }
        let uses = self.uses.entry(*key)?;
        *uses = uses.saturating_add(1);
        if *uses <= BUSY_AFTER {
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
                assert!(cache.holds(&key, WireHash(&[byte; 32]), &good));
                assert!(!cache.holds(&key, WireHash(&[byte; 32]), &forged));
                assert!(!cache.holds(&key, WireHash(&[!byte; 32]), &good));
                assert!(!cache.holds(&other, WireHash(&[byte; 32]), &good));
            }
            assert_eq!(cache.checks(), 80);
        }
    }

    #[test]
    fn keys_past_the_cap_on_tables_are_checked_too_and_get_those_of_idle_ones() {
        let cache = Cache::default();
        for number in 0..=limits::PREPARED_KEYS.most {
            let signer = Identity::signed(&Sha256::digest(number.to_be_bytes()).into());
            let key = signer.public_key().unwrap();
            let signed = |byte| {
                (
                    key,
                    Digest([byte; 32]),
                    *signer.sign(WireHash(&[byte; 32])).first_chunk().unwrap(),
                )
            };
            assert!(cache.all_hold(&[0, 1, 2].map(signed)));
            assert!(!cache.all_hold(&[signed(3), (key, Digest([4; 32]), signed(3).2)]));
        }
        assert!(cache.reached().eq([limits::PREPARED_KEYS]));
        let busy = Identity::sample(0).public_key().unwrap();
        let has_table: Vec<_> =
            (0..2 * IDLE_AFTER).map(|_| cache.memory().count_use(&busy).is_some()).collect();
        assert_eq!((has_table[10], has_table.last()), (false, Some(&true)));
    }
}
