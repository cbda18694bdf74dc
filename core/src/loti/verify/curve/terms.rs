//! A sum of entries of tables, before it is worked out.

use super::field::Field;
use super::point::{Addend, Point};

/// A scalar's bits stand in rows, and each column costs one doubling.
pub const COLUMNS: usize = 8;

/// One for each band of the two tables.
pub const PER_COLUMN: usize = 10;

/// This many sums are worked out side by side, where the processor can.
pub const LANES: usize = 8;

#[derive(Clone, Copy)]
pub struct Term<'a> {
    pub addend: &'a Addend,
    pub is_negative: bool,
}

/// Column by column, from the highest. The last two correct for scalars that are even.
pub type Terms<'a> = [Term<'a>; COLUMNS * PER_COLUMN + 2];

/// Adds up the first `count` terms, and doubles the sum between two columns.
#[inline(always)]
pub fn sum<N: Field>(
    neutral: Point<N>,
    count: usize,
    factors: impl Fn(usize) -> [N::Factor; 3],
) -> Point<N> {
    let mut sum = neutral;
    for at in 0..count {
        if at % PER_COLUMN == 0 && (1..COLUMNS).contains(&(at / PER_COLUMN)) {
            sum = sum.doubled();
        }
        sum.add(factors(at));
    }
    sum
}

/// Works on any processor.
pub fn plain_sum(terms: &[Term]) -> Point {
    #[inline(always)]
    fn add_up(terms: &[Term]) -> Point {
        sum(
            Point::NEUTRAL,
            terms.len(),
            #[inline(always)]
            |at| terms[at].addend.factors(terms[at].is_negative),
        )
    }
    #[cfg(target_arch = "x86_64")]
    if let Some(level) = fearless_simd::Level::new().as_avx2() {
        // The same code is a tenth faster with the multiplication that such a processor has.
        fearless_simd::kernel!(
            fn with_mulx(level: Avx2, terms: &[Term]) -> Point {
                add_up(terms)
            }
        );
        return with_mulx(level, terms);
    }
    add_up(terms)
}
