//! LOTI's JSON.

mod chain;
pub(super) mod read;
pub(super) mod write;
