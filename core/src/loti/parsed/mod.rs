//! The one parse of a packet.
//!
//! An [`Outline`] says where the parser found each part. It borrows nothing, so it travels with the
//! packet, and every later step gets its [`Parsed`] view by slicing the bytes.

mod form;
mod heading;
mod outline;
mod view;
mod watch;

pub use form::Form;
pub use heading::Heading;
pub(crate) use outline::Outline;
pub use view::{Parsed, Records};
