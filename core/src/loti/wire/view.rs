//! Borrowed views of a parsed datagram. Lists are read again on each walk, so nothing is allocated.

use std::ops::Range;

use sha2::{Digest as _, Sha256};
use smallvec::SmallVec;

use super::layout::{HASH, ID, KEYED_SIGNATURE, NUMBER, PREFIX, SIGNATURE, WHOLE_REFERENCE};
use super::{Digest, Kind, Label, NodeId, Position, PublicKey, Salt, Tick, TimeRange, WireHash};

/// One UDP payload.
#[derive(Clone, Copy, Debug)]
pub struct Datagram<'a> {
    /// The node that sent this hop. Nothing authenticates it.
    pub sender: NodeId,
    /// What it says.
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
    /// The receiver's clock event that it references; empty until the sender has heard one.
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

/// An event between the clock events that bound it.
#[derive(Clone, Copy, Debug)]
pub struct Chain<'a> {
    /// The event in question.
    pub event: Record<'a>,
    /// The clock events before it, oldest first.
    pub lower: ClockEvents<'a>,
    /// The clock events after it, oldest first.
    pub upper: ClockEvents<'a>,
}

/// A value for each record of a chain. A usual chain needs no allocation.
pub(crate) type PerRecord<T> = SmallVec<[T; 16]>;

/// An event or a clock event.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// Where the record starts in the parsed bytes.
    pub offset: usize,
    /// The node that made the record.
    pub creator: NodeId,
    /// The record's hash, as it is claimed.
    pub hash: WireHash<'a>,
    /// Content, or a tick.
    pub body: Body<'a>,
    /// What makes the hash unpredictable.
    pub salt: Salt,
    /// The earlier records that its hash covers.
    pub references: References<'a>,
    /// Empty, 64 bytes, or those and the signer's key; any other length is a fault.
    pub signature: &'a [u8],
}

/// The part in which events and clock events differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Body<'a> {
    /// What an event published.
    Content(&'a [u8]),
    /// What a clock event says.
    Tick(Tick),
}

/// The name of another record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference<'a> {
    /// The node that made the record.
    pub creator: NodeId,
    /// The record's hash, as it is claimed.
    pub hash: WireHash<'a>,
}

impl Digest {
    /// The name of `creator`'s record with this hash.
    pub(crate) fn by(&self, creator: NodeId) -> Reference<'_> {
        Reference { creator, hash: WireHash(&self.0) }
    }
}

/// The elements of an array that has been parsed once already.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Elements<'a> {
    /// Where the first element starts.
    pub offset: usize,
    pub count: usize,
    pub bytes: &'a [u8],
    /// A short cut has read it, so all its hashes are whole.
    pub is_usual: bool,
}

macro_rules! list {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name<'a>(pub(crate) Elements<'a>);

        impl $name<'_> {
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
                self.0.offset - PREFIX..self.0.offset + self.0.bytes.len()
            }
        }
    };
}

list!(
    /// The records that a record is hash-linked to.
    References
);
list!(
    /// One bound of a chain, in time order.
    ClockEvents
);
list!(
    /// The nodes that a request has passed, or that a response has yet to pass.
    Path
);

/// Whether these references all have hashes of 32 bytes.
#[inline(always)]
pub(super) fn are_whole(references: &[u8]) -> bool {
    let (references, rest) = references.as_chunks::<WHOLE_REFERENCE>();
    let length = (HASH as u32).to_be_bytes();
    rest.is_empty() && references.iter().all(|bytes| bytes[ID..][..PREFIX] == length)
}

impl References<'_> {
    /// Whether every hash is 32 bytes long.
    #[inline(always)]
    pub(crate) fn have_whole_hashes(&self) -> bool {
        self.0.is_usual || are_whole(self.0.bytes)
    }

    /// Whether one of them comes twice. Their hashes must be whole.
    pub(crate) fn have_repeat(&self) -> bool {
        let references = self.0.bytes.as_chunks::<WHOLE_REFERENCE>().0;
        if references.len() <= 32 {
            // Two that are the same end alike, and few others do.
            let mut endings = [false; 256];
            return references.iter().enumerate().any(|(at, it @ [.., last])| {
                std::mem::replace(&mut endings[usize::from(*last)], true)
                    && references[..at].contains(it)
            });
        }
        let mut sorted: Vec<_> = references.iter().collect();
        sorted.sort_unstable();
        sorted.array_windows().any(|[a, b]| a == b)
    }
}

impl<'a> Path<'a> {
    /// Each element, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = NodeId> + Clone + use<'a> {
        self.0.bytes.as_chunks::<ID>().0.iter().copied().map(NodeId)
    }
}

impl<'a> Datagram<'a> {
    /// Its type.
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

impl<'a> Chain<'a> {
    /// Every record in time order: the lower bound, the event, the upper bound.
    pub fn records(&self) -> impl Iterator<Item = (Position, Record<'a>)> + Clone + use<'a> {
        let lower = self.lower.iter().enumerate().map(|(at, record)| (Position::Lower(at), record));
        let upper = self.upper.iter().enumerate().map(|(at, record)| (Position::Upper(at), record));
        lower.chain([(Position::Event, self.event)]).chain(upper)
    }

    pub(crate) fn labelled(&self) -> Vec<(Label, Record<'a>)> {
        self.records().map(|(position, record)| (position.label(), record)).collect()
    }

    /// The same as [`Self::records`], but quicker.
    #[inline(always)]
    pub(crate) fn each_record(&self, mut take: impl FnMut(Position, Record<'a>)) {
        let (mut lower, mut upper) = (self.lower.iter(), self.upper.iter());
        for at in 0..self.lower.len() {
            lower.next().into_iter().for_each(|record| take(Position::Lower(at), record));
        }
        take(Position::Event, self.event);
        for at in 0..self.upper.len() {
            upper.next().into_iter().for_each(|record| take(Position::Upper(at), record));
        }
    }

    /// The number of records, the event included.
    pub fn record_count(&self) -> usize {
        self.lower.len() + 1 + self.upper.len()
    }

    /// Where the chain stands in the parsed bytes.
    pub fn span(&self) -> Range<usize> {
        self.event.offset..self.upper.span().end
    }
}

impl<'a> Record<'a> {
    /// An event's content; empty for a clock event.
    pub fn content(&self) -> &'a [u8] {
        match self.body {
            Body::Content(content) => content,
            Body::Tick(_) => &[],
        }
    }

    /// A clock event's chain and time.
    pub fn tick(&self) -> Option<Tick> {
        match self.body {
            Body::Content(_) => None,
            Body::Tick(tick) => Some(tick),
        }
    }

    /// The reference by which other records name this one.
    pub fn name(&self) -> Reference<'a> {
        Reference { creator: self.creator, hash: self.hash }
    }

    /// The key that a 96-byte signature carries.
    pub fn key(&self) -> Option<PublicKey> {
        let keyed: &[u8; KEYED_SIGNATURE] = self.signature.try_into().ok()?;
        keyed[SIGNATURE..].try_into().ok().map(PublicKey)
    }

    /// What `hash` should be.
    pub fn compute_hash(&self) -> Digest {
        hash_record(self.body, self.salt, self.references.iter())
    }

    /// Hands on each field that the hash covers, in order, as it is hashed.
    pub fn each_hashed(&self, take: impl FnMut(Hashed, &[u8])) {
        each_hashed(self.body, self.salt, self.references.iter(), take);
    }

    /// The bytes whose SHA-256 `hash` should be.
    pub fn preimage(&self) -> Vec<u8> {
        let mut preimage = Vec::new();
        self.each_hashed(|_, bytes| preimage.extend_from_slice(bytes));
        preimage
    }

    /// Where the record stands in the parsed bytes.
    pub fn span(&self) -> Range<usize> {
        self.offset..self.signature_span().end
    }

    pub(crate) fn hash_span(&self) -> Range<usize> {
        let start = self.offset + ID + PREFIX;
        start..start + self.hash.0.len()
    }

    pub(crate) fn content_span(&self) -> Range<usize> {
        let start = self.hash_span().end + PREFIX;
        start..start + self.content().len()
    }

    pub(crate) fn timestamp_span(&self) -> Range<usize> {
        let start = self.hash_span().end + NUMBER;
        start..start + NUMBER
    }

    pub(crate) fn signature_span(&self) -> Range<usize> {
        let start = self.references.span().end + PREFIX;
        start..start + self.signature.len()
    }
}

/// A field that a record's hash covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hashed {
    /// An event's content.
    Content,
    /// A clock event's chain.
    Chain,
    /// A clock event's timestamp.
    Timestamp,
    /// The salt.
    Salt,
    /// The creator in the reference with this index.
    Creator(usize),
    /// The hash in the reference with this index.
    Hash(usize),
}

/// What both of LOTI's hashes cover: no length, no count, and neither the creator nor the signature.
#[inline(always)]
fn each_hashed<'a>(
    body: Body,
    salt: Salt,
    references: impl Iterator<Item = Reference<'a>>,
    mut take: impl FnMut(Hashed, &[u8]),
) {
    match body {
        Body::Content(content) => take(Hashed::Content, content),
        Body::Tick(tick) => {
            take(Hashed::Chain, &tick.chain.to_be_bytes());
            take(Hashed::Timestamp, &tick.timestamp.0.to_be_bytes());
        }
    }
    take(Hashed::Salt, &salt.0.to_be_bytes());
    for (index, reference) in references.enumerate() {
        take(Hashed::Creator(index), &reference.creator.0);
        take(Hashed::Hash(index), reference.hash.0);
    }
}

pub(super) fn hash_record<'a>(
    body: Body,
    salt: Salt,
    references: impl Iterator<Item = Reference<'a>>,
) -> Digest {
    let mut hasher = Sha256::new();
    each_hashed(body, salt, references, |_, bytes| hasher.update(bytes));
    Digest(hasher.finalize().into())
}
