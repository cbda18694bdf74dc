//! Packets, findings and proofs as JSON, and packets from JSON.

pub use crate::base::json::{
    AsHex, AsJson, Json, JsonError, Members, Sealer, Sealing, line, seconds,
};
pub use crate::base::labels::{Labeller, Labels};
pub use crate::inspect::lines::{read_line, write_line, write_line_with};
pub use crate::loti::json::write::{BoundsJson, EvidenceJson};
