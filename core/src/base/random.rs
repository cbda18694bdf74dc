//! Seeded randomness, fit for salts and the same on every machine.

use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use super::ids::{Digest, Salt};

/// A stream of random values.
#[derive(Clone, Debug)]
pub struct Random(ChaCha20Rng);

impl Random {
    /// One seed always gives the same stream.
    pub fn from_seed(seed: u64) -> Self {
        Self(ChaCha20Rng::seed_from_u64(seed))
    }

    /// For values that nobody may predict.
    pub fn from_entropy(entropy: [u8; 32]) -> Self {
        Self(ChaCha20Rng::from_seed(entropy))
    }

    /// Another generator, whose use does not disturb this generator.
    pub fn split(&mut self) -> Self {
        Self::from_entropy(self.digest().0)
    }

    /// 32 random bytes.
    pub fn digest(&mut self) -> Digest {
        let mut digest = Digest::default();
        self.0.fill_bytes(&mut digest.0);
        digest
    }

    /// 8 random bytes.
    pub fn salt(&mut self) -> Salt {
        Salt(self.0.next_u64())
    }

    /// A number from 0 up to, but not including, `end`; 0 if `end` is 0.
    pub fn below(&mut self, end: usize) -> usize {
        ((u128::from(self.0.next_u64()) * end as u128) >> 64) as usize
    }

    /// From 0 up to, but not including, 1.
    pub fn fraction(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1_u64 << 53) as f64
    }
}
