//! What takes more than one datagram to see.

mod sighting;

pub use sighting::{IcmpError, Origin};
