//! Which record descends from which, as far as the inputs show.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use foldhash::HashSet;

use crate::base::limits::{self, Limit};
use crate::base::recent::Recent;
use crate::loti::verify::{Doubt, RecordReport};
use crate::loti::wire::{NodeId, Record, Reference, Tick};

/// This many references take as much room as a record.
const REFERENCES_PER_SLOT: usize = 16;

/// A short stand-in for a record's creator and hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct RecordKey(u64);

#[derive(Clone)]
struct Known {
    creator: NodeId,
    /// Its signature holds, and its shape leaves no doubt.
    is_signed: bool,
    /// There if it is a clock event, and signed.
    tick: Option<Tick>,
    in_valid_chain: bool,
    compared: Option<Compared>,
    references: Box<[RecordKey]>,
}

/// What need not be done again when a clock event recurs, as most do several times.
#[derive(Clone, Copy)]
pub(super) enum Compared {
    WithRecords,
    /// That too. It came from the only address that its creator had then.
    WithAnnouncement {
        input: u32,
        frame: u32,
    },
}

/// Which of a clock event's ancestors may cast doubt on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ancestors {
    Signed,
    /// So that a forgery which shows as one takes nothing from a true proof.
    InValidChains,
}

#[derive(Clone)]
pub(super) struct Lineage {
    records: Recent<RecordKey, Known>,
    hasher: foldhash::quality::RandomState,
}

impl Default for Lineage {
    fn default() -> Self {
        Self { records: Recent::new(limits::CLOCK_EVENTS), hasher: Default::default() }
    }
}

impl Lineage {
    pub fn key(&self, name: Reference) -> RecordKey {
        RecordKey(self.hasher.hash_one((name.creator, name.hash)))
    }

    pub fn prefetch(&self, key: RecordKey) {
        self.records.prefetch(&key);
    }

    /// Takes a record whose hash holds. Its links are then true, whoever signed it.
    /// Tells what has been done with it, if it is an authentic clock event and came so before.
    pub fn add(
        &mut self,
        key: RecordKey,
        record: &Record,
        checks: RecordReport,
        in_valid_chain: bool,
    ) -> Option<Compared> {
        let is_signed = checks.is_signed() && checks.doubt != Some(Doubt::Shape);
        // A forger's reading may come first, and must not keep the creator's own out.
        if let Some(known) = self.records.get_mut(&key)
            && (known.is_signed || !is_signed)
        {
            known.in_valid_chain |= in_valid_chain;
            let is_same =
                checks.is_authentic() && known.tick.is_some() && known.tick == record.tick();
            let compared = known.compared.filter(|_| is_same);
            known.compared = known.compared.or(is_same.then_some(Compared::WithRecords));
            return compared;
        }
        let mut references = Vec::with_capacity(record.references.len());
        references.extend(record.references.iter().map(|name| self.key(name)));
        let references = references.into_boxed_slice();
        let slots = 1 + references.len() / REFERENCES_PER_SLOT;
        let tick = record.tick().filter(|_| is_signed);
        let known = Known {
            creator: record.creator,
            is_signed,
            tick,
            in_valid_chain,
            compared: (checks.is_authentic() && tick.is_some()).then_some(Compared::WithRecords),
            references,
        };
        self.records.insert_taking(key, known, slots);
        None
    }

    pub fn note_announcement(&mut self, key: RecordKey, input: u32, frame: Option<u64>) {
        if let Some((known, Ok(frame))) = self.records.get_mut(&key).zip(frame.map(u32::try_from)) {
            known.compared = Some(Compared::WithAnnouncement { input, frame });
        }
    }

    /// The chain and time of a signed clock event.
    pub fn tick(&self, key: RecordKey) -> Option<Tick> {
        self.records.get(&key)?.tick
    }

    pub fn references(&self, later: RecordKey, earlier: RecordKey) -> bool {
        self.records.get(&later).is_some_and(|known| known.references.contains(&earlier))
    }

    pub fn descends_from(&self, later: RecordKey, earlier: RecordKey) -> bool {
        self.find_ancestor(later, |key, _| (key == earlier).then_some(())).is_some()
    }

    /// A clock event of the same creator that this one descends from, although it is later.
    pub fn later_ancestor(&self, key: RecordKey, which: Ancestors) -> Option<Tick> {
        let record = self.records.get(&key)?;
        let time = record.tick?.timestamp;
        self.find_ancestor(key, |_, known| {
            let known = known.filter(|known| known.creator == record.creator)?;
            let counts = which == Ancestors::Signed || known.in_valid_chain;
            known.tick.filter(|tick| counts && tick.timestamp > time)
        })
    }

    /// Looks at the nearest ancestors first. The creator's own get every other turn, since the
    /// others soon spread over the whole network.
    fn find_ancestor<T>(
        &self,
        start: RecordKey,
        look: impl Fn(RecordKey, Option<&Known>) -> Option<T>,
    ) -> Option<T> {
        let first = self.records.get(&start)?;
        let mut queues = [VecDeque::from([first]), VecDeque::new()];
        let mut visited = HashSet::default();
        let mut steps = 0;
        for turn in [0, 1].into_iter().cycle() {
            let record = queues[turn].pop_front().or_else(|| queues[1 - turn].pop_front())?;
            for &key in record.references.iter().filter(|key| visited.insert(**key)) {
                let known = self.records.get(&key);
                if let Some(found) = look(key, known) {
                    return Some(found);
                }
                if let Some(known) = known {
                    queues[usize::from(known.creator != first.creator)].push_back(known);
                }
            }
            steps += record.references.len();
            if steps >= limits::ANCESTORS.most {
                break;
            }
        }
        None
    }

    pub fn reached(&self) -> Option<Limit> {
        self.records.reached()
    }
}
