//! What every protocol is built from. It names none of them, but in the table of findings.

pub mod arrival;
pub mod finding;
pub mod flow;
pub mod hex;
pub mod ids;
#[allow(missing_docs)]
pub mod json;
#[allow(missing_docs)]
pub mod labels;
#[allow(missing_docs)]
pub mod layers;
#[allow(missing_docs)]
pub mod limits;
pub(crate) mod maps;
pub mod origin;
pub mod packet;
pub(crate) mod prefetch;
#[allow(missing_docs)]
pub mod protocol;
#[allow(missing_docs)]
pub mod random;
pub(crate) mod recent;
#[allow(missing_docs)]
pub mod stream;
#[allow(missing_docs)]
pub mod text;
#[allow(missing_docs)]
pub mod tree;
pub mod unread;

pub(crate) use loti_proof::reader;
pub use loti_proof::{field as fields, time};
