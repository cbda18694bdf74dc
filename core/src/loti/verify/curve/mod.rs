//! sB - kA from tables of both points, which spares nearly all doublings. curve25519-dalek has such
//! tables only in constant time, and does not show the coordinates that it takes to make others.
//!
//! Its time depends on its input, so no secret may come here.

mod comb;
mod field;
#[cfg(target_arch = "x86_64")]
mod lanes;
mod multiples;
mod point;
mod terms;

pub(super) use multiples::{Multiples, ScalarBytes};
pub(super) use point::Point;
