//! The table of one point, and the terms that a scalar picks from it.

use std::array::from_fn;
use std::sync::LazyLock;

use curve25519_dalek::constants::ED25519_BASEPOINT_COMPRESSED;

use super::comb::comb;
use super::point::{Addend, D, Point};
use super::terms::{COLUMNS, LANES, PER_COLUMN, Term, Terms, plain_sum};
use crate::base::prefetch::prefetch;

/// How many rows each band has, of 32 in all. One more doubles a band's part of the table.
const KEY_BANDS: &[usize] = &[6, 6, 5, 5, 5, 5];
const BASE_BANDS: &[usize] = &[8, 8, 8, 8];
const _: () = assert!(KEY_BANDS.len() + BASE_BANDS.len() == PER_COLUMN);

static BASE: LazyLock<Multiples> = LazyLock::new(|| {
    let base = Point::decode(ED25519_BASEPOINT_COMPRESSED.0).expect("the base is a point");
    Multiples::of_group(&[base], BASE_BANDS).remove(0)
});

/// Little-endian.
pub type ScalarBytes = [u8; 32];

/// The points of a [`comb`].
pub struct Multiples(Box<[Addend]>);

/// Of each column, the rows that have a plus. The sum is the scalar, or one more if that is even.
fn signs(scalar: &ScalarBytes) -> [u32; COLUMNS] {
    let bits = |column: usize| {
        let words = scalar.as_chunks().0;
        // The product gathers one bit of each byte in its top byte.
        let gather = |word: u64| (word & 0x0101_0101_0101_0101).wrapping_mul(0x0102_0408_1020_4080);
        u32::from_le_bytes(from_fn(|at| {
            (gather(u64::from_le_bytes(words[at]) >> column) >> 56) as u8
        }))
    };
    // Each power takes its sign from the next bit, and the highest has a plus.
    from_fn(|column| if column + 1 < COLUMNS { bits(column + 1) } else { bits(0) >> 1 | 1 << 31 })
}

impl Multiples {
    pub fn of_keys(keys: &[Point]) -> Vec<Self> {
        keys.chunks(LANES).flat_map(|group| Self::of_group(group, KEY_BANDS)).collect()
    }

    fn of_group(group: &[Point], bands: &[usize]) -> Vec<Self> {
        let table = |comb: &[Point]| Self(Point::addends(comb).collect());
        #[cfg(target_arch = "x86_64")]
        if let Some(combs) = super::lanes::combs(group, bands) {
            return combs.map(|comb| table(&comb)).collect();
        }
        group.iter().map(|point| table(&comb(Point::NEUTRAL, *D, *point, bands))).collect()
    }

    /// Hands on the term of each column and band, and returns the extra term that an even scalar needs.
    #[inline(always)]
    fn terms<'a>(
        &'a self,
        (bands, scalar, is_minus): (&[usize], &ScalarBytes, bool),
        mut put: impl FnMut(usize, usize, Term<'a>),
    ) -> Term<'a> {
        for (column, mut signs) in signs(scalar).into_iter().enumerate() {
            let mut start = 2;
            for (band, rows) in bands.iter().enumerate() {
                let size = 1 << (rows - 1);
                let is_negative = signs & size == 0;
                let index = if is_negative { !signs } else { signs } % size;
                let addend = &self.0[(start + index) as usize];
                prefetch(addend);
                put(column, band, Term { addend, is_negative: is_negative != is_minus });
                (start, signs) = (start + size, signs >> rows);
            }
        }
        Term { addend: &self.0[usize::from(!scalar[0] & 1)], is_negative: !is_minus }
    }

    /// The terms of sB - kA.
    #[inline(always)]
    fn base_minus(&self, s: &ScalarBytes, k: &ScalarBytes) -> Terms<'_> {
        let mut terms: Terms = [Term { addend: &self.0[0], is_negative: false }; _];
        let (columns, [of_key, of_base]) = terms.split_last_chunk_mut().expect("it is longer");
        let mut put =
            |column, band, term| columns[(COLUMNS - 1 - column) * PER_COLUMN + band] = term;
        *of_key = self.terms((KEY_BANDS, k, true), &mut put);
        *of_base = BASE.terms((BASE_BANDS, s, false), |column, band, term| {
            put(column, KEY_BANDS.len() + band, term)
        });
        terms
    }

    /// sB - kA for each, where A is its table's point.
    pub fn base_minus_each(all: &[(ScalarBytes, ScalarBytes, &Self)]) -> Vec<Point> {
        let (mut points, mut terms) = (Vec::with_capacity(all.len()), Vec::new());
        for group in all.chunks(LANES) {
            terms.clear();
            terms.extend(group.iter().map(|(s, k, key)| key.base_minus(s, k)));
            #[cfg(target_arch = "x86_64")]
            if let Some(sums) = super::lanes::sums(&terms) {
                points.extend(&sums[..group.len()]);
                continue;
            }
            points.extend(terms.iter().map(|terms| plain_sum(terms)));
        }
        points
    }
}

#[cfg(test)]
mod tests {
    use std::iter::successors;

    use curve25519_dalek::constants::EIGHT_TORSION;
    use curve25519_dalek::{EdwardsPoint, Scalar};

    use super::*;
    use crate::base::random::Random;

    #[test]
    fn it_gives_the_point_that_curve25519_dalek_gives() {
        let mut random = Random::from_seed(1);
        let mut any = || Scalar::from_bytes_mod_order(random.digest().0);
        // Lone bits and runs of ones of every length, odd and even.
        let powers: Vec<_> = successors(Some(Scalar::ONE), |it| Some(it + it)).take(253).collect();
        let edges = powers.iter().flat_map(|it| [*it, it - Scalar::ONE, powers[252] - it, -it]);
        let scalars: Vec<_> = edges.chain((0..200).map(|_| any())).collect();
        let keys: [_; 11] = from_fn(|turn| {
            EdwardsPoint::mul_base(&[any(), Scalar::ZERO][turn / 7]) + EIGHT_TORSION[turn % 8]
        });
        let points = keys.map(|key| Point::decode(key.compress().0).unwrap());
        let tables = Multiples::of_keys(&points);
        assert_eq!(tables.len(), keys.len());
        for (turn, (key, multiples)) in keys.iter().zip(tables).enumerate() {
            let plain = comb(Point::NEUTRAL, *D, points[turn], KEY_BANDS);
            let plain = Multiples(Point::addends(&plain).collect());
            let pairs = scalars.iter().zip(scalars.iter().rev()).skip(turn).step_by(3);
            let expected = pairs.clone().map(|(s, k)| {
                EdwardsPoint::vartime_double_scalar_mul_basepoint(k, &-key, s).compress().0
            });
            let all: Vec<_> =
                pairs.map(|(s, k)| (s.to_bytes(), k.to_bytes(), &multiples)).collect();
            let without_lanes = all.iter().map(|(s, k, _)| plain_sum(&plain.base_minus(s, k)));
            assert!(Point::encode_each(&without_lanes.collect::<Vec<_>>()).eq(expected.clone()));
            // Alone and side by side, in lanes where the processor has them.
            for together in [1, 2 + turn] {
                let sums: Vec<_> =
                    all.chunks(together).flat_map(Multiples::base_minus_each).collect();
                assert!(Point::encode_each(&sums).eq(expected.clone()), "{turn} {together}");
            }
        }
    }
}
