//! What each protocol's JSON is read and written with.

mod read;
mod write;

pub use read::{HexBytes, Json, JsonError, Number, Sealer, Sealing, Shape, Typed, Word};
pub use write::{AsHex, AsJson, AsText, List, Members, line, seconds};
pub(crate) use write::{object, put};
