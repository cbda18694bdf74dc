//! Every sound record of the inputs, once.

use foldhash::HashMap;

use crate::base::hex::Prefix;
use crate::base::limits::{self, Limit};
use crate::base::reader::Reader;
use crate::loti::bundle::Name;
use crate::loti::dissect::{Loti, Parsed};
use crate::loti::verify::{Check, Verdict};
use crate::loti::wire::layout::SIGNATURE;
use crate::loti::wire::{NodeId, PublicKey, Record, RecordBuf, Reference, Tick, parse};

/// A record's place in the pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Index(pub(super) u32);

impl Index {
    pub(super) fn at(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// In the pool's bytes.
    start: u32,
    pub creator: NodeId,
    pub tick: Option<Tick>,
    pub is_signed: bool,
    /// A packet that the user selected holds it.
    pub is_selected: bool,
}

#[derive(Default)]
pub struct Pool {
    bytes: Vec<u8>,
    pub(super) entries: Vec<Entry>,
    indices: HashMap<Name, Index>,
    /// For the signatures that lack theirs.
    keys: HashMap<NodeId, PublicKey>,
    allow_unsigned: bool,
    /// How many packets had a record that is unsound, doubtful or could not be checked.
    pub with_unsound: u64,
    /// How many had records that were left out only for being unsigned.
    pub with_unsigned: u64,
    /// The cap that kept a record out.
    pub reached: Option<Limit>,
}

impl Pool {
    pub fn new(allow_unsigned: bool, keys: &[PublicKey]) -> Self {
        let keys = keys.iter().map(|key| (key.fingerprint(), *key)).collect();
        Self { allow_unsigned, keys, ..Self::default() }
    }

    pub fn add(&mut self, loti: &Loti, is_selected: bool) {
        if let Parsed::Proof(Ok(proof)) = loti.parsed {
            self.keys.extend(
                proof.public_key.try_into().map(PublicKey).map(|key| (key.fingerprint(), key)),
            );
        }
        let mut has_unsound = loti.report.verdict > Verdict::Invalid;
        let mut has_unsigned = false;
        for (records, report) in loti.parsed.records().iter().zip(&loti.report.chains) {
            // A trace of forgery does not show which of a chain's records is the forged one.
            if report.verdict != Verdict::Valid
                && !matches!(loti.parsed, Parsed::Bundle(_))
                && report.records.iter().any(|checks| checks.is_doubtful())
            {
                has_unsound = true;
                continue;
            }
            for ((_, record), checks) in records.iter().zip(&report.records) {
                match checks.signature {
                    _ if checks.hash != Check::Holds || checks.is_doubtful() => has_unsound = true,
                    Check::Absent if !self.allow_unsigned => has_unsigned = true,
                    Check::Holds | Check::Absent => {
                        self.insert(record, &loti.bytes[record.span()], is_selected)
                    }
                    _ => has_unsound = true,
                }
            }
        }
        self.with_unsound += u64::from(has_unsound);
        self.with_unsigned += u64::from(has_unsigned);
    }

    fn insert(&mut self, record: &Record, bytes: &[u8], is_selected: bool) {
        let Some(hash) = record.hash.digest() else { return };
        let is_signed = !record.signature.is_empty();
        let known = self.indices.get(&(record.creator, hash)).copied();
        // Anyone can strip a signature, so a signed copy takes the place of one without.
        if let Some(entry) = known.map(|index| &mut self.entries[index.at()]) {
            entry.is_selected |= is_selected;
            if entry.is_signed || !is_signed {
                return;
            }
        }
        let uses = [
            (limits::GRAPH_RECORDS, self.entries.len() + 1),
            (limits::GRAPH_BYTES, self.bytes.len() + bytes.len()),
        ];
        if let Some((limit, _)) = uses.into_iter().find(|(limit, used)| *used > limit.most) {
            self.reached = Some(limit);
            return;
        }
        let start = self.bytes.len() as u32;
        self.bytes.extend_from_slice(bytes);
        self.keys.extend(record.key().map(|key| (record.creator, key)));
        match known.map(|index| &mut self.entries[index.at()]) {
            Some(entry) => *entry = Entry { start, is_signed, ..*entry },
            None => {
                self.indices.insert((record.creator, hash), Index(self.entries.len() as u32));
                self.entries.push(Entry {
                    start,
                    creator: record.creator,
                    tick: record.tick(),
                    is_signed,
                    is_selected,
                });
            }
        }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (Index, &Entry)> {
        (0..).map(Index).zip(&self.entries)
    }

    pub fn events(&self) -> impl Iterator<Item = Index> {
        self.all().filter(|(_, entry)| entry.tick.is_none()).map(|(index, _)| index)
    }

    pub(super) fn index_of(&self, name: Reference) -> Option<Index> {
        self.indices.get(&(name.creator, name.hash.digest()?)).copied()
    }

    pub(super) fn entry(&self, index: Index) -> &Entry {
        &self.entries[index.at()]
    }

    pub fn record(&self, index: Index) -> Record<'_> {
        let Entry { start, tick, .. } = *self.entry(index);
        let reader = &mut Reader::quick(&self.bytes[start as usize..], 0);
        let record = if tick.is_some() { parse::clock_event(reader) } else { parse::event(reader) };
        record.expect("the pool holds only what has parsed before")
    }

    /// With the signer's key, without which the reference implementation refuses it.
    pub(super) fn keyed(&self, index: Index) -> RecordBuf {
        let mut record = self.record(index).to_buf();
        let key = self.keys.get(&record.creator).filter(|_| record.signature.len() == SIGNATURE);
        record.signature.extend(key.iter().flat_map(|key| key.0));
        record
    }

    /// The events whose hash starts so.
    pub fn find(&self, prefix: &Prefix) -> Vec<Index> {
        self.events().filter(|event| prefix.starts(self.record(*event).hash.0)).collect()
    }
}
