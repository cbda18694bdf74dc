//! A sum of entries of tables, before it is worked out.

use smallvec::SmallVec;

use super::field::{Number, Sum};
use super::point::{Addend, Point};

/// A scalar's bits stand in rows, and each column costs one doubling.
pub const COLUMNS: usize = 8;

/// So many sums are worked out side by side, where the processor can.
pub const LANES: usize = 8;

#[derive(Clone, Copy)]
pub struct Term<'a> {
    pub addend: &'a Addend,
    pub is_negative: bool,
}

/// The terms of each column count twice as much as those of the one before.
#[derive(Default)]
pub struct Terms<'a>(pub [SmallVec<[Term<'a>; 16]>; COLUMNS]);

impl<'a> Terms<'a> {
    #[inline(always)]
    pub fn push(&mut self, column: usize, term: Term<'a>) {
        term.addend.prefetch();
        self.0[column].push(term);
    }

    pub fn clear(&mut self) {
        self.0.iter_mut().for_each(SmallVec::clear);
    }

    pub fn sum(&self) -> Point {
        let mut sum = Point::NEUTRAL;
        for (column, terms) in self.0.iter().enumerate().rev() {
            for term in terms {
                sum.add(term.factors());
            }
            if column > 0 {
                sum = sum.doubled();
            }
        }
        sum
    }
}

impl Term<'_> {
    #[inline(always)]
    fn factors(self) -> [Sum; 3] {
        let part = |at: usize| Number::from_limbs(self.addend.0.as_chunks().0[at]);
        let sign = usize::from(self.is_negative);
        [part(sign).into(), part(1 - sign).into(), [part(2).into(), Number::ZERO - part(2)][sign]]
    }
}
