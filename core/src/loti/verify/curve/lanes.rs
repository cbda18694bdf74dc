//! Eight sums or tables side by side, for a processor with AVX-512 IFMA. No lane touches another.
//!
//! A number is five limbs in base 2^51. The multiplier reads only 52 bits of each, so the two types
//! keep bounds that hold for any value.

use std::arch::x86_64::{_mm512_madd52hi_epu64, _mm512_madd52lo_epu64};
use std::array::from_fn;
use std::ops::{Add, Mul, Sub};

use fearless_simd::prelude::*;
use fearless_simd::{Avx512, Level, dispatch, kernel, u64x8};

use super::comb::comb;
use super::field::{Field, Number, Sum};
use super::point::{D, Point};
use super::terms::{LANES, PER_COLUMN, Term, Terms, plain_sum, sum};

type Limb = u64x8<Avx512>;

const BITS: u32 = 51;
const MASK: u64 = (1 << BITS) - 1;
/// The limbs of 2^255 - 19.
const P: [u64; 5] = [MASK - 18, MASK, MASK, MASK, MASK];

/// Each limb is below 2^61.
#[derive(Clone, Copy)]
struct Wide([Limb; 5]);

/// Each limb is below 2^52.
#[derive(Clone, Copy)]
struct Narrow([Limb; 5]);

impl Field for Wide {
    type Factor = Narrow;
}

kernel!(
    /// `sum` plus the low 52 bits of the product.
    #[inline(always)]
    fn add_low(ifma: Avx512, sum: Limb, a: Limb, b: Limb) -> Limb {
        _mm512_madd52lo_epu64(sum.into(), a.into(), b.into()).simd_into(ifma)
    }
);

kernel!(
    /// `sum` plus the high bits of the product.
    #[inline(always)]
    fn add_high(ifma: Avx512, sum: Limb, a: Limb, b: Limb) -> Limb {
        _mm512_madd52hi_epu64(sum.into(), a.into(), b.into()).simd_into(ifma)
    }
);

/// An array with a value for each limb, or for each given index. The vectors stay in
/// registers only if no loop or closure is left.
macro_rules! unrolled {
    ($at:ident => $value:expr) => {
        unrolled!($at in 0 1 2 3 4 => $value)
    };
    ($at:ident in $($index:literal)* => $value:expr) => {
        [$({
            let $at: usize = $index;
            $value
        }),*]
    };
}

/// Any limbs are allowed: a carry has 13 bits at most, and 2^255 is 19.
#[inline(always)]
fn carried(limbs: [Limb; 5]) -> Narrow {
    let ifma = limbs[0].simd;
    Narrow(unrolled!(at => match at {
        0 => add_low(ifma, limbs[0] & MASK, limbs[4] >> BITS, Limb::splat(ifma, 19)),
        _ => (limbs[at] & MASK) + (limbs[at - 1] >> BITS),
    }))
}

impl From<Wide> for Narrow {
    #[inline(always)]
    fn from(wide: Wide) -> Self {
        carried(wide.0)
    }
}

impl From<Narrow> for Wide {
    #[inline(always)]
    fn from(narrow: Narrow) -> Self {
        Self(narrow.0)
    }
}

impl Add for Wide {
    type Output = Narrow;

    #[inline(always)]
    fn add(self, other: Self) -> Narrow {
        carried(unrolled!(at => self.0[at] + other.0[at]))
    }
}

impl Sub for Wide {
    type Output = Narrow;

    /// Each limb of 2^11 p is above 2^61, so none falls below zero.
    #[inline(always)]
    fn sub(self, other: Self) -> Narrow {
        carried(unrolled!(at => self.0[at] + (P[at] << 11) - other.0[at]))
    }
}

impl Mul for Narrow {
    type Output = Wide;

    /// A column takes at most five low halves and twice five high halves, which stay below 2^56. A
    /// column plus 19 times another column then stays below 2^61.
    #[inline(always)]
    fn mul(self, other: Self) -> Wide {
        let (ifma, a, b) = (self.0[0].simd, self.0, other.0);
        let mut columns = [Limb::splat(ifma, 0); 10];
        unrolled!(i => unrolled!(j => columns[i + j + 1] = add_high(ifma, columns[i + j + 1], a[i], b[j])));
        // The high halves begin at bit 52, one above the next limb.
        columns = unrolled!(at in 0 1 2 3 4 5 6 7 8 9 => columns[at] + columns[at]);
        unrolled!(i => unrolled!(j => columns[i + j] = add_low(ifma, columns[i + j], a[i], b[j])));
        Wide(unrolled!(at => columns[at] + columns[at + 5] * 19))
    }
}

/// The rows become the columns.
#[inline(always)]
fn transposed(mut rows: [Limb; LANES]) -> [Limb; LANES] {
    for _ in 0..LANES.ilog2() {
        rows = unrolled!(at in 0 1 2 3 4 5 6 7 => match at % 2 {
            0 => rows[at / 2].zip_low(rows[at / 2 + 4]),
            _ => rows[at / 2].zip_high(rows[at / 2 + 4]),
        });
    }
    rows
}

#[inline(always)]
fn factors(ifma: Avx512, terms: [Term; LANES]) -> [Narrow; 3] {
    let halves = unrolled!(half in 0 1 => transposed(unrolled!(lane in 0 1 2 3 4 5 6 7 => {
        Limb::load_array_ref(ifma, &terms[lane].addend.0.as_chunks().0[half])
    })));
    let words = halves.as_flattened();
    let signs = unrolled!(lane in 0 1 2 3 4 5 6 7 => u64::from(terms[lane].is_negative));
    let is_negative = Limb::load_array(ifma, signs).simd_eq(1);
    let minus_product = unrolled!(at => Limb::splat(ifma, 2 * P[at]) - words[10 + at]);
    [
        Narrow(unrolled!(at => is_negative.select(words[5 + at], words[at]))),
        Narrow(unrolled!(at => is_negative.select(words[at], words[5 + at]))),
        Narrow(unrolled!(at => is_negative.select(minus_product[at], words[10 + at]))),
    ]
}

impl Wide {
    #[inline(always)]
    fn splat(ifma: Avx512, number: Number) -> Self {
        Self(unrolled!(at => Limb::splat(ifma, number.limbs()[at])))
    }

    #[inline(always)]
    fn split(self) -> [Number; LANES] {
        let Narrow(limbs) = self.into();
        from_fn(|lane| Sum::from_limbs(unrolled!(at => limbs[at][lane])).into())
    }
}

impl Point<Wide> {
    #[inline(always)]
    fn of_each(ifma: Avx512, points: [&Point; LANES]) -> Self {
        let joined = |part: fn(&Point) -> Number| {
            Wide(unrolled!(at => Limb::from_fn(ifma, |lane| part(points[lane]).limbs()[at])))
        };
        Self {
            x: joined(|it| it.x),
            y: joined(|it| it.y),
            z: joined(|it| it.z),
            t: joined(|it| it.t),
        }
    }

    #[inline(always)]
    fn split(&self) -> [Point; LANES] {
        let [x, y, z, t] = [self.x.split(), self.y.split(), self.z.split(), self.t.split()];
        from_fn(|lane| Point { x: x[lane], y: y[lane], z: z[lane], t: t[lane] })
    }
}

fn ifma() -> Option<Avx512> {
    // Unlike `Level::new()` alone, this heeds `--cfg disable_dispatch_avx512`.
    dispatch!(Level::new(), simd => simd.level()).as_avx512()
}

/// The comb of each of up to eight points. `None` on another processor.
pub fn combs(points: &[Point], bands: &[usize]) -> Option<impl Iterator<Item = Vec<Point>>> {
    let all = combs_side_by_side(ifma()?, from_fn(|lane| &points[lane % points.len()]), bands);
    Some((0..points.len()).map(move |lane| all.iter().map(|each| each[lane]).collect()))
}

kernel!(
    fn combs_side_by_side(
        ifma: Avx512,
        points: [&Point; LANES],
        bands: &[usize],
    ) -> Vec<[Point; LANES]> {
        let neutral = Point::of_each(ifma, [&Point::NEUTRAL; _]);
        let comb = comb(neutral, Wide::splat(ifma, *D), Point::of_each(ifma, points), bands);
        let mut all = Vec::with_capacity(comb.len());
        for points in &comb {
            all.push(points.split());
        }
        all
    }
);

/// With fewer sums than this, most lanes would idle. Each sum's columns then go side by side.
const FEWEST_TOGETHER: usize = 3;

/// The sum of each, and other points after them. `None` on another processor.
pub fn sums(all: &[Terms]) -> Option<[Point; LANES]> {
    let ifma = ifma()?;
    if all.len() >= FEWEST_TOGETHER {
        return Some(side_by_side(ifma, from_fn(|lane| &all[lane % all.len()][..])));
    }
    let alone = |terms: &Terms| {
        let (columns, rest) = terms.as_chunks::<PER_COLUMN>();
        let columns = side_by_side(ifma, from_fn(|lane| &columns[lane][..]));
        let sum = columns.into_iter().reduce(|sum, column| sum.doubled().plus(&column))?;
        Some(sum.plus(&plain_sum(rest)))
    };
    Some(from_fn(|lane| all.get(lane).and_then(alone).unwrap_or(Point::NEUTRAL)))
}

kernel!(
    /// The lists have the same length.
    fn side_by_side(ifma: Avx512, lists: [&[Term]; LANES]) -> [Point; LANES] {
        let [zero, one] = [Number::ZERO, Number::ONE].map(|it| Wide::splat(ifma, it));
        let sum = sum(
            Point { x: zero, y: one, z: one, t: zero },
            lists[0].len(),
            #[inline(always)]
            |at| factors(ifma, unrolled!(lane in 0 1 2 3 4 5 6 7 => lists[lane][at])),
        );
        sum.split()
    }
);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::Random;

    /// Limbs of so many bits, most of them at an edge.
    fn any_limbs(ifma: Avx512, random: &mut Random, bits: u32) -> [Limb; 5] {
        let most = (1 << bits) - 1;
        let mut limb = |_| {
            let any = random.salt().0;
            [0, most, most, MASK, P[0], any & most][(any >> 61) as usize % 6]
        };
        [(); 5].map(|()| Limb::from_fn(ifma, &mut limb))
    }

    /// By fiat-crypto alone, a byte at a time.
    fn value(limbs: [Limb; 5], lane: usize) -> Number {
        let append = |number: Number, scale, digit| Number::from(number * scale + digit);
        let of_limb = |limb: u64| {
            let bytes = limb.to_be_bytes().map(|byte| Number::small(byte.into()));
            bytes.into_iter().fold(Number::ZERO, |it, byte| append(it, Number::small(256), byte))
        };
        let base = of_limb(1 << BITS);
        limbs.iter().rfold(Number::ZERO, |it, limb| append(it, base, of_limb(limb[lane])))
    }

    #[test]
    #[cfg_attr(not(builds_on_ifma), ignore = "this processor has no AVX-512 IFMA")]
    fn any_limbs_within_the_bounds_give_what_fiat_crypto_gives() {
        let ifma = Level::new().as_avx512().unwrap();
        let mut random = Random::from_seed(1);
        for _ in 0..500 {
            let [a, b, c, d] = [61, 61, 52, 52].map(|bits| any_limbs(ifma, &mut random, bits));
            let (sum, difference) = (Wide(a) + Wide(b), Wide(a) - Wide(b));
            let product = Narrow(c) * Narrow(d);
            for lane in 0..LANES {
                let [x, y, z, t] = [a, b, c, d].map(|it| value(it, lane));
                assert!(value(sum.0, lane) == (x + y).into());
                assert!(value(difference.0, lane) == (x - y).into());
                assert!(value(product.0, lane) == z * t);
                assert!(Wide(a).split()[lane] == x);
                assert!(sum.0.iter().chain(&difference.0).all(|it| it[lane] < 1 << 52));
                assert!(product.0.iter().all(|it| it[lane] < 1 << 61));
            }
        }
    }
}
