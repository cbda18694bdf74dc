//! JSON Lines, written and read.

mod chain;
mod node;
mod read;
mod split;
mod write;

pub use chain::Sealer;
pub use read::read;
pub use split::Splitter;
pub use write::{FindingJson, bounds, line, packet, seconds};
