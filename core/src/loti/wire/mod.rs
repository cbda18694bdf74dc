//! The three LOTI datagrams: borrowed views, their parser, and owned values that encode.
//!
//! ```
//! use loti_core::wire::{self, Message, NodeId, parse_hex};
//!
//! let payload = parse_hex(concat!(
//!     "00", "00000000000000000000000000000007", "0000000000000000",
//!     "00000020", "3b270e37de7d1e9dbd214bdb7413a78d28248e05200c04b334cbedf638e51c34",
//!     "00000000",
//! ))?;
//!
//! let datagram = wire::parse(&payload)?;
//! assert_eq!(datagram.sender, NodeId::from(7));
//! assert!(matches!(datagram.message, Message::Notification(_)));
//! assert_eq!(datagram.to_buf().encode(), payload);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub(crate) mod layout;
mod owned;
pub(crate) mod parse;
mod types;
mod view;

pub use layout::MAX_DATAGRAM;
pub use loti_proof::hex::{TextError, parse_hex};
pub use loti_proof::{
    Body, BodyBuf, Chain, ChainBuf, ClockEvents, Digest, HashBuf, Hashed, Label, NodeId,
    ParseError, Place, Position, Problem, PublicKey, Record, RecordBuf, Reference, ReferenceBuf,
    References, Salt, Tick, Timestamp, WireHash,
};
pub use owned::{DatagramBuf, MessageBuf, NotificationBuf, RequestBuf, ResponseBuf};
pub use parse::parse;
pub use types::{Kind, TimeRange};
pub use view::{Datagram, Message, Notification, Path, Request, Response};
