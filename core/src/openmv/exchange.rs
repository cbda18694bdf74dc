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
    /// For the reply to a read, where in the channel it starts.
    pub read_offset: Option<u32>,
    pub findings: Vec<Finding>,
}

/// What a packet's payload is to its message.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Part {
    #[default]
    Whole,
    /// A fragment before the last, one of a message that lacks a part, or a damaged payload.
    Piece,
    /// A sound copy came before.
    Repeat,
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
            Self::Piece | Self::Repeat => None,
        }
    }
}

impl Exchange {
    /// The frame that the reply to a read starts with.
    pub fn frame<'a>(&self, data: &'a [u8]) -> Option<Picture<'a>> {
        let is_start =
            self.channel_name.as_deref() == Some("stream") && self.read_offset.unwrap_or(0) == 0;
        Picture::parse(data).filter(|_| is_start)
    }
}
