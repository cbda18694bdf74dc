//! Every record whose hash holds, once.
//!
//! Most of a record's bytes are the names of other records, so each name is kept only once. That
//! is what lets a day of a large network fit in memory.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use hashbrown::HashTable;
use loti_proof::doubt::{Trace, in_shape};
use loti_proof::reader::Reader;
use loti_proof::{Name, parse};

use crate::base::hex::Prefix;
use crate::base::origin::Origin;
use crate::base::prefetch::prefetch;
use crate::loti::wire::layout::SIGNATURE;
use crate::loti::wire::*;

/// The place of one reading of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Index(pub u32);

impl Index {
    pub fn at(self) -> usize {
        self.0 as usize
    }
}

/// The place of a creator and a hash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct NameId(u32);

/// The place of a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct NodeIndex(u32);

/// The best signature that a record has come with. Anyone can strip or spoil a signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Seal {
    Broken,
    Unsigned,
    Signed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Sound,
    /// An event that has a trace of another reading.
    Doubtful,
    /// The record has lengths or numbers that no node writes. Its references are not kept.
    Odd,
}

#[derive(Clone, Copy)]
enum Stored {
    Tick { chain: u32, timestamp: Timestamp },
    Event { start: u32, length: u32 },
}

/// The input and the frame in which a reading first came. Frames count from 1.
#[derive(Clone, Copy)]
pub(super) struct Spot {
    pub input: u32,
    frame: u32,
}

impl Spot {
    pub fn frame(self) -> Option<u64> {
        (self.frame > 0).then_some(self.frame.into())
    }
}

impl From<Origin> for Spot {
    fn from(Origin { input, frame, .. }: Origin) -> Self {
        Self { input, frame: frame.and_then(|frame| frame.try_into().ok()).unwrap_or(0) }
    }
}

/// One reading of a record.
#[derive(Clone)]
pub(super) struct Entry {
    pub name: NameId,
    /// Where the record's references start. They end where the next entry's references start.
    references: u32,
    body: Stored,
    pub salt: Salt,
    pub spot: Spot,
    pub seal: Seal,
    pub shape: Shape,
    /// The record came in a list that shows no forgery, so a proof may be built on it.
    pub supports: bool,
    /// A packet that the user selected holds the record.
    pub is_selected: bool,
    /// The record's offset from its announcement has been reported.
    pub is_measured: bool,
    /// The first packet that held the record was a file.
    pub came_in_file: bool,
    /// A selected snapshot or evidence file holds the record.
    pub is_in_bundle: bool,
}

impl Entry {
    pub fn tick(&self) -> Option<Tick> {
        match self.body {
            Stored::Tick { chain, timestamp } => Some(Tick { chain: chain.into(), timestamp }),
            Stored::Event { .. } => None,
        }
    }

    pub fn time(&self) -> Option<Timestamp> {
        self.tick().map(|tick| tick.timestamp)
    }

    pub fn is_authentic(&self) -> bool {
        self.seal == Seal::Signed && self.shape == Shape::Sound
    }
}

#[derive(Clone)]
struct Named {
    hash: Digest,
    creator: NodeIndex,
    /// The first reading, or [`UNREAD`] if the name is only referenced.
    reading: Index,
}

const UNREAD: Index = Index(u32::MAX);
/// In place of an event's start, if its content was not kept.
const LEFT_OUT: u32 = u32::MAX;
/// Until the store has this many bytes of content, it also keeps the content of events that are not sought.
const SPARE_CONTENT: usize = 16 << 20;
const MOST_PREFETCHED: usize = 32;

/// A record as it is on the wire.
pub(super) struct Rebuilt {
    pub bytes: Vec<u8>,
    is_tick: bool,
}

impl Rebuilt {
    pub fn view(&self) -> Record<'_> {
        let reader = &mut Reader::at(&self.bytes, 0);
        let record = if self.is_tick { parse::clock_event(reader) } else { parse::event(reader) };
        record.expect("what was encoded parses")
    }
}

#[derive(Clone, Default)]
pub(super) struct Store {
    nodes: Vec<(NodeId, Option<PublicKey>)>,
    node_indices: HashMap<NodeId, NodeIndex>,
    names: Vec<Named>,
    name_ids: HashTable<NameId>,
    hasher: foldhash::fast::RandomState,
    entries: Vec<Entry>,
    /// One signature for each entry. They are stored apart from the entries, since few are ever read.
    signatures: Vec<[u8; SIGNATURE]>,
    /// For the few names that have several readings: all but the first.
    later_readings: HashMap<NameId, Vec<Index>>,
    references: Vec<NameId>,
    contents: Vec<u8>,
    /// The only events that will be asked about, if that is known.
    pub sought: Option<Arc<[Prefix]>>,
}

impl Store {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// About how much memory the store takes.
    pub fn size(&self) -> usize {
        128 * self.nodes.len()
            + 48 * self.names.len()
            + size_of_val(&self.entries[..])
            + size_of_val(&self.signatures[..])
            + size_of_val(&self.references[..])
            + self.contents.len()
    }

    fn node_index(&mut self, node: NodeId) -> NodeIndex {
        *self.node_indices.entry(node).or_insert_with(|| {
            self.nodes.push((node, None));
            NodeIndex(self.nodes.len() as u32 - 1)
        })
    }

    pub fn key(&self, node: NodeId) -> Option<PublicKey> {
        self.nodes[self.node_indices.get(&node)?.0 as usize].1
    }

    /// Returns the key's node, if the key was not known before.
    pub fn learn(&mut self, key: PublicKey) -> Option<NodeId> {
        let index = self.node_index(key.fingerprint());
        let (node, known) = &mut self.nodes[index.0 as usize];
        known.replace(key).is_none().then_some(*node)
    }

    #[inline(always)]
    pub fn name(&self, id: NameId) -> Name {
        let named = &self.names[id.0 as usize];
        (self.nodes[named.creator.0 as usize].0, named.hash)
    }

    pub fn creator(&self, id: NameId) -> NodeIndex {
        self.names[id.0 as usize].creator
    }

    pub fn name_of(&self, index: Index) -> Name {
        self.name(self[index].name)
    }

    #[inline(always)]
    pub fn find(&self, name: Reference) -> Option<NameId> {
        let name = (name.creator, name.hash.digest()?);
        self.find_hashed(self.hasher.hash_one(name), &name)
    }

    #[inline(always)]
    fn find_hashed(&self, key: u64, name: &Name) -> Option<NameId> {
        self.name_ids.find(key, |id| self.name(*id) == *name).copied()
    }

    #[inline(always)]
    fn intern(&mut self, name: Reference) -> NameId {
        let name @ (creator, hash) = (name.creator, name.hash.digest().unwrap_or_default());
        let key = self.hasher.hash_one(name);
        if let Some(id) = self.find_hashed(key, &name) {
            return id;
        }
        let creator = self.node_index(creator);
        let Self { nodes, names, name_ids, hasher, .. } = self;
        let id = NameId(names.len() as u32);
        names.push(Named { hash, creator, reading: UNREAD });
        let hash_of = |id: &NameId| {
            let named = &names[id.0 as usize];
            hasher.hash_one((nodes[named.creator.0 as usize].0, named.hash))
        };
        name_ids.insert_unique(key, id, hash_of);
        id
    }

    #[inline(always)]
    pub fn readings(&self, id: NameId) -> impl Iterator<Item = Index> + Clone {
        let first = Some(self.names[id.0 as usize].reading).filter(|it| *it != UNREAD);
        let later = (!self.later_readings.is_empty()).then(|| self.later_readings.get(&id));
        first.into_iter().chain(later.flatten().into_iter().flatten().copied())
    }

    pub fn has_other_readings(&self, index: Index) -> bool {
        !self.later_readings.is_empty() && self.later_readings.contains_key(&self[index].name)
    }

    /// The entry of a record whose hash holds. All odd readings of one name share one entry.
    #[inline(always)]
    pub fn index_of(&self, record: &Record) -> Option<Index> {
        let id = self.find(record.name())?;
        match self.names[id.0 as usize].reading {
            UNREAD => None,
            first if self.is_reading(first, record) => Some(first),
            _ => self.readings(id).find(|index| self.is_reading(*index, record)),
        }
    }

    /// One hash stands for one run of bytes. If all hashes in it are whole, the body's length fixes
    /// where every field ends.
    #[inline(always)]
    fn is_reading(&self, index: Index, record: &Record) -> bool {
        let has_same_body = match (self[index].body, record.body) {
            _ if self[index].shape == Shape::Odd => return shape_of(record) == Shape::Odd,
            (Stored::Tick { .. }, Body::Tick(_)) => true,
            (Stored::Event { length, .. }, Body::Content(content)) => {
                length as usize == content.len()
            }
            _ => false,
        };
        has_same_body && record.references.have_whole_hashes()
    }

    /// Takes a record that [`Self::index_of`] does not find.
    pub fn insert(&mut self, record: &Record, origin: Origin, came_in_file: bool) -> Index {
        let (index, shape) = (Index(self.entries.len() as u32), shape_of(record));
        let name = self.intern(record.name());
        match &mut self.names[name.0 as usize].reading {
            first @ &mut UNREAD => *first = index,
            _ => self.later_readings.entry(name).or_default().push(index),
        }
        let references = self.references.len() as u32;
        self.prefetch(record.references.iter());
        for reference in record.references.iter().filter(|_| shape != Shape::Odd) {
            let id = self.intern(reference);
            self.references.push(id);
        }
        let body = match record.body {
            Body::Tick(Tick { chain, timestamp }) => {
                Stored::Tick { chain: chain as u32, timestamp }
            }
            Body::Content(content) if !self.needs_content(record, shape) => {
                Stored::Event { start: LEFT_OUT, length: content.len() as u32 }
            }
            Body::Content(content) => {
                let start = self.contents.len() as u32;
                self.contents.extend_from_slice(content);
                Stored::Event { start, length: content.len() as u32 }
            }
        };
        self.entries.push(Entry {
            name,
            references,
            body,
            salt: record.salt,
            spot: origin.into(),
            seal: Seal::Broken,
            shape,
            supports: false,
            is_selected: false,
            is_measured: false,
            came_in_file,
            is_in_bundle: false,
        });
        self.signatures.push([0; SIGNATURE]);
        index
    }

    /// No rule reads the content of an event that has a sound shape and a reference.
    fn needs_content(&self, event: &Record, shape: Shape) -> bool {
        self.contents.len() < SPARE_CONTENT
            || shape != Shape::Sound
            || event.references.is_empty()
            || self.sought.as_ref().is_none_or(|all| all.iter().any(|it| it.starts(event.hash.0)))
    }

    /// Whether the record can be rebuilt, and so stand in a file.
    pub fn is_whole(&self, index: Index) -> bool {
        !matches!(self[index].body, Stored::Event { start: LEFT_OUT, .. })
    }

    /// The size of an event's content, whether or not the content was kept.
    pub fn content_size(&self, index: Index) -> usize {
        if let Stored::Event { length, .. } = self[index].body { length as usize } else { 0 }
    }

    pub fn set_signature(&mut self, index: Index, signature: [u8; SIGNATURE]) {
        self.signatures[index.at()] = signature;
    }

    /// These names will soon be looked up. Without this hint, each lookup would wait for memory in turn.
    #[inline(always)]
    pub fn prefetch<'a>(&self, names: impl Iterator<Item = Reference<'a>>) {
        for name in names.take(MOST_PREFETCHED) {
            let key = self.hasher.hash_one((name.creator, name.hash.digest().unwrap_or_default()));
            if let Some(id) = self.name_ids.find(key, |_| true) {
                prefetch(&self.names[id.0 as usize]);
            }
        }
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = Index> + Clone + use<> {
        (0..self.entries.len() as u32).map(Index)
    }

    pub fn events(&self) -> impl Iterator<Item = Index> {
        self.all().filter(|index| self[*index].tick().is_none())
    }

    /// Every name that a record has or references.
    pub fn names(&self) -> impl Iterator<Item = NameId> + use<> {
        (0..self.names.len() as u32).map(NameId)
    }

    #[inline(always)]
    pub fn references(&self, index: Index) -> &[NameId] {
        let end = self.entries.get(index.at() + 1).map(|next| next.references as usize);
        &self.references[self[index].references as usize..end.unwrap_or(self.references.len())]
    }

    pub fn content(&self, index: Index) -> &[u8] {
        match self[index].body {
            Stored::Tick { .. } | Stored::Event { start: LEFT_OUT, .. } => &[],
            Stored::Event { start, length } => &self.contents[start as usize..][..length as usize],
        }
    }

    /// The record, with the signer's key. The reference implementation refuses a record without that key.
    pub fn record(&self, index: Index) -> RecordBuf {
        let entry = &self[index];
        let reference = |id: &NameId| {
            let (creator, hash) = self.name(*id);
            ReferenceBuf { creator, hash: hash.into() }
        };
        let ReferenceBuf { creator, hash } = reference(&entry.name);
        let key = self.key(creator).filter(|_| entry.seal == Seal::Signed);
        RecordBuf {
            creator,
            hash,
            body: entry
                .tick()
                .map_or_else(|| BodyBuf::Content(self.content(index).into()), BodyBuf::Tick),
            salt: entry.salt,
            references: self.references(index).iter().map(reference).collect(),
            signature: key
                .map_or(Vec::new(), |key| [&self.signatures[index.at()][..], &key.0].concat()),
        }
    }

    pub fn rebuilt(&self, index: Index) -> Rebuilt {
        Rebuilt { bytes: self.record(index).encode(), is_tick: self[index].tick().is_some() }
    }
}

fn shape_of(record: &Record) -> Shape {
    match in_shape(record) {
        None => Shape::Sound,
        Some(Trace::PosesAsTick | Trace::ForeignReference(_) | Trace::SwallowedReference) => {
            Shape::Doubtful
        }
        Some(_) => Shape::Odd,
    }
}

impl std::ops::Index<Index> for Store {
    type Output = Entry;

    #[inline(always)]
    fn index(&self, index: Index) -> &Entry {
        &self.entries[index.at()]
    }
}

impl std::ops::IndexMut<Index> for Store {
    #[inline(always)]
    fn index_mut(&mut self, index: Index) -> &mut Entry {
        &mut self.entries[index.at()]
    }
}
