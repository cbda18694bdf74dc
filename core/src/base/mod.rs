//! What every protocol is built from. Only the table of findings names a protocol.

pub mod arrival;
pub mod finding;
pub mod flow;
pub mod hex;
pub mod ids;
pub mod json;
pub mod labels;
pub mod layers;
pub mod limits;
pub(crate) mod maps;
pub mod origin;
pub mod packet;
pub(crate) mod prefetch;
pub mod protocol;
pub mod random;
pub(crate) mod recent;
pub mod remedies;
pub mod stream;
pub mod text;
pub mod tree;
pub mod unread;

pub(crate) use loti_proof::reader;
pub use loti_proof::{field as fields, time};
