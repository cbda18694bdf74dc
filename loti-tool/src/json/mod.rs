//! JSON Lines, written and read.

mod read;
mod write;

pub use read::{Sealer, Splitter, read};
pub use write::{FindingJson, bounds, line, packet, seconds};
