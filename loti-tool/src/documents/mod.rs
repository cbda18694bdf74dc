//! Documents with their proofs beside them. `stamp` makes the proofs, and `verify --documents` checks them.

mod check;
mod document;
mod notary;
mod shelf;
mod stamp;
mod stamper;
mod workers;

pub use check::verify;
pub use shelf::is_proof;
pub use stamp::stamp;
