//! LOTI itself. Each module imports only from those below it in `docs/architecture.md`.

#[allow(missing_docs)]
pub mod analysis;
#[allow(missing_docs)]
pub mod bundle;
#[allow(missing_docs)]
pub mod craft;
#[allow(missing_docs)]
pub mod dissect;
pub mod evidence;
#[allow(missing_docs)]
pub mod fields;
pub mod identity;
mod json;
#[allow(missing_docs)]
pub mod node;
pub mod proof;
mod protocol;
#[allow(missing_docs)]
pub mod recognise;
#[allow(missing_docs)]
pub mod simulate;
#[allow(missing_docs)]
pub mod snapshot;
#[cfg(test)]
pub(crate) mod testing;
pub mod verify;
pub mod wire;

pub use json::write::{BoundsJson, EvidenceJson};
pub use protocol::PROTOCOL;
