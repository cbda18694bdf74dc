//! The snapshot file that `db-backup` writes. It may be larger than memory, so it is read by items.

use loti_proof::parse::{be_u64, blob, clock_event, event, node_id, references};

use crate::base::limits::{self, Limit};
use crate::base::reader::{ParseResult, Reader};
use crate::loti::fields as f;
use crate::loti::wire::{Label, NodeId, ParseError, Problem, Record, References, WireHash};

/// A snapshot starts with its version, and has no other mark.
pub const MAGIC: &[u8; 8] = &3_u64.to_be_bytes();
/// Each list is a count of eight bytes, then the elements.
const LISTS: [&str; 5] = ["events", "clock_events", "unreferenced_events", "neighbors", "routes"];

/// One part of a snapshot.
pub enum Item<'a> {
    /// The version, or the length of a list.
    Number,
    /// An event that the node has published.
    Event(Record<'a>),
    /// A clock event, with the neighbors' clock events that reference it.
    Tick(Record<'a>, References<'a>),
    /// A copy of an event that no clock event references yet.
    Unreferenced(Record<'a>),
    /// A neighbor, with its latest hash on each chain.
    Neighbor(NodeId, Vec<WireHash<'a>>),
    /// A destination, and the next hop.
    Route(NodeId, NodeId),
}

/// Which item comes next.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cursor {
    has_version: bool,
    lists_begun: usize,
    index: u64,
    count: u64,
}

pub(crate) fn linked_tick<'a>(r: &mut Reader<'a, ()>) -> ParseResult<(Record<'a>, References<'a>)> {
    Ok((clock_event(r)?, references(r)?))
}

fn node(r: &mut Reader<()>) -> ParseResult<NodeId> {
    r.field(&f::NODE, "node", node_id)
}

/// Each element takes some bytes, so a false count fails where the bytes end.
fn tips<'a>(r: &mut Reader<'a, ()>) -> ParseResult<Vec<WireHash<'a>>> {
    let count = r.field(&f::COUNT, "tips", be_u64)?;
    (0..count).map(|_| blob(r, &f::HASH_LENGTH, &f::HASH, "tip").map(WireHash)).collect()
}

impl Cursor {
    pub fn is_at_end(&self) -> bool {
        self.lists_begun == LISTS.len() && self.index == self.count
    }

    /// Reads one item, and gives its label too. After an error, the same item is next.
    pub fn read<'a>(&mut self, r: &mut Reader<'a, ()>) -> ParseResult<(Label, Item<'a>)> {
        r.place.record = None;
        if !self.has_version {
            let found = r.field(&f::PROOF_VERSION, "version", be_u64)?;
            if found.to_be_bytes() != *MAGIC {
                return Err(r.error("version", 0, Problem::Unknown { expected: "3", found }));
            }
            self.has_version = true;
            return Ok((Label("version", None), Item::Number));
        } else if self.index == self.count {
            let name = LISTS[self.lists_begun];
            self.count = r.field(&f::COUNT, name, be_u64)?;
            (self.lists_begun, self.index) = (self.lists_begun + 1, 0);
            return Ok((Label(name, None), Item::Number));
        }
        let label = Label(LISTS[self.lists_begun - 1], Some(self.index as usize));
        r.place.record = Some(label);
        let item = match self.lists_begun {
            1 => Item::Event(event(r)?),
            2 => linked_tick(r).map(|(tick, back_links)| Item::Tick(tick, back_links))?,
            3 => Item::Unreferenced(event(r)?),
            4 => Item::Neighbor(node(r)?, tips(r)?),
            _ => Item::Route(node(r)?, node(r)?),
        };
        self.index += 1;
        Ok((label, item))
    }
}

/// Why the bytes of a [`Stream`] are no snapshot.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StreamError {
    /// The bytes do not parse.
    #[error("it is damaged, or not of this format: {0}")]
    Format(ParseError),
    /// More bytes follow the end, from this offset on.
    #[error("it is damaged: bytes follow its end at offset {0}")]
    Trailing(usize),
    /// One record is too large.
    #[error("it is past the limit of {} {}", .0.most, .0.what)]
    Limit(Limit),
}

/// Reads a snapshot whose bytes come in parts, and holds only the item that is not yet whole.
#[derive(Default)]
pub struct Stream {
    cursor: Cursor,
    pending: Vec<u8>,
    /// How many bytes came before `pending`.
    offset: usize,
    /// Trying a long item again after each part would take quadratic time.
    retry_at: usize,
}

impl Stream {
    /// Hands each item that is now whole to `take`, with its bytes.
    pub fn feed<E: From<StreamError>>(
        &mut self,
        part: &[u8],
        is_last: bool,
        mut take: impl FnMut(Item, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.pending.extend_from_slice(part);
        if self.pending.len() < self.retry_at && !is_last {
            return Ok(());
        }
        let r = &mut Reader::new(&self.pending, ());
        let mut done = 0;
        while !self.cursor.is_at_end() {
            match self.cursor.read(r) {
                Ok((_, item)) => take(item, &self.pending[done..r.offset()])?,
                Err(error) if is_last || matches!(error.problem, Problem::Unknown { .. }) => {
                    let offset = self.offset + error.offset;
                    return Err(StreamError::Format(ParseError { offset, ..error }).into());
                }
                Err(_) => break,
            }
            done = r.offset();
        }
        self.pending.drain(..done);
        (self.offset, self.retry_at) = (self.offset + done, 2 * self.pending.len());
        if self.cursor.is_at_end() && !self.pending.is_empty() {
            return Err(StreamError::Trailing(self.offset).into());
        } else if self.pending.len() > limits::SNAPSHOT_RECORD_BYTES.most {
            return Err(StreamError::Limit(limits::SNAPSHOT_RECORD_BYTES).into());
        }
        Ok(())
    }

    /// The records that are now whole, as a small snapshot of their own.
    pub fn split_off(
        &mut self,
        part: &[u8],
        is_last: bool,
    ) -> Result<Option<Vec<u8>>, StreamError> {
        let (mut events, mut ticks) = (Vec::new(), Vec::new());
        self.feed(part, is_last, |item, bytes| {
            match item {
                Item::Event(_) | Item::Unreferenced(_) => events.push(bytes.to_vec()),
                Item::Tick(..) => ticks.push(bytes.to_vec()),
                _ => {}
            }
            Ok(())
        })?;
        Ok((events.len() + ticks.len() > 0).then(|| snapshot_of(&events, &ticks)))
    }
}

/// The pieces of a snapshot with these numbers of events and clock events. `records` gives the events
/// first, and `tail` is the three lists after the records.
pub fn pieces<E>(
    [events, ticks]: [u64; 2],
    mut records: impl Iterator<Item = Result<Vec<u8>, E>>,
    tail: Vec<u8>,
) -> impl Iterator<Item = Result<Vec<u8>, E>> {
    let start = [*MAGIC, events.to_be_bytes()].concat();
    let lists = (0..=events + ticks).filter_map(move |at| match at == events {
        true => Some(Ok(ticks.to_be_bytes().into())),
        false => records.next(),
    });
    [Ok(start)].into_iter().chain(lists).chain([Ok(tail)])
}

/// A snapshot of records that are encoded as it holds them, with no neighbors and no routes.
pub fn snapshot_of(events: &[impl AsRef<[u8]>], linked_ticks: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut out = [*MAGIC, (events.len() as u64).to_be_bytes()].concat();
    events.iter().for_each(|event| out.extend_from_slice(event.as_ref()));
    out.extend((linked_ticks.len() as u64).to_be_bytes());
    linked_ticks.iter().for_each(|tick| out.extend_from_slice(tick.as_ref()));
    out.extend(NO_TAIL);
    out
}

/// Three empty lists.
pub const NO_TAIL: [u8; 24] = [0; 24];
