//! Borrowed views of a parsed datagram. Lists are read again on each walk, so nothing is allocated.

use std::ops::Range;

use loti_proof::record::Elements;
use loti_proof::{Chain, NodeId, Reference, WireHash};

use super::layout::ID;
use super::types::{Kind, TimeRange};

/// One UDP payload.
#[derive(Clone, Copy, Debug)]
pub struct Datagram<'a> {
    /// The node that sent this hop. Nothing authenticates the sender.
    pub sender: NodeId,
    /// The fields of the datagram's type.
    pub message: Message<'a>,
    /// Bytes after the end, which nodes ignore.
    pub trailing: &'a [u8],
}

/// What follows a datagram's header.
#[derive(Clone, Copy, Debug)]
pub enum Message<'a> {
    /// A clock has ticked.
    Notification(Notification<'a>),
    /// A proof is sought.
    Request(Request<'a>),
    /// A proof.
    Response(Response<'a>),
}

/// "My clock ticked", sent to every neighbor.
#[derive(Clone, Copy, Debug)]
pub struct Notification<'a> {
    /// Which of the node's chains ticked; 0 is the finest.
    pub chain: u64,
    /// The sender's new clock event.
    pub last_hash: WireHash<'a>,
    /// The receiver's clock event that the new clock event references; empty until the sender has heard
    /// from the receiver.
    pub neighbor_hash: WireHash<'a>,
}

/// "Who can prove this event?", passed toward the event's creator.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The node that asked.
    pub originator: NodeId,
    /// The event in question.
    pub event: Reference<'a>,
    /// When the event is thought to have happened.
    pub range: TimeRange,
    /// Zero means no limit.
    pub hop_limit: u64,
    /// The nodes on the way, from the originator on.
    pub path: Path<'a>,
}

/// A proof on the sender's clock, on its way back to the originator.
#[derive(Clone, Copy, Debug)]
pub struct Response<'a> {
    /// The node that asked.
    pub originator: NodeId,
    /// The event and its bounds.
    pub chain: Chain<'a>,
    /// The nodes on the way, from the originator on.
    pub path: Path<'a>,
}

/// The nodes that a request has passed, or that a response has yet to pass.
#[derive(Clone, Copy, Debug)]
pub struct Path<'a>(pub(super) Elements<'a>);

impl<'a> From<Elements<'a>> for Path<'a> {
    fn from(elements: Elements<'a>) -> Self {
        Self(elements)
    }
}

impl<'a> Path<'a> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.count
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.0.count == 0
    }

    /// Where the list stands in the parsed bytes, with its count.
    pub fn span(&self) -> Range<usize> {
        self.0.span()
    }

    /// Each element, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = NodeId> + Clone + use<'a> {
        self.0.bytes.as_chunks::<ID>().0.iter().copied().map(NodeId)
    }
}

impl<'a> Datagram<'a> {
    /// The datagram's type.
    pub fn kind(&self) -> Kind {
        match self.message {
            Message::Notification(_) => Kind::Notification,
            Message::Request(_) => Kind::Request,
            Message::Response(_) => Kind::Response,
        }
    }

    /// The chain, if this is a response.
    pub fn chain(&self) -> Option<&Chain<'a>> {
        match &self.message {
            Message::Response(response) => Some(&response.chain),
            _ => None,
        }
    }
}
