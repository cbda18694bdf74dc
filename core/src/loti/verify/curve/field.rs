//! Numbers modulo 2^255 - 19. The arithmetic is fiat-crypto's, which is proven correct for every
//! value of these two types.

use std::ops::{Add, Mul, Neg, Sub};

use fiat_crypto::curve25519_64::*;

/// What the curve's law needs of one number, or of several side by side.
pub trait Field: Copy + Add<Output = Self::Factor> + Sub<Output = Self::Factor> {
    type Factor: Copy + From<Self> + Into<Self> + Mul<Output = Self>;

    #[inline(always)]
    fn square(self) -> Self {
        let factor = Self::Factor::from(self);
        factor * factor
    }
}

impl Field for Number {
    type Factor = Sum;

    #[inline(always)]
    fn square(self) -> Self {
        self.squared(1)
    }
}

#[derive(Clone, Copy)]
pub struct Number(fiat_25519_tight_field_element);

/// A sum whose carries are not yet done, so it can only be used as a factor.
#[derive(Clone, Copy)]
pub struct Sum(fiat_25519_loose_field_element);

impl Number {
    pub const ZERO: Self = Self::small(0);
    pub const ONE: Self = Self::small(1);

    pub const fn small(value: u32) -> Self {
        Self(fiat_25519_tight_field_element([value as u64, 0, 0, 0, 0]))
    }

    /// The reverse of [`Self::limbs`].
    #[inline(always)]
    pub fn from_limbs(limbs: [u64; 5]) -> Self {
        Self(fiat_25519_tight_field_element(limbs))
    }

    /// Little-endian. The highest bit does not count.
    pub fn from_bytes(mut bytes: [u8; 32]) -> Self {
        bytes[31] &= 0x7f;
        let mut number = Self::ZERO;
        fiat_25519_from_bytes(&mut number.0, &bytes);
        number
    }

    /// The least remainder, little-endian.
    pub fn to_bytes(self) -> [u8; 32] {
        let mut bytes = [0; 32];
        fiat_25519_to_bytes(&mut bytes, &self.0);
        bytes
    }

    /// The number's five digits in base 2^51, the lowest first. No digit is above that base.
    #[inline(always)]
    pub fn limbs(&self) -> [u64; 5] {
        self.0.0
    }

    pub fn is_odd(self) -> bool {
        self.to_bytes()[0] & 1 == 1
    }

    #[inline(always)]
    pub fn squared(mut self, times: u32) -> Self {
        for _ in 0..times {
            let Sum(factor) = self.into();
            fiat_25519_carry_square(&mut self.0, &factor);
        }
        self
    }

    /// To the power of 2^`ones` - 1.
    fn to_ones(self, ones: u32) -> Self {
        match ones {
            1 => self,
            _ if ones % 2 == 1 => self.to_ones(ones - 1).squared(1) * self,
            _ => {
                let half = self.to_ones(ones / 2);
                half.squared(ones / 2) * half
            }
        }
    }

    /// To the power of 2^252 - 3, which is (p - 5) / 8.
    pub fn to_root_power(self) -> Self {
        self.to_ones(250).squared(2) * self
    }

    /// To the power of p - 2.
    pub fn inverse(self) -> Self {
        self.to_root_power().squared(3) * self.squared(1) * self
    }

    /// The inverse of `scale` times each number, for the price of one inversion. No number may be zero.
    pub fn inverses(
        numbers: impl DoubleEndedIterator<Item = Self> + Clone,
        scale: Self,
    ) -> Vec<Self> {
        let mut product = Self::ONE;
        let take = |number: Self| {
            let of_earlier = product;
            product = product * number;
            of_earlier
        };
        let mut results: Vec<_> = numbers.clone().map(take).collect();
        let mut inverse = (product * scale).inverse();
        for (result, number) in results.iter_mut().rev().zip(numbers.rev()) {
            (*result, inverse) = (*result * inverse, inverse * number);
        }
        results
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.to_bytes() == other.to_bytes()
    }
}

impl Sum {
    const ZERO: Self = Self::from_limbs([0; 5]);

    /// None may be above 2^52.
    pub const fn from_limbs(limbs: [u64; 5]) -> Self {
        Self(fiat_25519_loose_field_element(limbs))
    }
}

impl From<Sum> for Number {
    #[inline(always)]
    fn from(sum: Sum) -> Self {
        let mut number = Self::ZERO;
        fiat_25519_carry(&mut number.0, &sum.0);
        number
    }
}

impl From<Number> for Sum {
    #[inline(always)]
    fn from(number: Number) -> Self {
        let mut sum = Self::ZERO;
        fiat_25519_relax(&mut sum.0, &number.0);
        sum
    }
}

impl Add for Number {
    type Output = Sum;

    #[inline(always)]
    fn add(self, other: Self) -> Sum {
        let mut sum = Sum::ZERO;
        fiat_25519_add(&mut sum.0, &self.0, &other.0);
        sum
    }
}

impl Sub for Number {
    type Output = Sum;

    #[inline(always)]
    fn sub(self, other: Self) -> Sum {
        let mut sum = Sum::ZERO;
        fiat_25519_sub(&mut sum.0, &self.0, &other.0);
        sum
    }
}

impl Neg for Number {
    type Output = Self;

    fn neg(self) -> Self {
        (Self::ZERO - self).into()
    }
}

impl<T: Into<Self>> Mul<T> for Sum {
    type Output = Number;

    #[inline(always)]
    fn mul(self, other: T) -> Number {
        let mut product = Number::ZERO;
        fiat_25519_carry_mul(&mut product.0, &self.0, &other.into().0);
        product
    }
}

impl<T: Into<Sum>> Mul<T> for Number {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: T) -> Self {
        Sum::from(self) * other
    }
}
