//! The points of a table: a comb of signed digits, so that every sum has the same steps.
//!
//! An odd scalar is a sum of all 256 powers of two, each with a sign. Those of one column and of one
//! band of rows make a term, and the table has that term for each choice of the signs.

use super::field::Field;
use super::point::Point;
use super::terms::COLUMNS;

/// The neutral point and `power` itself. Then each band's terms whose top row has a plus. This function
/// has no closure, since code in a closure would not be compiled with the vector instructions.
#[inline(always)]
pub fn comb<N: Field>(
    neutral: Point<N>,
    d: N,
    mut power: Point<N>,
    bands: &[usize],
) -> Vec<Point<N>> {
    debug_assert_eq!(bands.iter().sum::<usize>() * COLUMNS, 256);
    let mut points = vec![neutral, power];
    points.reserve_exact(bands.iter().map(|rows| 1 << (rows - 1)).sum());
    for &rows in bands {
        let (mut least, mut steps) = (neutral, Vec::with_capacity(rows));
        for row in 1..=rows {
            least = least.plus_on(d, &if row < rows { power.negated(neutral.x) } else { power });
            for column in 0..COLUMNS {
                power = power.doubled();
                if column == 0 {
                    steps.push(power);
                }
            }
        }
        let start = points.len();
        points.push(least);
        for step in &steps[..rows - 1] {
            for at in start..points.len() {
                points.push(points[at].plus_on(d, step));
            }
        }
    }
    points
}
