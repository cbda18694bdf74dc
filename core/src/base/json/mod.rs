//! Helpers for reading and writing the JSON of every protocol.

mod read;
mod write;

pub use read::{HexBytes, Json, JsonError, Number, Sealer, Sealing, Shape, Typed, Word};
pub use write::{AsHex, AsJson, AsText, List, Members, line, seconds};
pub(crate) use write::{object, put};
