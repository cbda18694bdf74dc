//! Owned datagrams, which can be edited and encoded. They hold whatever the wire can, sound or not.

use smallvec::SmallVec;

use super::bounds::Bounds;
use super::view::hash_record;
use super::*;

/// An owned [`WireHash`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct HashBuf(SmallVec<[u8; 32]>);

impl HashBuf {
    /// The borrowed form.
    pub fn view(&self) -> WireHash<'_> {
        WireHash(&self.0)
    }
}

impl From<WireHash<'_>> for HashBuf {
    fn from(hash: WireHash) -> Self {
        Self(SmallVec::from_slice(hash.0))
    }
}

impl From<Digest> for HashBuf {
    fn from(digest: Digest) -> Self {
        Self(SmallVec::from_buf(digest.0))
    }
}

/// An owned [`Datagram`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DatagramBuf {
    /// The node that sent this hop. Nothing authenticates it.
    pub sender: NodeId,
    /// What it says.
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

/// An owned [`Notification`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotificationBuf {
    /// Which of the node's chains ticked; 0 is the finest.
    pub chain: u64,
    /// The sender's new clock event.
    pub last_hash: HashBuf,
    /// The receiver's clock event that it references; empty until the sender has heard one.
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

/// An owned [`Response`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResponseBuf {
    /// The node that asked.
    pub originator: NodeId,
    /// The event and its bounds.
    pub chain: ChainBuf,
    /// The nodes on the way, from the originator on.
    pub path: Vec<NodeId>,
}

/// An owned [`Chain`]. The event's body is content, and the bounds' are ticks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChainBuf {
    /// The event in question.
    pub event: RecordBuf,
    /// The clock events before it, oldest first.
    pub lower: Vec<RecordBuf>,
    /// The clock events after it, oldest first.
    pub upper: Vec<RecordBuf>,
}

/// An owned [`Record`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordBuf {
    /// The node that made the record.
    pub creator: NodeId,
    /// The record's hash, as it is claimed.
    pub hash: HashBuf,
    /// Content, or a tick.
    pub body: BodyBuf,
    /// What makes the hash unpredictable.
    pub salt: Salt,
    /// The earlier records that its hash covers.
    pub references: Vec<ReferenceBuf>,
    /// Empty, 64 bytes, or those and the signer's key.
    pub signature: Vec<u8>,
}

/// An owned [`Body`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BodyBuf {
    /// What an event published.
    Content(Vec<u8>),
    /// What a clock event says.
    Tick(Tick),
}

/// An owned [`Reference`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ReferenceBuf {
    /// The node that made the record.
    pub creator: NodeId,
    /// The record's hash, as it is claimed.
    pub hash: HashBuf,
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

impl Chain<'_> {
    /// An owned copy.
    pub fn to_buf(&self) -> ChainBuf {
        let bound = |events: &ClockEvents| events.iter().map(|record| record.to_buf()).collect();
        ChainBuf {
            event: self.event.to_buf(),
            lower: bound(&self.lower),
            upper: bound(&self.upper),
        }
    }
}

impl Record<'_> {
    /// An owned copy.
    pub fn to_buf(&self) -> RecordBuf {
        RecordBuf {
            creator: self.creator,
            hash: self.hash.into(),
            body: match self.body {
                Body::Content(content) => BodyBuf::Content(content.to_vec()),
                Body::Tick(tick) => BodyBuf::Tick(tick),
            },
            salt: self.salt,
            references: self.references.iter().map(|reference| reference.to_buf()).collect(),
            signature: self.signature.to_vec(),
        }
    }
}

impl Reference<'_> {
    /// An owned copy.
    pub fn to_buf(&self) -> ReferenceBuf {
        ReferenceBuf { creator: self.creator, hash: self.hash.into() }
    }
}

impl DatagramBuf {
    /// A datagram with nothing after its end.
    pub fn new(sender: NodeId, message: MessageBuf) -> Self {
        Self { sender, message, trailing: Vec::new() }
    }

    /// The UDP payload. It may be longer than [`MAX_DATAGRAM`].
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
                put_blob(&mut out, &tick.last_hash.0);
                put_blob(&mut out, &tick.neighbor_hash.0);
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

impl ChainBuf {
    /// Every record in time order.
    pub fn records(&self) -> impl DoubleEndedIterator<Item = &RecordBuf> {
        self.lower.iter().chain([&self.event]).chain(&self.upper)
    }

    /// Every record in time order, for editing.
    pub fn records_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut RecordBuf> {
        self.lower.iter_mut().chain([&mut self.event]).chain(&mut self.upper)
    }

    /// What the chain's two ends claim, sound or not.
    pub fn bounds(&self) -> Option<Bounds> {
        let first = self.lower.first()?;
        let last = self.upper.last()?;
        Some(Bounds {
            clock: first.creator,
            lower: first.tick()?.timestamp,
            upper: last.tick()?.timestamp,
        })
    }

    pub(crate) fn put(&self, out: &mut Vec<u8>) {
        self.event.put(out);
        put_array(out, &self.lower, RecordBuf::put);
        put_array(out, &self.upper, RecordBuf::put);
    }
}

impl RecordBuf {
    /// An event's content; empty for a clock event.
    pub fn content(&self) -> &[u8] {
        match &self.body {
            BodyBuf::Content(content) => content,
            BodyBuf::Tick(_) => &[],
        }
    }

    /// A clock event's chain and time.
    pub fn tick(&self) -> Option<Tick> {
        match self.body {
            BodyBuf::Content(_) => None,
            BodyBuf::Tick(tick) => Some(tick),
        }
    }

    /// The reference by which other records name this one.
    pub fn name(&self) -> ReferenceBuf {
        ReferenceBuf { creator: self.creator, hash: self.hash.clone() }
    }

    /// What `hash` should be.
    pub fn compute_hash(&self) -> Digest {
        let body = self.tick().map_or(Body::Content(self.content()), Body::Tick);
        hash_record(body, self.salt, self.references.iter().map(ReferenceBuf::view))
    }

    pub(crate) fn encoded_len(&self) -> usize {
        let mut bytes = Vec::with_capacity(512);
        self.put(&mut bytes);
        bytes.len()
    }

    pub(crate) fn put(&self, out: &mut Vec<u8>) {
        out.extend(self.creator.0);
        put_blob(out, &self.hash.0);
        match &self.body {
            BodyBuf::Content(content) => put_blob(out, content),
            BodyBuf::Tick(tick) => {
                out.extend(tick.chain.to_be_bytes());
                out.extend(tick.timestamp.0.to_be_bytes());
            }
        }
        out.extend(self.salt.0.to_be_bytes());
        put_array(out, &self.references, ReferenceBuf::put);
        put_blob(out, &self.signature);
    }
}

impl ReferenceBuf {
    /// The borrowed form.
    pub fn view(&self) -> Reference<'_> {
        Reference { creator: self.creator, hash: self.hash.view() }
    }

    pub(crate) fn put(&self, out: &mut Vec<u8>) {
        out.extend(self.creator.0);
        put_blob(out, &self.hash.0);
    }
}

fn put_prefix(out: &mut Vec<u8>, count: usize) {
    out.extend(u32::try_from(count).unwrap_or(u32::MAX).to_be_bytes());
}

pub(crate) fn put_blob(out: &mut Vec<u8>, bytes: &[u8]) {
    put_prefix(out, bytes.len());
    out.extend_from_slice(bytes);
}

pub(crate) fn put_array<T>(out: &mut Vec<u8>, elements: &[T], put: impl Fn(&T, &mut Vec<u8>)) {
    put_prefix(out, elements.len());
    elements.iter().for_each(|element| put(element, out));
}
