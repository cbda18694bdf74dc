//! LOTI's JSON.

mod chain;
mod evidence;
pub(super) mod read;
pub(crate) mod write;
