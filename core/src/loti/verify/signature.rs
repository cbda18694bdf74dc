//! Ed25519 checks. A key's table makes them several times as fast.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock};

use curve25519_dalek::Scalar;
use ed25519_dalek::Signature;
use sha2::{Digest, Sha512};

use super::curve::{Multiples, Point, ScalarBytes};
use crate::loti::wire::PublicKey;

fn is_below_order(scalar: &ScalarBytes) -> bool {
    static LARGEST: LazyLock<ScalarBytes> = LazyLock::new(|| (-Scalar::ONE).to_bytes());
    scalar.iter().rev().le(LARGEST.iter().rev())
}

pub(super) struct PreparedKey {
    key: PublicKey,
    /// A thread has set out to make the table.
    is_begun: AtomicBool,
    /// Made at the first check, and so under no lock. `None` if the key is not a point.
    multiples: OnceLock<Option<Multiples>>,
}

impl fmt::Debug for PreparedKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.key.fmt(f)
    }
}

impl PreparedKey {
    pub fn new(key: PublicKey) -> Self {
        Self { key, is_begun: AtomicBool::new(false), multiples: OnceLock::new() }
    }

    /// Makes the tables that no other thread is making. This never waits, so two threads cannot wait for each other.
    fn make_tables<'a>(keys: impl Iterator<Item = &'a Self>) {
        let is_ours = |it: &&Self| it.multiples.get().is_none() && !it.is_begun.swap(true, Relaxed);
        let ours: Vec<_> = keys.filter(is_ours).map(|it| (it, Point::decode(it.key.0))).collect();
        let points: Vec<_> = ours.iter().filter_map(|(_, point)| *point).collect();
        let mut tables = Multiples::of_keys(&points).into_iter();
        for (key, point) in ours {
            key.multiples.get_or_init(|| point.and_then(|_| tables.next()));
        }
    }

    /// The very equation of `signature_holds` for each: R must be the encoding of sB - kA. No sum of
    /// equations and no cofactor, so the two agree on small-order and non-canonical input too. The
    /// checks share only the inversion that encodes their points.
    pub fn check_each<'a>(
        checks: impl Iterator<Item = (&'a Self, &'a [u8], &'a [u8; 64])> + Clone,
    ) -> Vec<bool> {
        Self::make_tables(checks.clone().map(|(key, ..)| key));
        let (mut equations, mut due) = (Vec::new(), Vec::new());
        for (key, message, signature) in checks {
            let equation = key.equation(message, signature);
            due.push(equation.as_ref().and(signature.first_chunk()));
            equations.extend(equation);
        }
        if equations.is_empty() {
            return vec![false; due.len()];
        }
        let points = Multiples::base_minus_each(&equations);
        let mut found = Point::encode_each(&points);
        due.into_iter().map(|r| r.is_some_and(|r| found.next() == Some(*r))).collect()
    }

    /// s, k and A; `None` if the key is not a point, or s is not a scalar.
    fn equation(
        &self,
        message: &[u8],
        signature: &[u8; 64],
    ) -> Option<(ScalarBytes, ScalarBytes, &Multiples)> {
        let signature = Signature::from_bytes(signature);
        let s = Some(*signature.s_bytes()).filter(is_below_order)?;
        let hash = Sha512::new()
            .chain_update(signature.r_bytes())
            .chain_update(self.key.0)
            .chain_update(message);
        let k = Scalar::from_bytes_mod_order_wide(&hash.finalize().into());
        Some((s, k.to_bytes(), self.multiples.wait().as_ref()?))
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use curve25519_dalek::EdwardsPoint;
    use curve25519_dalek::constants::EIGHT_TORSION;
    use loti_proof::checks::signature_holds;

    use super::*;
    use crate::base::random::Random;
    use crate::loti::testing::odd_encodings;

    /// The order of the group, little-endian.
    const ORDER: &str = "edd3f55c1a631258d69cf7a2def9de1400000000000000000000000000000010";

    fn plus_order(s: &[u8]) -> Vec<u8> {
        let mut carry = 0;
        let add = |(a, b): (&u8, u8)| {
            carry = (carry >> 8) + u16::from(*a) + u16::from(b);
            carry as u8
        };
        s.iter().zip(hex::decode(ORDER).unwrap()).map(add).collect()
    }

    #[test]
    fn a_scalar_is_below_the_order_where_curve25519_dalek_says_so() {
        let order: ScalarBytes = hex::decode(ORDER).unwrap().try_into().unwrap();
        for (at, change) in (0..32).flat_map(|at| [0, 1, 128, 255].map(|change| (at, change))) {
            let mut scalar = order;
            scalar[at] = scalar[at].wrapping_add(change);
            let expected = Scalar::from_canonical_bytes(scalar).into_option().is_some();
            assert_eq!(is_below_order(&scalar), expected, "{at} {change}");
        }
    }

    #[test]
    fn a_prepared_key_gives_the_plain_checks_verdict() {
        let mut random = Random::from_seed(1);
        let mut outcomes = [0; 2];
        let mut all = Vec::new();
        let mut compare = |prepared: &Rc<PreparedKey>, message: &[u8], r: &[u8], s: &[u8]| {
            let signature = [r, s].concat().try_into().unwrap();
            let expected = signature_holds(&prepared.key, message, &signature);
            assert_eq!(
                PreparedKey::check_each([(&**prepared, message, &signature)].into_iter()),
                [expected],
                "{} {}",
                prepared.key,
                hex::encode(signature)
            );
            outcomes[usize::from(expected)] += 1;
            all.push((prepared.clone(), message.to_vec(), signature, expected));
        };
        // Honest keys, and keys and nonces with a part of small order, where verifiers disagree.
        for key_torsion in EIGHT_TORSION {
            let secret = Scalar::from_bytes_mod_order(random.digest().0);
            let key = (EdwardsPoint::mul_base(&secret) + key_torsion).compress().0;
            let prepared = Rc::new(PreparedKey::new(PublicKey(key)));
            for nonce_torsion in EIGHT_TORSION.iter().cycle().take(64) {
                let message = random.digest().0;
                let nonce = Scalar::from_bytes_mod_order(random.digest().0);
                let r = (EdwardsPoint::mul_base(&nonce) + nonce_torsion).compress().0;
                let k = Scalar::from_bytes_mod_order_wide(
                    &Sha512::digest([r, prepared.key.0, message].concat()).into(),
                );
                let s = (nonce + k * secret).to_bytes();
                compare(&prepared, &message, &r, &s);
                compare(&prepared, &message, &r, &plus_order(&s));
                compare(&prepared, &message[1..], &r, &s);
            }
        }
        for key in odd_encodings() {
            let prepared = Rc::new(PreparedKey::new(PublicKey(key)));
            odd_encodings()
                .iter()
                .for_each(|r| compare(&prepared, &random.digest().0, r, &[0; 32]));
        }
        for group in all.chunks(37) {
            let checks =
                group.iter().map(|(key, message, signature, _)| (&**key, &message[..], signature));
            assert!(PreparedKey::check_each(checks).iter().eq(group.iter().map(|it| &it.3)));
        }
        assert!(outcomes[0] > 1000 && outcomes[1] > 50, "{outcomes:?}");
    }
}
