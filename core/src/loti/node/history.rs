//! A node's own records: its events, and the clock events that each chain still keeps.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::errors::LoadError;
use crate::loti::wire::layout::CHAINS;
use crate::loti::wire::{Digest, NodeId, RecordBuf, ReferenceBuf, Timestamp};

/// With this many events waiting, a chain ticks early: a clock event that referenced thousands
/// would fit in no response.
pub(super) const MOST_EVENTS_PER_TICK: usize = 128;

/// One of the node's clock events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnTick {
    pub record: RecordBuf,
    /// The neighbors' clock events that reference it, one for each neighbor.
    pub back_links: Vec<ReferenceBuf>,
}

/// A clock event's place. Serials count on through pruning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pub chain: usize,
    pub serial: u64,
}

#[derive(Default)]
struct ClockChain {
    ticks: VecDeque<OwnTick>,
    first_serial: u64,
    /// The earliest clock event that references each record, its own predecessors aside.
    referencing: HashMap<(NodeId, Digest), u64>,
}

#[derive(Default)]
pub struct History {
    chains: [ClockChain; CHAINS],
    slots: HashMap<Digest, Slot>,
    events: Vec<RecordBuf>,
    event_indices: HashMap<Digest, usize>,
}

fn key(reference: &ReferenceBuf) -> Option<(NodeId, Digest)> {
    Some((reference.creator, reference.hash.view().digest()?))
}

impl History {
    /// Checks that the records are whole and are `owner`'s. Each chain's come oldest first, and
    /// with the serial at which the chain starts.
    pub fn rebuild(
        owner: NodeId,
        events: impl IntoIterator<Item = RecordBuf>,
        ticks: impl IntoIterator<Item = (u64, OwnTick)>,
    ) -> Result<Self, LoadError> {
        let check = |record: &RecordBuf| match record.hash.view() {
            _ if record.creator != owner => {
                Err(LoadError::OtherNode { found: record.creator, owner })
            }
            hash if hash.digest() != Some(record.compute_hash()) => {
                Err(LoadError::Hash(record.hash.clone()))
            }
            _ => Ok(()),
        };
        let mut history = Self::default();
        for event in events {
            check(&event)?;
            history.add_event(event);
        }
        for (first_serial, tick) in ticks {
            check(&tick.record)?;
            let chain = tick.record.tick().and_then(|tick| usize::try_from(tick.chain).ok());
            let chain = chain.filter(|chain| *chain < CHAINS).ok_or(LoadError::TooManyChains)?;
            match history.tip(chain) {
                None => history.chains[chain].first_serial = first_serial,
                Some(tip) if tick.record.references.first() == Some(&tip.name()) => {}
                Some(tip) => {
                    return Err(LoadError::BrokenChain(chain, tip.hash.clone()));
                }
            }
            history.add_tick(chain, tick);
        }
        Ok(history)
    }

    pub fn events(&self) -> &[RecordBuf] {
        &self.events
    }

    pub fn event(&self, hash: Digest) -> Option<&RecordBuf> {
        self.event_indices.get(&hash).map(|index| &self.events[*index])
    }

    pub fn add_event(&mut self, event: RecordBuf) {
        self.event_indices.extend(event.hash.view().digest().map(|hash| (hash, self.events.len())));
        self.events.push(event);
    }

    /// The events published since the chain's last tick: those that reference its tip.
    pub fn awaiting_tick(&self, chain: usize) -> &[RecordBuf] {
        let Some(tip) = self.tip(chain).map(RecordBuf::name) else {
            return &self.events[self.events.len().saturating_sub(MOST_EVENTS_PER_TICK)..];
        };
        let count =
            self.events.iter().rev().take_while(|event| event.references.contains(&tip)).count();
        &self.events[self.events.len() - count..]
    }

    /// Every clock event, chain by chain and oldest first.
    pub fn ticks(&self) -> impl Iterator<Item = (Slot, &OwnTick)> {
        self.chains.iter().enumerate().flat_map(|(chain, kept)| {
            (kept.first_serial..).map(move |serial| Slot { chain, serial }).zip(&kept.ticks)
        })
    }

    pub fn tick_count(&self) -> usize {
        self.chains.iter().map(|chain| chain.ticks.len()).sum()
    }

    pub fn tip(&self, chain: usize) -> Option<&RecordBuf> {
        self.chains[chain].ticks.back().map(|tick| &tick.record)
    }

    pub fn get(&self, slot: Slot) -> Option<&OwnTick> {
        let chain = &self.chains[slot.chain];
        chain.ticks.get(usize::try_from(slot.serial.checked_sub(chain.first_serial)?).ok()?)
    }

    pub fn slot_of(&self, hash: Digest) -> Option<Slot> {
        self.slots.get(&hash).copied()
    }

    /// The earliest clock event of each chain that references `record`, finest chain first.
    pub fn referencing(&self, record: &ReferenceBuf) -> Vec<Slot> {
        let find = |(chain, kept): (usize, &ClockChain)| {
            Some(Slot { chain, serial: *kept.referencing.get(&key(record)?)? })
        };
        self.chains.iter().enumerate().filter_map(find).collect()
    }

    pub fn add_tick(&mut self, chain: usize, tick: OwnTick) -> Slot {
        let kept = &mut self.chains[chain];
        let slot = Slot { chain, serial: kept.first_serial + kept.ticks.len() as u64 };
        let is_predecessor = |(creator, hash): &(NodeId, Digest)| {
            *creator == tick.record.creator && !self.event_indices.contains_key(hash)
        };
        for key in tick.record.references.iter().filter_map(key).filter(|key| !is_predecessor(key))
        {
            kept.referencing.entry(key).or_insert(slot.serial);
        }
        self.slots.extend(tick.record.hash.view().digest().map(|hash| (hash, slot)));
        kept.ticks.push_back(tick);
        slot
    }

    /// Drops the chain's oldest clock event, if it has more than `keep`.
    pub fn prune(&mut self, chain: usize, keep: usize) -> Option<Slot> {
        let kept = &mut self.chains[chain];
        let oldest = (kept.ticks.len() > keep).then(|| kept.ticks.pop_front())??.record;
        let slot = Slot { chain, serial: kept.first_serial };
        kept.first_serial += 1;
        for reference in &oldest.references {
            let Some(key) = key(reference) else { continue };
            // While a neighbor is silent, one tick after another references the same tip.
            match kept.ticks.front() {
                Some(next) if next.record.references.contains(reference) => {
                    kept.referencing.insert(key, kept.first_serial)
                }
                _ => kept.referencing.remove(&key),
            };
        }
        self.slots.remove(&oldest.hash.view().digest().unwrap_or_default());
        Some(slot)
    }

    /// Notes that `by` references the clock event `own`. Gives its slot if that is news.
    pub fn add_back_link(&mut self, own: Digest, by: ReferenceBuf) -> Option<Slot> {
        let slot = self.slot_of(own)?;
        let chain = &mut self.chains[slot.chain];
        let links =
            &mut chain.ticks.get_mut((slot.serial - chain.first_serial) as usize)?.back_links;
        links.iter().all(|link| link.creator != by.creator).then(|| links.push(by)).map(|()| slot)
    }

    /// Whether the node's clock and `neighbor`'s were linked at some time from `lo` to `hi`.
    pub fn linked_during(&self, neighbor: NodeId, lo: Timestamp, hi: Timestamp) -> bool {
        let time = |tick: &OwnTick| tick.record.tick().map(|tick| tick.timestamp);
        let mut covering =
            self.chains.iter().map(|chain| &chain.ticks).filter(|ticks| !ticks.is_empty());
        lo <= hi
            && covering.any(|ticks| {
                // The ticks just outside the range enclose it, so they count too.
                let start = ticks.partition_point(|tick| time(tick) < Some(lo)).saturating_sub(1);
                let end = ticks.len().min(ticks.partition_point(|tick| time(tick) <= Some(hi)) + 1);
                let mut within = ticks.range(start.min(end)..end).rev();
                within.any(|tick| tick.back_links.iter().any(|link| link.creator == neighbor))
            })
    }
}
