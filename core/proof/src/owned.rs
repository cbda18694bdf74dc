//! Owned records, which can be edited and encoded. They hold whatever the wire can, sound or not.

use smallvec::SmallVec;

use crate::record::hash_record;
use crate::*;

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

/// An owned [`Chain`]. The event's body should be content, and the body of each clock event a [`Tick`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChainBuf {
    /// The event in question.
    pub event: RecordBuf,
    /// The clock events before the event, oldest first.
    pub lower: Vec<RecordBuf>,
    /// The clock events after the event, oldest first.
    pub upper: Vec<RecordBuf>,
}

/// An owned [`Record`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordBuf {
    /// The node that made the record.
    pub creator: NodeId,
    /// The record's hash, as it is claimed.
    pub hash: HashBuf,
    /// An event's content, or a clock event's chain and timestamp.
    pub body: BodyBuf,
    /// What makes the hash unpredictable.
    pub salt: Salt,
    /// The earlier records that this record's hash covers.
    pub references: Vec<ReferenceBuf>,
    /// Empty if unsigned. Otherwise 64 bytes, which the signer's key may follow.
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

impl ChainBuf {
    /// Every record in time order.
    pub fn records(&self) -> impl DoubleEndedIterator<Item = &RecordBuf> {
        self.lower.iter().chain([&self.event]).chain(&self.upper)
    }

    /// Every record in time order, for editing.
    pub fn records_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut RecordBuf> {
        self.lower.iter_mut().chain([&mut self.event]).chain(&mut self.upper)
    }

    /// The bounds that the chain's two ends claim. The chain is not checked.
    pub fn bounds(&self) -> Option<Bounds> {
        let first = self.lower.first()?;
        let last = self.upper.last()?;
        Some(Bounds {
            clock: first.creator,
            lower: first.tick()?.timestamp,
            upper: last.tick()?.timestamp,
        })
    }

    /// Appends the bytes on the wire.
    pub fn put(&self, out: &mut Vec<u8>) {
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

    /// The reference by which other records name this record.
    pub fn name(&self) -> ReferenceBuf {
        ReferenceBuf { creator: self.creator, hash: self.hash.clone() }
    }

    /// What `hash` should be.
    pub fn compute_hash(&self) -> Digest {
        let body = self.tick().map_or(Body::Content(self.content()), Body::Tick);
        hash_record(body, self.salt, self.references.iter().map(ReferenceBuf::view))
    }

    /// The bytes on the wire.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(512);
        self.put(&mut bytes);
        bytes
    }

    /// Appends the bytes on the wire.
    pub fn put(&self, out: &mut Vec<u8>) {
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

    /// Appends the bytes on the wire.
    pub fn put(&self, out: &mut Vec<u8>) {
        out.extend(self.creator.0);
        put_blob(out, &self.hash.0);
    }
}

fn put_prefix(out: &mut Vec<u8>, count: usize) {
    out.extend(u32::try_from(count).unwrap_or(u32::MAX).to_be_bytes());
}

/// Appends a length and the bytes.
pub fn put_blob(out: &mut Vec<u8>, bytes: &[u8]) {
    put_prefix(out, bytes.len());
    out.extend_from_slice(bytes);
}

/// Appends a count and the elements.
pub fn put_array<T>(out: &mut Vec<u8>, elements: &[T], put: impl Fn(&T, &mut Vec<u8>)) {
    put_prefix(out, elements.len());
    elements.iter().for_each(|element| put(element, out));
}
