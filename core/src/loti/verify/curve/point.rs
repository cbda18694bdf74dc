//! Points of the curve -x² + y² = 1 + dx²y². Its one law of addition holds for any two points, be
//! they equal or of small order, and never makes `z` zero.

use std::sync::LazyLock;

use super::field::{Field, Number, Sum};

pub static D: LazyLock<Number> =
    LazyLock::new(|| -Number::small(121_665) * Number::small(121_666).inverse());

/// 2 to the power of (p - 1) / 4.
static ROOT_OF_MINUS_ONE: LazyLock<Number> =
    LazyLock::new(|| Number::small(2).to_root_power().squared(1) * Number::small(2));

/// A point (x/z, y/z), in which t is xy/z.
#[derive(Clone, Copy)]
pub struct Point<N = Number> {
    pub(super) x: N,
    pub(super) y: N,
    pub(super) z: N,
    pub(super) t: N,
}

/// A point in the form that is quickest to add: the limbs of (y + x)/2, (y - x)/2 and dxy.
#[repr(align(64))]
pub struct Addend(pub(super) [u64; 16]);

impl Point {
    pub const NEUTRAL: Self =
        Self { x: Number::ZERO, y: Number::ONE, z: Number::ONE, t: Number::ZERO };

    /// Like OpenSSL, this also accepts a y past p, and a sign on an x of zero.
    pub fn decode(bytes: [u8; 32]) -> Option<Self> {
        let y = Number::from_bytes(bytes);
        let (above, below) = (y * y - Number::ONE, *D * y * y + Number::ONE);
        let square = above * Number::from(below).inverse();
        let guess = square.to_root_power() * square;
        let x = [guess, guess * *ROOT_OF_MINUS_ONE].into_iter().find(|x| *x * *x == square)?;
        let x = if x.is_odd() == (bytes[31] >= 0x80) { x } else { -x };
        Some(Self { x, y, z: Number::ONE, t: x * y })
    }

    /// The x and y of each, divided by `scale`.
    fn affine(points: &[Self], scale: Number) -> impl Iterator<Item = [Number; 2]> {
        let inverses = Number::inverses(points.iter().map(|point| point.z), scale);
        points.iter().zip(inverses).map(|(point, inverse)| [point.x * inverse, point.y * inverse])
    }

    pub fn encode_each(points: &[Self]) -> impl Iterator<Item = [u8; 32]> {
        Self::affine(points, Number::ONE).map(|[x, y]| {
            let mut bytes = y.to_bytes();
            bytes[31] |= u8::from(x.is_odd()) << 7;
            bytes
        })
    }

    pub fn addends(points: &[Self]) -> impl Iterator<Item = Addend> {
        let four_d = *D * Number::small(4);
        Self::affine(points, Number::small(2)).map(move |[x, y]| {
            let mut words = [0; 16];
            let parts = [(y + x).into(), (y - x).into(), four_d * x * y];
            words[..15].copy_from_slice(parts.map(|it: Number| it.limbs()).as_flattened());
            Addend(words)
        })
    }

    #[cfg(any(target_arch = "x86_64", test))]
    pub fn plus(&self, other: &Self) -> Self {
        self.plus_on(*D, other)
    }
}

impl<N: Field> Point<N> {
    #[inline(always)]
    pub fn negated(&self, zero: N) -> Self {
        Self { x: (zero - self.x).into(), t: (zero - self.t).into(), ..*self }
    }

    /// `d` is the curve's constant, in this type of number.
    #[inline(always)]
    pub fn plus_on(&self, d: N, other: &Self) -> Self {
        let [a, b] =
            [(self.y - self.x) * (other.y - other.x), (self.y + self.x) * (other.y + other.x)];
        let c = N::Factor::from((self.t + self.t) * other.t.into()) * d.into();
        let z = (self.z + self.z) * other.z.into();
        Self::of_parts([b - a, z - c, z + c, b + a])
    }

    /// The second half of the law.
    #[inline(always)]
    fn of_parts([e, f, g, h]: [N::Factor; 4]) -> Self {
        Self { x: e * f, y: g * h, z: f * g, t: e * h }
    }

    /// As `plus`, made shorter by the curve's equation.
    #[inline(always)]
    pub fn doubled(&self) -> Self {
        let (xx, yy, zz) = (self.x.square(), self.y.square(), self.z.square());
        let xy = N::Factor::from(self.x) * self.y.into();
        let g = yy - xx;
        let (twice, less): (N, N) = ((zz + zz).into(), g.into());
        Self::of_parts([xy + xy, twice - less, g, yy + xx])
    }

    /// As `plus` of an [`Addend`], with all four parts halved.
    #[inline(always)]
    pub fn add(&mut self, [sum, difference, product]: [N::Factor; 3]) {
        let [a, b] = [(self.y - self.x) * difference, (self.y + self.x) * sum];
        let c = N::Factor::from(self.t) * product;
        *self = Self::of_parts([b - a, self.z - c, self.z + c, b + a]);
    }
}

impl Addend {
    /// What [`Point::add`] needs to add this point, or to subtract it.
    #[inline(always)]
    pub fn factors(&self, is_negative: bool) -> [Sum; 3] {
        let part = |at: usize| Number::from_limbs(self.0.as_chunks().0[at]);
        let sign = usize::from(is_negative);
        [part(sign).into(), part(1 - sign).into(), [part(2).into(), Number::ZERO - part(2)][sign]]
    }
}

#[cfg(test)]
mod tests {
    use curve25519_dalek::edwards::CompressedEdwardsY;

    use super::*;
    use crate::base::random::Random;
    use crate::loti::testing::odd_encodings;

    #[test]
    fn it_decodes_just_what_curve25519_dalek_decodes() {
        let mut random = Random::from_seed(1);
        for bytes in (0..500).map(|_| random.digest().0).chain(odd_encodings()) {
            let found = Point::decode(bytes).and_then(|it| Point::encode_each(&[it]).next());
            let expected = CompressedEdwardsY(bytes).decompress().map(|it| it.compress().0);
            assert_eq!(found, expected, "{}", hex::encode(bytes));
        }
    }
}
