//! The table of one point.

use std::sync::LazyLock;

use curve25519_dalek::Scalar;
use curve25519_dalek::constants::ED25519_BASEPOINT_COMPRESSED;

use super::point::{Addend, Point};
use super::terms::{COLUMNS, LANES, Term, Terms};

const ROWS: usize = 256 / COLUMNS;

/// The bits of a digit. Each one more doubles a table: a key's takes 32 KiB, and the base's 512.
const KEY_WIDTH: usize = 5;
const BASE_WIDTH: usize = 9;

/// So many zeros and a digit fit into a word that is read at any bit.
const MOST_SKIPPED: usize = 40;

static BASE: LazyLock<Multiples> = LazyLock::new(|| {
    let base = Point::decode(ED25519_BASEPOINT_COMPRESSED.0).expect("the base is a point");
    Multiples::with_width(base, BASE_WIDTH)
});

/// For each row, the small odd multiples of a point times that row's power of two.
pub struct Multiples {
    width: usize,
    addends: Box<[Addend]>,
}

impl Multiples {
    pub fn of_key(key: Point) -> Self {
        Self::with_width(key, KEY_WIDTH)
    }

    fn with_width(mut point: Point, width: usize) -> Self {
        let mut points = Vec::with_capacity(ROWS << (width - 2));
        for _ in 0..ROWS {
            let twice = point.doubled();
            points.push(point);
            for _ in 1..1 << (width - 2) {
                point = point.plus(&twice);
                points.push(point);
            }
            point = (1..COLUMNS).fold(twice, |it, _| it.doubled());
        }
        Self { width, addends: Point::addends(&points).collect() }
    }

    /// Writes the scalar as a few odd digits, and adds a term for each.
    #[inline(always)]
    fn put<'a>(&'a self, scalar: &Scalar, is_minus: bool, terms: &mut Terms<'a>) {
        let mut bytes = [0; 40];
        bytes[..32].copy_from_slice(scalar.as_bytes());
        let (mut at, mut carry) = (0, 0);
        // A scalar has 253 bits, so no carry is left at the end.
        while let Some(word) = bytes.get(at / 8..).and_then(<[u8]>::first_chunk) {
            let bits = (u64::from_le_bytes(*word) >> (at % 8)).wrapping_add(carry);
            let zeros = MOST_SKIPPED.min(bits.trailing_zeros() as usize);
            at += zeros;
            if zeros < MOST_SKIPPED {
                let digit = (bits >> zeros) as usize % (1 << self.width);
                let is_negative = digit >> (self.width - 1) == 1;
                let size = if is_negative { (1 << self.width) - digit } else { digit };
                let row = (at / COLUMNS) << (self.width - 2);
                let addend = &self.addends[row + size / 2];
                terms.push(at % COLUMNS, Term { addend, is_negative: is_negative != is_minus });
                (at, carry) = (at + self.width, is_negative.into());
            }
        }
    }

    #[inline(always)]
    fn put_base_minus<'a>(&'a self, s: &Scalar, k: &Scalar, terms: &mut Terms<'a>) {
        terms.clear();
        self.put(k, true, terms);
        BASE.put(s, false, terms);
    }

    /// sB - kA for each, where A is its table's point.
    pub fn base_minus_each(all: &[(Scalar, Scalar, &Self)]) -> Vec<Point> {
        let mut points = Vec::with_capacity(all.len());
        let mut terms: [Terms; LANES] = Default::default();
        for group in all.chunks(LANES) {
            let terms = &mut terms[..group.len()];
            for ((s, k, key), terms) in group.iter().zip(&mut *terms) {
                key.put_base_minus(s, k, terms);
            }
            #[cfg(target_arch = "x86_64")]
            if let Some(sums) = super::lanes::sums(terms) {
                points.extend(&sums[..group.len()]);
                continue;
            }
            points.extend(terms.iter().map(Terms::sum));
        }
        points
    }
}

#[cfg(test)]
mod tests {
    use std::iter::successors;

    use curve25519_dalek::EdwardsPoint;
    use curve25519_dalek::constants::EIGHT_TORSION;

    use super::*;
    use crate::base::random::Random;

    #[test]
    fn it_gives_the_point_that_curve25519_dalek_gives() {
        let mut random = Random::from_seed(1);
        let mut any = || Scalar::from_bytes_mod_order(random.digest().0);
        // Lone bits and runs of ones of every length, which carry furthest.
        let powers: Vec<_> = successors(Some(Scalar::ONE), |it| Some(it + it)).take(253).collect();
        let edges = powers.iter().flat_map(|it| [*it, it - Scalar::ONE, powers[252] - it, -it]);
        let scalars: Vec<_> = edges.chain((0..200).map(|_| any())).collect();
        for (turn, torsion) in EIGHT_TORSION.iter().enumerate() {
            let key = EdwardsPoint::mul_base(&[any(), Scalar::ZERO][turn / 7]) + torsion;
            let multiples = Multiples::of_key(Point::decode(key.compress().0).unwrap());
            let pairs = scalars.iter().zip(scalars.iter().rev()).skip(turn).step_by(3);
            let expected = pairs.clone().map(|(s, k)| {
                EdwardsPoint::vartime_double_scalar_mul_basepoint(k, &-key, s).compress().0
            });
            let all: Vec<_> = pairs.map(|(s, k)| (*s, *k, &multiples)).collect();
            let mut terms = Terms::default();
            let without_lanes = all.iter().map(|(s, k, _)| {
                multiples.put_base_minus(s, k, &mut terms);
                terms.sum()
            });
            assert!(Point::encode_each(&without_lanes.collect::<Vec<_>>()).eq(expected.clone()));
            // Alone and side by side, in lanes where the processor has them.
            for together in [1, 3 + turn] {
                let sums: Vec<_> =
                    all.chunks(together).flat_map(Multiples::base_minus_each).collect();
                assert!(Point::encode_each(&sums).eq(expected.clone()), "{turn} {together}");
            }
        }
    }
}
