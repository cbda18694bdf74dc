//! Owned datagrams, which can be edited and encoded. They hold whatever the wire can, sound or not.

use loti_proof::owned::{put_array, put_blob};
use loti_proof::{ChainBuf, HashBuf, NodeId, ReferenceBuf};

use super::types::{Kind, TimeRange};
use super::view::{Datagram, Message, Request};

/// An owned [`Datagram`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DatagramBuf {
    /// The node that sent this hop. Nothing authenticates the sender.
    pub sender: NodeId,
    /// The fields of the datagram's type.
    pub message: MessageBuf,
    /// Bytes after the end, which readers ignore.
    pub trailing: Vec<u8>,
}

/// An owned [`Message`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MessageBuf {
    /// A clock has ticked.
    Notification(NotificationBuf),
    /// A proof is sought.
    Request(RequestBuf),
    /// A proof.
    Response(ResponseBuf),
}

/// An owned [`Notification`](super::Notification).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotificationBuf {
    /// Which of the node's chains ticked; 0 is the finest.
    pub chain: u64,
    /// The sender's new clock event.
    pub last_hash: HashBuf,
    /// The receiver's clock event that the new clock event references; empty until the sender has heard
    /// from the receiver.
    pub neighbor_hash: HashBuf,
}

/// An owned [`Request`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestBuf {
    /// The node that asked.
    pub originator: NodeId,
    /// The event in question.
    pub event: ReferenceBuf,
    /// When the event is thought to have happened.
    pub range: TimeRange,
    /// Zero means no limit.
    pub hop_limit: u64,
    /// The nodes on the way, from the originator on.
    pub path: Vec<NodeId>,
}

/// An owned [`Response`](super::Response).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResponseBuf {
    /// The node that asked.
    pub originator: NodeId,
    /// The event and its bounds.
    pub chain: ChainBuf,
    /// The nodes on the way, from the originator on.
    pub path: Vec<NodeId>,
}

impl Datagram<'_> {
    /// An owned copy.
    pub fn to_buf(&self) -> DatagramBuf {
        let message = match &self.message {
            Message::Notification(tick) => MessageBuf::Notification(NotificationBuf {
                chain: tick.chain,
                last_hash: tick.last_hash.into(),
                neighbor_hash: tick.neighbor_hash.into(),
            }),
            Message::Request(request) => MessageBuf::Request(request.to_buf()),
            Message::Response(response) => MessageBuf::Response(ResponseBuf {
                originator: response.originator,
                chain: response.chain.to_buf(),
                path: response.path.iter().collect(),
            }),
        };
        DatagramBuf { sender: self.sender, message, trailing: self.trailing.to_vec() }
    }
}

impl Request<'_> {
    /// An owned copy.
    pub fn to_buf(&self) -> RequestBuf {
        RequestBuf {
            originator: self.originator,
            event: self.event.to_buf(),
            range: self.range,
            hop_limit: self.hop_limit,
            path: self.path.iter().collect(),
        }
    }
}

impl DatagramBuf {
    /// A datagram with nothing after its end.
    pub fn new(sender: NodeId, message: MessageBuf) -> Self {
        Self { sender, message, trailing: Vec::new() }
    }

    /// The UDP payload. It may be longer than [`MAX_DATAGRAM`](super::MAX_DATAGRAM).
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(128);
        let kind = match self.message {
            MessageBuf::Notification(_) => Kind::Notification,
            MessageBuf::Request(_) => Kind::Request,
            MessageBuf::Response(_) => Kind::Response,
        };
        out.push(kind as u8);
        out.extend(self.sender.0);
        let put_path = |out: &mut Vec<u8>, path: &[NodeId]| {
            put_array(out, path, |node, out| out.extend(node.0));
        };
        match &self.message {
            MessageBuf::Notification(tick) => {
                out.extend(tick.chain.to_be_bytes());
                put_blob(&mut out, tick.last_hash.view().0);
                put_blob(&mut out, tick.neighbor_hash.view().0);
            }
            MessageBuf::Request(request) => {
                out.extend(request.originator.0);
                request.event.put(&mut out);
                out.extend(request.range.lo.0.to_be_bytes());
                out.extend(request.range.hi.0.to_be_bytes());
                out.extend(request.hop_limit.to_be_bytes());
                put_path(&mut out, &request.path);
            }
            MessageBuf::Response(response) => {
                out.extend(response.originator.0);
                response.chain.put(&mut out);
                put_path(&mut out, &response.path);
            }
        }
        out.extend(&self.trailing);
        out
    }
}

impl RequestBuf {
    /// The shortest path that runs from the originator to the sender.
    pub fn shortest_path(originator: NodeId, sender: NodeId) -> Vec<NodeId> {
        if originator == sender { vec![sender] } else { vec![originator, sender] }
    }
}
