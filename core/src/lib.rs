//! Reads, writes and verifies LOTI datagrams and proof files.
//!
//! ```
//! use loti_core::verify::{Cache, Keys, Verdict, Verifier};
//! use loti_core::wire::{self, Message, NodeId};
//!
//! let payload = hex::decode(concat!(
//!     "00", "00000000000000000000000000000007", "0000000000000000",
//!     "00000020", "3b270e37de7d1e9dbd214bdb7413a78d28248e05200c04b334cbedf638e51c34",
//!     "00000000",
//! ))?;
//!
//! let datagram = wire::parse(&payload)?;
//! assert_eq!(datagram.sender, NodeId::from(7));
//! assert!(matches!(datagram.message, Message::Notification(_)));
//! assert_eq!(datagram.to_buf().encode(), payload);
//!
//! let (keys, cache) = (Keys::default(), Cache::default());
//! let report = Verifier::new(&keys, &cache).datagram(&payload);
//! assert_eq!(report.verdict, Verdict::Valid);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`wire`], [`verify`] and [`proof`] are the stable API. The crate does no I/O and reads no clock.

pub mod proof;
pub mod verify;
pub mod wire;

#[doc(hidden)]
pub mod analysis;
#[doc(hidden)]
pub mod craft;
#[doc(hidden)]
pub mod dissect;
#[doc(hidden)]
pub mod fields;
#[doc(hidden)]
pub mod identity;
#[doc(hidden)]
pub mod limits;
#[doc(hidden)]
pub mod node;
#[doc(hidden)]
pub mod openmv;
#[doc(hidden)]
pub mod opennngp;
#[doc(hidden)]
pub mod random;
#[doc(hidden)]
pub mod recognise;
#[doc(hidden)]
pub mod simulate;
#[doc(hidden)]
pub mod text;

mod finding;
mod reader;
mod table;
#[cfg(test)]
mod testing;
