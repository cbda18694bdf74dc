//! The OpenMV camera protocol, wire version 1.0.2.

mod capabilities;
mod channels;
mod conformance;
mod dissect;
mod exchange;
mod fields;
mod join;
mod json;
mod limits;
mod names;
mod packet;
mod payload;
mod picture;
mod senders;
mod sequence;
mod session;
mod stream;

pub use names::{Flags, Opcode};
pub use packet::{Crcs, EncodeError, Header, NotAPacket, OpenMvPacket, check, encode, parse};

pub use channels::{Channels, Extracted};
pub use dissect::OpenMv;
pub(crate) use session::Sessions;

use crate::base::finding::Code;
use crate::base::protocol::{Marks, Protocol, Scope, Streaming};

/// A camera's commands and data, over a serial line, USB, TCP or UDP.
pub static PROTOCOL: Protocol = Protocol {
    name: "openmv",
    short_title: "OpenMV",
    title: "OpenMV Camera Protocol",
    fields: fields::FIELDS,
    findings: &[
        Code::Junk,
        Code::HeaderCrc,
        Code::PayloadCrc,
        Code::Sequence,
        Code::LostFragment,
        Code::BadChannel,
        Code::BadFlags,
        Code::UnknownOpcode,
        Code::PayloadSize,
        Code::AboveMaximum,
        Code::Truncated,
        Code::TrailingBytes,
        Code::Incomplete,
    ],
    limits: &[limits::CAMERAS, limits::MESSAGE_BYTES],
    // The port of the makers' UDP example.
    usual_port: 5555,
    marks: Marks {
        has_shape: |bytes, _| stream::starts_with_header(bytes),
        is_too_short: |_| false,
        merged_size: |_| None,
        is_sought: true,
        scope: Scope::Conversation,
        why_missed: "OpenMV is not recognised before a header with a sound CRC",
    },
    files: &[],
    cut: Some(stream::cut),
    streaming: Some(Streaming {
        sync: &packet::SYNC,
        holds_header: stream::holds_header,
        may_follow: stream::may_follow,
        size_if_cut: stream::size_if_cut,
    }),
    json: &[json::SHAPE],
    unverified: Some(["Without CRCs", "The CRCs were switched off, so damage would not show"]),
};
