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

pub(crate) mod bounds;
pub(crate) mod layout;
mod owned;
pub(crate) mod parse;
mod types;
pub(crate) mod usual;
mod view;

pub use crate::base::hex::{TextError, parse_hex};
pub use crate::base::ids::{Digest, NodeId, PublicKey, Salt};
pub use crate::base::reader::{ParseError, Place, Problem};
pub use crate::base::time::Timestamp;
pub use layout::MAX_DATAGRAM;
pub use owned::{
    BodyBuf, ChainBuf, DatagramBuf, HashBuf, MessageBuf, NotificationBuf, RecordBuf, ReferenceBuf,
    RequestBuf, ResponseBuf,
};
pub(crate) use owned::{put_array, put_blob};
pub use parse::parse;
pub use types::{Kind, Label, Position, Tick, TimeRange, WireHash};
pub(crate) use view::PerRecord;
pub use view::{
    Body, Chain, ClockEvents, Datagram, Hashed, Message, Notification, Path, Record, Reference,
    References, Request, Response,
};
