//! A node's state as bytes: the snapshot file that `lotid` shares, and a store's entries.

use loti_proof::owned::{put_array, put_blob};

use super::errors::LoadError;
use super::history::{History, OwnTick, Slot};
use super::{CHAINS, Entry, Node, Route};
use crate::base::limits;
use crate::base::reader::{ParseResult, Reader};
use crate::loti::bundle::{SNAPSHOT_MAGIC, Snapshot, linked_tick, snapshot};
use crate::loti::wire::parse::event;
use crate::loti::wire::{
    Digest, NodeId, Record, RecordBuf, ReferenceBuf, References, TimeRange, Timestamp,
};

type Tips = [Option<Digest>; CHAINS];

fn own_tick((record, back_links): (Record, References)) -> OwnTick {
    OwnTick {
        record: record.to_buf(),
        back_links: back_links.iter().map(|it| it.to_buf()).collect(),
    }
}

fn whole<'a, T>(
    bytes: &'a [u8],
    parser: impl FnOnce(&mut Reader<'a, ()>) -> ParseResult<T>,
) -> Result<T, LoadError> {
    let mut reader = Reader::new(bytes, ());
    let value = parser(&mut reader).map_err(LoadError::Format)?;
    if reader.rest().is_empty() { Ok(value) } else { Err(LoadError::Trailing(reader.offset())) }
}

fn put_list<T>(
    out: &mut Vec<u8>,
    elements: impl IntoIterator<Item = T>,
    put: impl Fn(T, &mut Vec<u8>),
) {
    let elements: Vec<_> = elements.into_iter().collect();
    out.extend((elements.len() as u64).to_be_bytes());
    elements.into_iter().for_each(|element| put(element, out));
}

fn put_tick(tick: &OwnTick, out: &mut Vec<u8>) {
    tick.record.put(out);
    put_array(out, &tick.back_links, ReferenceBuf::put);
}

impl History {
    /// From what [`Node::encoded`] gave, in the order of the entries.
    pub fn from_entries(
        owner: NodeId,
        entries: impl IntoIterator<Item = (Entry, Vec<u8>)>,
    ) -> Result<Self, LoadError> {
        let mut events = Vec::new();
        let mut ticks = Vec::new();
        for (entry, bytes) in entries {
            match entry {
                Entry::Event(index) if index == events.len() as u64 => {
                    events.push(whole(&bytes, event)?.to_buf())
                }
                Entry::Event(_) => {
                    return Err(LoadError::MissingEvent(events.len()));
                }
                Entry::Tick(slot) => {
                    ticks.push((slot.serial, own_tick(whole(&bytes, linked_tick)?)))
                }
            }
        }
        Self::rebuild(owner, events, ticks)
    }
}

impl Node {
    /// What a store should hold for `entry`; `None` once it has been pruned.
    pub fn encoded(&self, entry: Entry) -> Option<Vec<u8>> {
        let mut out = Vec::new();
        match entry {
            Entry::Event(index) => {
                self.history.events().get(usize::try_from(index).ok()?)?.put(&mut out)
            }
            Entry::Tick(slot) => put_tick(self.history.get_or_cover(slot)?, &mut out),
        }
        Some(out)
    }

    /// Every entry that a store should hold.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        let events = (0..self.history.events().len() as u64).map(Entry::Event);
        events.chain(self.history.ticks().map(|(slot, _): (Slot, _)| Entry::Tick(slot)))
    }

    pub fn snapshot(&self) -> Vec<u8> {
        let mut out = SNAPSHOT_MAGIC.to_vec();
        put_list(&mut out, self.history.events(), RecordBuf::put);
        put_list(&mut out, self.history.ticks().map(|(_, tick)| tick), put_tick);
        put_list(&mut out, self.history.awaiting_tick(0), RecordBuf::put);
        put_list(&mut out, &self.neighbors, |(id, neighbor), out| {
            out.extend(id.0);
            put_list(out, &neighbor.tips, |tip, out| {
                put_blob(out, tip.as_ref().map_or(&[], |tip| &tip.0))
            });
        });
        // The format has one next hop for each destination, and no times.
        let routes = self
            .router
            .routes
            .iter()
            .filter_map(|(to, routes)| Some([*to, routes.first()?.next_hop]));
        put_list(&mut out, routes, |ends, out| out.extend(ends.iter().flat_map(|node| node.0)));
        out
    }

    /// Replaces the node's records, or on any fault changes nothing. Tells whether that forks a
    /// chain: whether the node has made a clock event that the snapshot lacks.
    pub fn restore(
        &mut self,
        now: Timestamp,
        bytes: &[u8],
        may_lose_events: bool,
    ) -> Result<bool, LoadError> {
        let Snapshot { events, ticks, tips, routes, .. } = whole(bytes, snapshot)?;
        let events = events.iter().map(Record::to_buf);
        let mut ticks: Vec<_> = ticks.into_iter().map(own_tick).collect();
        ticks.iter_mut().for_each(|tick| tick.back_links.truncate(limits::NEIGHBORS.most));
        let history = History::rebuild(self.id(), events, ticks.into_iter().map(|tick| (0, tick)))?;
        // Signing is deterministic, so the right signature is known.
        let is_forged =
            |record: &&RecordBuf| record.signature != self.identity.sign(record.hash.view());
        if let Some(record) = history
            .events()
            .iter()
            .chain(history.ticks().map(|(_, tick)| &tick.record))
            .find(is_forged)
        {
            return Err(LoadError::Signature(record.hash.clone()));
        }
        let is_lost = |event: &&RecordBuf| {
            event.hash.view().digest().and_then(|it| history.event(it)).is_none()
        };
        if let count @ 1.. = self.history.events().iter().filter(is_lost).count()
            && !may_lose_events
        {
            return Err(LoadError::LosesEvents(count));
        }
        let is_kept = |tip: &RecordBuf| {
            tip.hash.view().digest().and_then(|hash| history.slot_of(hash)).is_some()
        };
        let forks = !(0..CHAINS).filter_map(|chain| self.history.tip(chain)).all(is_kept);
        self.history = history;
        for (id, tips) in tips {
            if let Some(neighbor) =
                self.neighbors.get_mut(&id).filter(|neighbor| neighbor.tips == Tips::default())
            {
                neighbor.tips = std::array::from_fn(|chain| tips.get(chain)?.digest());
            }
        }
        for (to, next_hop) in routes {
            self.router.routes.entry(to).or_insert(vec![Route { next_hop, valid: TimeRange::ANY }]);
        }
        self.outputs.push_back(super::Output::StoreAnew);
        self.next_ticks = [now; CHAINS];
        self.wake(now);
        Ok(forks)
    }
}
