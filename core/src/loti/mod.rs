//! LOTI itself. Each module imports only from those below it in `docs/architecture.md`.

pub mod bundle;
pub mod craft;
pub mod dissect;
pub mod evidence;
pub(crate) mod fields;
pub mod identity;
pub(crate) mod json;
#[cfg(feature = "node")]
pub mod node;
pub(crate) mod parsed;
pub mod proof;
mod protocol;
pub(crate) mod recognise;
pub(crate) mod rules;
#[cfg(feature = "node")]
pub mod simulate;
pub mod snapshot;
#[cfg(test)]
pub(crate) mod testing;
pub mod traffic;
pub mod verify;
pub mod wire;

pub use protocol::PROTOCOL;
