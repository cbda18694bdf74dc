//! How a history is laid out in its table. Stores hold these bytes, so a change is a new format.

use loti_proof::owned::put_array;

use crate::base::reader::Reader;
use crate::loti::snapshot::linked_tick;
use crate::loti::wire::layout::CHAINS;
use crate::loti::wire::{NodeId, Record, RecordBuf, ReferenceBuf, References};

/// A clock event's place. Two clock events have adjacent serials only if the second references the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    /// Which of the node's chains.
    pub chain: usize,
    /// The clock event's number along that chain.
    pub serial: u64,
}

/// One of the node's clock events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnTick {
    /// The clock event itself.
    pub record: RecordBuf,
    /// The neighbors' clock events that reference this clock event, one for each neighbor.
    pub back_links: Vec<ReferenceBuf>,
}

/// In a [`Slot`], stands for the list of events.
pub(super) const EVENTS: usize = CHAINS;

pub(super) enum Key<'a> {
    /// The [`Head`].
    Head,
    /// An event or a clock event, as a snapshot holds it.
    Record(Slot),
    /// By hash, an event's index.
    Event(&'a [u8]),
    /// By hash, a clock event's chain and serial.
    Tick(&'a [u8]),
    /// No value: the record in this slot references that name, and not as its predecessor.
    Referrer(&'a ReferenceBuf, Slot),
    /// The times of the first and the last clock event that this neighbor has referenced.
    Linked(NodeId),
}

impl Key<'_> {
    pub fn bytes(self) -> Vec<u8> {
        let slot = |it: Slot| (u128::from(it.serial) | (it.chain as u128) << 64).to_be_bytes();
        match self {
            Self::Head => vec![0],
            Self::Record(at) => [&[1], &slot(at)[7..]].concat(),
            Self::Event(hash) => [&[2], hash].concat(),
            Self::Tick(hash) => [&[3], hash].concat(),
            Self::Referrer(name, at) => {
                [&[4], &name.creator.0[..], name.hash.view().0, &slot(at)[7..]].concat()
            }
            Self::Linked(node) => [&[5], &node.0[..]].concat(),
        }
    }
}

/// The serial with which a key ends.
pub(super) fn serial_in(key: &[u8]) -> Option<u64> {
    key.last_chunk().copied().map(u64::from_be_bytes)
}

pub(super) fn encode_numbers(numbers: impl IntoIterator<Item = u64>) -> Vec<u8> {
    numbers.into_iter().flat_map(u64::to_be_bytes).collect()
}

pub(super) fn numbers<const N: usize>(value: &[u8]) -> Option<[u64; N]> {
    let numbers: [[u8; 8]; N] = value.as_chunks().0.try_into().ok()?;
    Some(numbers.map(u64::from_be_bytes))
}

#[derive(Clone, Copy, Default)]
pub(super) struct Head {
    pub events: u64,
    pub ticks: u64,
    /// Of all records together.
    pub bytes: u64,
    pub chains: [ChainHead; CHAINS],
}

#[derive(Clone, Copy, Default)]
pub(super) struct ChainHead {
    /// One past the tip's serial.
    pub end: u64,
    /// Pruning has dealt with every serial before this.
    pub first_recent: u64,
    /// How many clock events count toward `keep`.
    pub recent: u64,
}

impl Head {
    pub fn encode(&self) -> Vec<u8> {
        let chains = self.chains.iter().flat_map(|it| [it.end, it.first_recent, it.recent]);
        encode_numbers([self.events, self.ticks, self.bytes].into_iter().chain(chains))
    }

    pub fn decode(value: &[u8]) -> Option<Self> {
        let [events, ticks, bytes, chains @ ..] = numbers::<{ 3 + 3 * CHAINS }>(value)?;
        let chains = std::array::from_fn(|chain| {
            let [end, first_recent, recent] = chains.as_chunks().0[chain];
            ChainHead { end, first_recent, recent }
        });
        Some(Self { events, ticks, bytes, chains })
    }
}

impl OwnTick {
    pub(super) fn new(record: &Record, back_links: &References) -> Self {
        let back_links = back_links.iter().map(|it| it.to_buf()).collect();
        Self { record: record.to_buf(), back_links }
    }

    pub(super) fn decode(value: &[u8]) -> Option<Self> {
        let (record, back_links) = linked_tick(&mut Reader::new(value, ())).ok()?;
        Some(Self::new(&record, &back_links))
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.record.put(&mut bytes);
        put_array(&mut bytes, &self.back_links, ReferenceBuf::put);
        bytes
    }

    pub(super) fn is_linked_by(&self, node: NodeId) -> bool {
        self.back_links.iter().any(|link| link.creator == node)
    }
}
