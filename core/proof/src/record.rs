//! Borrowed views of records, and their hashes. A list is read again on each walk.

use std::fmt;
use std::ops::Range;

use sha2::{Digest as _, Sha256};

use crate::hex::Hex;
use crate::layout::{HASH, ID, KEYED_SIGNATURE, NUMBER, PREFIX, SIGNATURE, WHOLE_REFERENCE};
use crate::{Digest, NodeId, PublicKey, Salt, Timestamp};

/// A hash as it stands on the wire, where it can have any length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WireHash<'a>(pub &'a [u8]);

impl WireHash<'_> {
    /// The hash, if it is 32 bytes long.
    pub fn digest(&self) -> Option<Digest> {
        self.0.try_into().ok().map(Digest)
    }
}

impl fmt::Display for WireHash<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Hex(self.0).fmt(f)
    }
}

/// The time of a clock event, and the clock chain that it belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tick {
    /// Which of the node's chains ticked; 0 is the finest.
    pub chain: u64,
    /// The time on the creator's clock.
    pub timestamp: Timestamp,
}

/// An event or a clock event.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// Where the record starts in the parsed bytes.
    pub offset: usize,
    /// The node that made the record.
    pub creator: NodeId,
    /// The record's hash, as it is claimed.
    pub hash: WireHash<'a>,
    /// An event's content, or a clock event's chain and timestamp.
    pub body: Body<'a>,
    /// What makes the hash unpredictable.
    pub salt: Salt,
    /// The earlier records that this record's hash covers.
    pub references: References<'a>,
    /// Empty if unsigned. Otherwise 64 bytes, which the signer's key may follow. Any other length is a fault.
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
    pub fn by(&self, creator: NodeId) -> Reference<'_> {
        Reference { creator, hash: WireHash(&self.0) }
    }
}

/// The elements of an array that has been parsed once already.
#[derive(Clone, Copy, Debug)]
pub struct Elements<'a> {
    /// Where the first element starts.
    pub offset: usize,
    /// How many elements there are.
    pub count: usize,
    /// The elements as they are encoded.
    pub bytes: &'a [u8],
}

impl Elements<'_> {
    /// Where the array stands in the parsed bytes, with its count.
    pub fn span(&self) -> Range<usize> {
        self.offset - PREFIX..self.offset + self.bytes.len()
    }
}

macro_rules! list {
    ($doc:literal, $name:ident) => {
        #[doc = $doc]
        #[derive(Clone, Copy, Debug)]
        pub struct $name<'a>(pub(crate) Elements<'a>);

        impl<'a> From<Elements<'a>> for $name<'a> {
            fn from(elements: Elements<'a>) -> Self {
                Self(elements)
            }
        }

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
                self.0.span()
            }
        }
    };
}

list!("The records that a record is hash-linked to.", References);
list!("One bound of a chain, in time order.", ClockEvents);

impl<'a> References<'a> {
    /// The references as they are encoded.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.0.bytes
    }

    /// Whether every hash is 32 bytes long.
    #[inline(always)]
    pub fn have_whole_hashes(&self) -> bool {
        let (references, rest) = self.0.bytes.as_chunks::<WHOLE_REFERENCE>();
        let length = (HASH as u32).to_be_bytes();
        rest.is_empty() && references.iter().all(|bytes| bytes[ID..][..PREFIX] == length)
    }

    /// Whether any reference comes twice. All their hashes must be 32 bytes long.
    pub(crate) fn have_repeat(&self) -> bool {
        let references = self.0.bytes.as_chunks::<WHOLE_REFERENCE>().0;
        if references.len() <= 32 {
            // Equal references end with the same bytes, and few others do.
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

    /// The reference by which other records name this record.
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

    /// Calls back with each field that the hash covers, in order, as the bytes that are hashed.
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

    /// Where the hash stands in the parsed bytes.
    pub fn hash_span(&self) -> Range<usize> {
        let start = self.offset + ID + PREFIX;
        start..start + self.hash.0.len()
    }

    /// Where the content stands in the parsed bytes.
    pub fn content_span(&self) -> Range<usize> {
        let start = self.hash_span().end + PREFIX;
        start..start + self.content().len()
    }

    /// Where the timestamp stands in the parsed bytes.
    pub fn timestamp_span(&self) -> Range<usize> {
        let start = self.hash_span().end + NUMBER;
        start..start + NUMBER
    }

    /// Where the signature stands in the parsed bytes.
    pub fn signature_span(&self) -> Range<usize> {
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

/// What the hash of an event or a clock event covers. Lengths, counts, the creator and the signature are not covered.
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

pub(crate) fn hash_record<'a>(
    body: Body,
    salt: Salt,
    references: impl Iterator<Item = Reference<'a>>,
) -> Digest {
    let mut hasher = Sha256::new();
    each_hashed(body, salt, references, |_, bytes| hasher.update(bytes));
    Digest(hasher.finalize().into())
}
