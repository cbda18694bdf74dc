//! A node's records as a snapshot, the file that `lotid` shares: written and read piece by piece.

use std::collections::BTreeMap;

use loti_proof::owned::put_blob;

use super::errors::LoadError;
use super::history::History;
use super::rows::{EVENTS, OwnTick, Slot};
use super::{CHAINS, COARSEST, Node, Route};
use crate::base::limits;
use crate::loti::identity::Identity;
use crate::loti::snapshot::{Item, MAGIC, NO_TAIL, Stream};
use crate::loti::wire::{Digest, NodeId, RecordBuf, TimeRange, Timestamp};

type Tips = [Option<Digest>; CHAINS];

/// A snapshot of one moment, as pieces of bytes. Any thread may take the pieces while the node goes on.
pub struct Backup {
    history: History,
    /// The lists after the records.
    tail: Vec<u8>,
}

fn put_count(out: &mut Vec<u8>, count: usize) {
    out.extend((count as u64).to_be_bytes());
}

impl Backup {
    /// With no neighbors and no routes.
    pub fn of(history: History) -> Self {
        Self { history, tail: NO_TAIL.into() }
    }

    /// The records that the snapshot will hold.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// The snapshot's size in bytes.
    pub fn size(&self) -> u64 {
        self.history.head.bytes + (MAGIC.len() + 2 * size_of::<u64>() + self.tail.len()) as u64
    }

    /// Gives an error in place of the rest if a record cannot be read.
    pub fn pieces(self) -> impl Iterator<Item = Result<Vec<u8>, LoadError>> + Send {
        let Self { history, tail } = self;
        let [events, ticks] = [history.event_count(), history.tick_count()];
        let mut next = Slot { chain: EVENTS, serial: 0 };
        let records = (0..events + ticks).map(move |count| {
            if count == events {
                next = Slot { chain: 0, serial: 0 };
            }
            let later = (next.chain + 1..CHAINS).map(|chain| Slot { chain, serial: 0 });
            let found = [next].into_iter().chain(later).find_map(|it| history.record_from(it));
            if let Some(fault) = history.take_fault() {
                return Err(LoadError::Damaged(fault));
            }
            let (slot, bytes) = found.ok_or(LoadError::Damaged("a record is missing".into()))?;
            next = Slot { serial: slot.serial + 1, ..slot };
            Ok(bytes)
        });
        crate::loti::snapshot::pieces([events, ticks], records, tail)
    }
}

/// Builds a history from a snapshot's bytes. A driver may save that history between any two parts.
pub struct Import {
    stream: Stream,
    restored: Restored,
    owner: NodeId,
    /// Signing is deterministic, so the signer can work out what each signature must be.
    signer: Option<Identity>,
    keep: usize,
}

/// What a snapshot held.
#[derive(Default)]
pub struct Restored {
    /// The records.
    pub history: History,
    tips: BTreeMap<NodeId, Tips>,
    routes: BTreeMap<NodeId, NodeId>,
}

impl Import {
    /// For records from the node's own store, whose signatures need no check.
    pub fn trusting(owner: NodeId, keep: usize) -> Self {
        Self { stream: Stream::default(), restored: Restored::default(), owner, signer: None, keep }
    }

    /// The records so far, for a driver that saves them as they come.
    pub fn history_mut(&mut self) -> &mut History {
        &mut self.restored.history
    }

    /// Takes the snapshot's next bytes.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<(), LoadError> {
        self.take(bytes, false)
    }

    /// The snapshot has ended.
    pub fn finish(mut self) -> Result<Restored, LoadError> {
        self.take(&[], true).map(|()| self.restored)
    }

    fn take(&mut self, bytes: &[u8], is_last: bool) -> Result<(), LoadError> {
        let Self { stream, restored: Restored { history, tips, routes }, owner, signer, keep } =
            self;
        let check = |record: &RecordBuf| match record.hash.view() {
            _ if record.creator != *owner => {
                Err(LoadError::OtherNode { found: record.creator, owner: *owner })
            }
            hash if hash.digest() != Some(record.compute_hash()) => {
                Err(LoadError::Hash(record.hash.clone()))
            }
            hash if signer.as_ref().is_some_and(|it| it.sign(hash) != record.signature) => {
                Err(LoadError::Signature(record.hash.clone()))
            }
            hash => Ok(hash.digest().unwrap_or_default()),
        };
        stream.feed(bytes, is_last, |item, _| {
            match item {
                Item::Event(event) => {
                    let event = event.to_buf();
                    check(&event)?;
                    if !history.has_event(event.hash.view()) {
                        history.add_event(&event);
                    }
                }
                Item::Tick(record, back_links) => {
                    let mut tick = OwnTick::new(&record, &back_links);
                    let hash = check(&tick.record)?;
                    let chain = record.tick().and_then(|it| usize::try_from(it.chain).ok());
                    let chain = chain.filter(|it| *it < CHAINS).ok_or(LoadError::TooManyChains)?;
                    tick.back_links.truncate(limits::NEIGHBORS.most);
                    if history.slot_of(hash).is_none() {
                        history.add_tick(chain, tick, *keep);
                    }
                }
                Item::Neighbor(id, hashes) if tips.len() < limits::NODES.most => {
                    tips.insert(id, std::array::from_fn(|chain| hashes.get(chain)?.digest()));
                }
                Item::Route(to, next_hop) if routes.len() < limits::NODES.most => {
                    routes.insert(to, next_hop);
                }
                _ => {}
            }
            Ok(())
        })
    }
}

impl Node {
    /// The node's snapshot at this moment. It can be written while the node goes on.
    pub fn backup(&self) -> Backup {
        let mut tail = Vec::new();
        let waiting: Vec<_> = self.history.events(self.history.awaiting_tick(0)).collect();
        put_count(&mut tail, waiting.len());
        for event in waiting {
            event.put(&mut tail);
        }
        put_count(&mut tail, self.neighbors.len());
        for (id, neighbor) in &self.neighbors {
            tail.extend(id.0);
            put_count(&mut tail, CHAINS);
            for tip in &neighbor.tips {
                put_blob(&mut tail, tip.as_ref().map_or(&[], |tip| &tip.0));
            }
        }
        // The format has one next hop for each destination, and no times.
        let routes: BTreeMap<_, _> = self.routes().map(|(to, it)| (to, it.next_hop)).collect();
        put_count(&mut tail, routes.len());
        tail.extend(routes.iter().flat_map(|(to, next_hop)| [to.0, next_hop.0]).flatten());
        Backup { history: self.history.clone(), tail }
    }

    /// Starts to read a snapshot that must be this node's.
    pub fn import(&self) -> Import {
        let signer = Some(self.identity.clone());
        Import { signer, ..Import::trusting(self.id(), self.config.keep) }
    }

    /// Replaces the node's records with a snapshot's, and returns the old records. The node may have
    /// ticked since the snapshot, so every chain starts anew.
    pub fn restore(&mut self, now: Timestamp, restored: Restored) -> History {
        let Restored { history, tips, routes } = restored;
        for (id, neighbor) in &mut self.neighbors {
            if neighbor.tips == Tips::default() {
                neighbor.tips = tips.get(id).copied().unwrap_or_default();
            }
        }
        for (to, next_hop) in routes {
            if self.router.routes.get(&to).is_none_or(Vec::is_empty) {
                self.add_route(to, Route { next_hop, valid: TimeRange::ANY });
            }
        }
        let replaced = std::mem::replace(&mut self.history, history);
        self.start_anew(now);
        replaced
    }

    /// Whether the snapshot is of this very history, and lacks only later clock events. Restoring it
    /// would then gain nothing, and would lose the node's part in its neighbors' proofs.
    pub fn has_grown_from(&self, Restored { history, .. }: &Restored) -> bool {
        let tip = history.tip(COARSEST).and_then(|tip| tip.hash.view().digest());
        let last = history.event_count().saturating_sub(1);
        tip.is_some_and(|it| self.history.slot_of(it).is_some())
            && !self.history.table.is_damaged()
            && history.event_count() == self.history.event_count()
            && history.event_at(last) == self.history.event_at(last)
    }
}
