//! JSON Lines, written and read.

mod node;
mod read;
mod split;
mod write;

pub use read::read;
pub use split::Splitter;
pub use write::{BoundsJson, Bytes, FindingJson, line, packet};
