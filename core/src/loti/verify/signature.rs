//! Ed25519 checks. A key that signs often is prepared once, which spares half of the doublings.

use curve25519_dalek::scalar::HalfWidthScalar;
use curve25519_dalek::{EdwardsPoint, Scalar};
use ed25519_dalek::{Signature, Verifier as _, VerifyingKey};
use sha2::{Digest, Sha512};

use crate::loti::wire::PublicKey;

/// The cofactorless check, as OpenSSL makes it. Every verdict is defined by this.
pub(super) fn check_plainly(key: &PublicKey, message: &[u8], signature: &[u8; 64]) -> bool {
    VerifyingKey::from_bytes(&key.0)
        .is_ok_and(|key| key.verify(message, &Signature::from_bytes(signature)).is_ok())
}

#[derive(Debug)]
pub(super) struct PreparedKey {
    key: PublicKey,
    /// The negated key, and that times 2^128; `None` if the key is not a point.
    halves: Option<[EdwardsPoint; 2]>,
}

impl PreparedKey {
    pub fn new(key: PublicKey) -> Self {
        let minus_a = VerifyingKey::from_bytes(&key.0).ok().map(|key| -key.to_edwards());
        let shift = Scalar::from(u128::MAX) + Scalar::ONE;
        Self { key, halves: minus_a.map(|point| [point, point * shift]) }
    }

    /// The very equation of [`check_plainly`]: R must be the encoding of sB - kA. No sum of equations and no
    /// cofactor, so the two agree on small-order and non-canonical input too.
    pub fn check(&self, message: &[u8], signature: &[u8; 64]) -> bool {
        Self::check_each([(self, message, signature)].into_iter())[0]
    }

    /// The same for each. They share only the inversion that encodes their points.
    pub fn check_each<'a>(
        checks: impl Iterator<Item = (&'a Self, &'a [u8], &'a [u8; 64])>,
    ) -> Vec<bool> {
        let (points, due): (Vec<_>, Vec<_>) = checks
            .map(|(key, message, signature)| match key.r_due(message, signature) {
                Some(point) => (point, signature.first_chunk()),
                None => (EdwardsPoint::default(), None),
            })
            .unzip();
        let encoded = EdwardsPoint::compress_batch_alloc(&points);
        encoded.iter().zip(due).map(|(point, r)| Some(point.as_bytes()) == r).collect()
    }

    /// sB - kA; `None` if the key or s is not one.
    fn r_due(&self, message: &[u8], signature: &[u8; 64]) -> Option<EdwardsPoint> {
        let signature = Signature::from_bytes(signature);
        let s = Scalar::from_canonical_bytes(*signature.s_bytes()).into_option();
        let (Some([low, high]), Some(s)) = (&self.halves, s) else { return None };
        let hash = Sha512::new()
            .chain_update(signature.r_bytes())
            .chain_update(self.key.0)
            .chain_update(message);
        let k = Scalar::from_bytes_mod_order_wide(&hash.finalize().into());
        let [k_low, k_high] =
            [0, 1].map(|half| HalfWidthScalar::from_bytes(k.as_bytes().as_chunks().0[half]));
        Some(EdwardsPoint::vartime_triple_scalar_mul_basepoint(&k_low, low, &k_high, high, &s))
    }
}

#[cfg(test)]
mod tests {
    use curve25519_dalek::constants::EIGHT_TORSION;

    use super::*;
    use crate::base::random::Random;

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

    /// Points of small order, some of them encoded in a second way, and bytes that are no point.
    fn odd_encodings() -> Vec<[u8; 32]> {
        let beyond_the_field = (0xed..=0xff)
            .map(|low| std::array::from_fn(|at| [low, 0xff, 0x7f][at.min(1) + at / 31]));
        let plain: Vec<_> =
            EIGHT_TORSION.iter().map(|point| point.compress().0).chain(beyond_the_field).collect();
        let negated = plain
            .iter()
            .map(|bytes| std::array::from_fn(|at| bytes[at] ^ if at == 31 { 0x80 } else { 0 }));
        negated.chain(plain.clone()).collect()
    }

    #[test]
    fn a_prepared_key_gives_the_plain_checks_verdict() {
        let mut random = Random::from_seed(1);
        let mut outcomes = [0; 2];
        let mut all = Vec::new();
        let mut compare = |prepared: &PreparedKey, message: &[u8], r: &[u8], s: &[u8]| {
            let signature = [r, s].concat().try_into().unwrap();
            let expected = check_plainly(&prepared.key, message, &signature);
            assert_eq!(
                prepared.check(message, &signature),
                expected,
                "{} {}",
                prepared.key,
                hex::encode(signature)
            );
            outcomes[usize::from(expected)] += 1;
            all.push((PreparedKey::new(prepared.key), message.to_vec(), signature, expected));
        };
        // Honest keys, and keys and nonces with a part of small order, where verifiers disagree.
        for key_torsion in EIGHT_TORSION {
            let secret = Scalar::from_bytes_mod_order(random.digest().0);
            let prepared = PreparedKey::new(PublicKey(
                (EdwardsPoint::mul_base(&secret) + key_torsion).compress().0,
            ));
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
            let prepared = PreparedKey::new(PublicKey(key));
            odd_encodings()
                .iter()
                .for_each(|r| compare(&prepared, &random.digest().0, r, &[0; 32]));
        }
        for group in all.chunks(37) {
            let checks =
                group.iter().map(|(key, message, signature, _)| (key, &message[..], signature));
            assert!(PreparedKey::check_each(checks).iter().eq(group.iter().map(|it| &it.3)));
        }
        assert!(outcomes[0] > 1000 && outcomes[1] > 50, "{outcomes:?}");
    }
}
