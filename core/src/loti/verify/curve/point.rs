//! Points of the curve -x² + y² = 1 + dx²y². Its one law of addition holds for any two points, be
//! they equal or of small order, and never makes `z` zero.

use std::sync::LazyLock;

use super::field::{Number, Sum};

static D: LazyLock<Number> =
    LazyLock::new(|| -Number::small(121_665) * Number::small(121_666).inverse());

/// 2 to the power of (p - 1) / 4.
static ROOT_OF_MINUS_ONE: LazyLock<Number> =
    LazyLock::new(|| Number::small(2).to_root_power().squared(1) * Number::small(2));

/// It stands for (x/z, y/z), and t is xy/z.
#[derive(Clone, Copy)]
pub struct Point {
    x: Number,
    y: Number,
    z: Number,
    t: Number,
}

/// A point in the form that is quickest to add: (y + x)/2, (y - x)/2 and dxy.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Addend {
    sum: Sum,
    difference: Sum,
    product: Sum,
}

impl Point {
    pub const NEUTRAL: Self =
        Self { x: Number::ZERO, y: Number::ONE, z: Number::ONE, t: Number::ZERO };

    /// As OpenSSL, it also takes a y past p, and a sign on an x of zero.
    pub fn decode(bytes: [u8; 32]) -> Option<Self> {
        let y = Number::from_bytes(bytes);
        let (above, below) = (y * y - Number::ONE, *D * y * y + Number::ONE);
        let square = above * below.carried().inverse();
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
        Self::affine(points, Number::small(2)).map(move |[x, y]| Addend {
            sum: y + x,
            difference: y - x,
            product: (four_d * x * y).into(),
        })
    }

    /// The second half of the law.
    #[inline(always)]
    fn of_parts([e, f, g, h]: [Sum; 4]) -> Self {
        Self { x: e * f, y: g * h, z: f * g, t: e * h }
    }

    pub fn plus(&self, other: &Self) -> Self {
        let [a, b] =
            [(self.y - self.x) * (other.y - other.x), (self.y + self.x) * (other.y + other.x)];
        let [c, d] = [(self.t + self.t) * other.t * *D, (self.z + self.z) * other.z];
        Self::of_parts([b - a, d - c, d + c, b + a])
    }

    /// As `plus`, made shorter by the curve's equation.
    pub fn doubled(&self) -> Self {
        let (xx, yy) = (self.x.squared(1), self.y.squared(1));
        let (xy, zz) = (self.x * self.y, self.z.squared(1));
        Self::of_parts([xy + xy, (zz + zz).carried() - (yy - xx).carried(), yy - xx, yy + xx])
    }

    /// As `plus`, with all four parts halved. It subtracts, if `is_negative`.
    #[inline(always)]
    pub fn add(&mut self, other: &Addend, is_negative: bool) {
        let [first, second] = [usize::from(is_negative), usize::from(!is_negative)];
        let factors = [&other.difference, &other.sum];
        let [a, b] = [(self.y - self.x) * *factors[first], (self.y + self.x) * *factors[second]];
        let c = self.t * other.product;
        let ends = [self.z - c, self.z + c];
        *self = Self::of_parts([b - a, ends[first], ends[second], b + a]);
    }
}

impl Addend {
    /// Has the processor fetch it, together with others, before it is needed.
    #[inline(always)]
    pub fn fetch(&self) {
        std::hint::black_box(self.sum.first() ^ self.product.first());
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
