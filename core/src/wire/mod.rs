//! The three LOTI datagrams: borrowed views, their parser, and owned values that encode.

mod owned;
pub(crate) mod parse;
mod types;
mod view;

pub use crate::reader::{ParseError, Place, Problem};
pub use owned::{
    BodyBuf, ChainBuf, DatagramBuf, HashBuf, MessageBuf, NotificationBuf, RecordBuf, ReferenceBuf,
    RequestBuf, ResponseBuf,
};
pub(crate) use owned::{put_array, put_blob};
pub use parse::parse;
pub use types::{
    Digest, Kind, NodeId, Position, PublicKey, Salt, TextError, Tick, TimeRange, Timestamp,
    WireHash, parse_hex,
};
pub use view::{
    Body, Chain, ClockEvents, Datagram, Message, Notification, Path, Record, Reference, References,
    Request, Response,
};

/// The largest UDP payload over IPv4, and so the largest datagram that a node sends.
pub const MAX_DATAGRAM: usize = 65_507;

/// Sizes and fixed offsets on the wire, in bytes.
pub(crate) mod layout {
    pub const ID: usize = 16;
    pub const HASH: usize = 32;
    /// The length of a blob, or the count of an array.
    pub const PREFIX: usize = 4;
    pub const NUMBER: usize = 8;
    pub const SIGNATURE: usize = 64;
    pub const KEYED_SIGNATURE: usize = SIGNATURE + 32;
    pub const MIN_REFERENCE: usize = ID + PREFIX;
    pub const WHOLE_REFERENCE: usize = MIN_REFERENCE + HASH;
    pub const MIN_CLOCK_EVENT: usize = ID + 3 * PREFIX + 3 * NUMBER;
}
