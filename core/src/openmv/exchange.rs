//! What a conversation adds to one packet.

use super::picture::Picture;
use crate::base::finding::Finding;

/// No field says who sent a packet, so it is worked out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Party {
    #[default]
    Host,
    Camera,
}

impl Party {
    pub fn other(self) -> Self {
        if self == Self::Host { Self::Camera } else { Self::Host }
    }

    pub fn name(self) -> &'static str {
        ["host", "camera"][self as usize]
    }
}

/// What its conversation adds to one packet.
#[derive(Clone, Debug, Default)]
pub struct Exchange {
    pub sender: Party,
    pub channel_name: Option<String>,
    pub part: Part,
    /// The packet's number is not the number that was due, whether or not the camera checks that.
    pub is_out_of_turn: bool,
    /// Set for a request to read, and for what the camera sends in reply.
    pub read: Option<Read>,
    pub findings: Vec<Finding>,
}

/// Which bytes of a channel were asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub offset: u32,
    pub count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Read {
    /// Tells this read from the conversation's other reads.
    pub number: u64,
    /// `None` if the request is out of view.
    pub asked: Option<Extent>,
    /// Whether the reply's first packet has the number that was due, so that nothing went before
    /// it. `None` if that number is not known.
    pub starts_in_turn: Option<bool>,
    /// The offset of the earlier reads that this read continues, if no reply to them is in view.
    pub unanswered_from: Option<u32>,
}

impl Extent {
    pub fn of(request: &[u8]) -> Option<Self> {
        let ([offset, count], []) = request.as_chunks() else { return None };
        Some(Self { offset: u32::from_le_bytes(*offset), count: u32::from_le_bytes(*count) })
    }

    pub fn end(self) -> u64 {
        u64::from(self.offset) + u64::from(self.count)
    }
}

/// What a packet's payload is to its message.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Part {
    #[default]
    Whole,
    /// A fragment before the last, or any fragment of a message that lacks a part.
    Piece,
    Damaged,
    /// A sound copy came before.
    Repeat,
    /// The last fragment, or the NAK with which a channel says that it has run dry.
    Last {
        message: Vec<u8>,
        fragments: u32,
    },
}

impl Part {
    /// The message that ends with `payload`.
    pub fn message<'a>(&'a self, payload: &'a [u8]) -> Option<&'a [u8]> {
        match self {
            Self::Whole => Some(payload),
            Self::Last { message, .. } => Some(message),
            Self::Piece | Self::Damaged | Self::Repeat => None,
        }
    }
}

impl Exchange {
    pub fn is_stream(&self) -> bool {
        self.channel_name.as_deref() == Some("stream")
    }

    /// The frame that the reply to a read starts with.
    pub fn frame<'a>(&self, data: &'a [u8]) -> Option<Picture<'a>> {
        let offset = self.read.and_then(|read| read.asked).map_or(0, |asked| asked.offset);
        let is_start = self.is_stream() && offset == 0;
        Picture::parse(data).filter(|_| is_start)
    }
}
