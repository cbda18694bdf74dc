//! One hash with several readings, and which readings no honest node would sign.

use loti_proof::doubt::{HASHED_REFERENCE, Held, SWALLOWED_REFERENCE, shows_tick};

use super::graph::Graph;
use super::store::{Index, Shape};
use crate::loti::wire::layout::ID;
use crate::loti::wire::{NodeId, Reference, WireHash};

impl Graph {
    /// Why no honest node would sign this reading. A true reading never gets a reason, whatever records
    /// are added by someone without the key.
    pub fn falsity(&self, reading: Index) -> Option<&'static str> {
        let (store, entry) = (&self.store, &self.store[reading]);
        let (references, creator) = (store.references(reading), store.creator(entry.name));
        self.count_steps(1 + references.len());
        let referenced = references.iter().flat_map(|id| store.readings(*id));
        let referenced = referenced.filter(|it| store[*it].shape == Shape::Sound);
        let mut chains: Vec<_> = referenced.map(|it| store[it].tick().map(|it| it.chain)).collect();
        chains.sort_unstable();
        Some(if entry.shape == Shape::Odd {
            "it has lengths, numbers or references that no node writes"
        } else if entry.tick().is_some() {
            return None;
        } else if references.iter().any(|it| store.creator(*it) != creator) {
            "an event references no other node"
        } else if chains.contains(&None) {
            "an event references no published event"
        } else if self.ends_a_hash(entry.salt) {
            "its salt is the end of another record's hash, and a node draws its salt at random"
        } else if chains.array_windows().any(|[a, b]| a == b) {
            "an event references only one clock event of each chain"
        } else if references.is_empty() && self.holds_own_tick(reading) {
            "it was made after a clock event of its creator, so it would reference one"
        } else if self.witness(reading).is_some() {
            "its creator references that hash as a clock event"
        } else {
            return None;
        })
    }

    /// Whether an event's content names a clock event of its creator, where a reference would stand.
    fn holds_own_tick(&self, event: Index) -> bool {
        let (content, creator) = (self.store.content(event), self.store.name_of(event).0);
        let whole = &content[..content.len().saturating_sub(SWALLOWED_REFERENCE)];
        let names =
            whole.rchunks_exact(HASHED_REFERENCE).filter_map(<[u8]>::split_first_chunk::<ID>);
        let mut own = names.filter(|(node, _)| NodeId(**node) == creator);
        own.any(|(_, hash)| {
            matches!(self.held(Reference { creator, hash: WireHash(hash) }), Some(Held::Tick(_)))
        })
    }

    fn witness(&self, reading: Index) -> Option<Index> {
        self.witness_by(reading, &|name| self.held(name))
    }

    /// A signed record of the same creator which shows that the reading's hash belongs to a clock event.
    pub fn witness_by(
        &self,
        reading: Index,
        held: &impl Fn(Reference) -> Option<Held>,
    ) -> Option<Index> {
        let (creator, hash) = self.store.name_of(reading);
        let mut later = self.later().of(reading).iter().copied();
        later.find(|it| {
            self.count_steps(1);
            self.store[*it].is_authentic()
                && self.store.name_of(*it).0 == creator
                && shows_tick(&self.store.rebuilt(*it).view(), hash.by(creator), held)
        })
    }

    /// Another reading of the same hash. Among several, a reading that is not false is preferred.
    pub fn other_reading(&self, reading: Index) -> Option<Index> {
        let store = &self.store;
        let others = store.has_other_readings(reading).then(|| store.readings(store[reading].name));
        let mut others = others?.filter(|other| *other != reading);
        others.clone().find(|other| self.falsity(*other).is_none()).or_else(|| others.next())
    }

    /// Whether another reading or another record speaks against this record, so that no proof may use it.
    pub fn is_refuted(&self, record: Index) -> bool {
        self.dispute(record).or_else(|| self.taken_for_event(record)).is_some()
    }

    /// The other reading of this hash. `None` if the other reading is false and this reading is not.
    pub fn dispute(&self, reading: Index) -> Option<Index> {
        let other = self.other_reading(reading)?;
        (self.falsity(other).is_none() || self.falsity(reading).is_some()).then_some(other)
    }
}
