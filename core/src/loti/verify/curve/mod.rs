//! sB - kA from tables of both points, which spares nearly all doublings. curve25519-dalek has such
//! tables only in constant time, and does not show the coordinates that it takes to make others.
//!
//! The running time depends on the input, so this code must never see a secret.

mod comb;
mod field;
#[cfg(target_arch = "x86_64")]
mod lanes;
mod multiples;
mod point;
mod terms;

pub(super) use multiples::{Multiples, ScalarBytes};
pub(super) use point::Point;
