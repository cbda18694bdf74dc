//! The words that describe a LOTI datagram and its faults, for `craft`, scripts and the proxy's rules.

mod edit;
mod faults;
mod fields;

pub use edit::Edit;
pub use faults::{Fault, Faults, LOTI_FAULTS, check_faults};
pub use fields::{Fields, Maker};
