//! A node's own records: its events, and the clock events that each chain still keeps.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;

use super::errors::LoadError;
use crate::loti::wire::layout::CHAINS;
use crate::loti::wire::{Digest, NodeId, RecordBuf, ReferenceBuf, Timestamp};

/// A clock event that referenced thousands would fit in no response. So with this many waiting the
/// finest chain ticks early, and past it a coarser one references finer ticks in their place.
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
    /// How many of `ticks` came early. They do not count toward the chain's reach.
    early: usize,
    /// Older ones that outlast pruning, since a coarser tick reaches its events through them.
    covers: BTreeMap<u64, OwnTick>,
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

impl OwnTick {
    /// Its references to its creator's events and finer ticks.
    fn carried(&self) -> impl Iterator<Item = &ReferenceBuf> {
        self.record.references.iter().skip(1).filter(|it| it.creator == self.record.creator)
    }

    fn is_early(&self) -> bool {
        self.carried().count() >= MOST_EVENTS_PER_TICK
    }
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
                Some(_) if history.chains[chain].ticks.iter().all(|it| history.may_cover(it)) => {
                    while history.retire(chain, true).is_some() {}
                    let next = &mut history.chains[chain].first_serial;
                    *next = first_serial.max(*next + 1);
                }
                Some(tip) => {
                    return Err(LoadError::BrokenChain(chain, tip.hash.clone()));
                }
            }
            history.add_tick(chain, tick);
        }
        Ok(history)
    }

    /// Only such ticks come before a gap. A chain's first tick has no predecessor to skip.
    fn may_cover(&self, tick: &OwnTick) -> bool {
        let first = tick.record.references.first().and_then(key);
        tick.carried().next().is_some() || first.is_some_and(|(_, hash)| self.event(hash).is_some())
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
            return &self.events;
        };
        let count =
            self.events.iter().rev().take_while(|event| event.references.contains(&tip)).count();
        &self.events[self.events.len() - count..]
    }

    /// Every clock event, chain by chain and oldest first.
    pub fn ticks(&self) -> impl Iterator<Item = (Slot, &OwnTick)> {
        self.chains.iter().enumerate().flat_map(|(chain, kept)| {
            let covers = kept.covers.iter().map(|(serial, tick)| (*serial, tick));
            let all = covers.chain((kept.first_serial..).zip(&kept.ticks));
            all.map(move |(serial, tick)| (Slot { chain, serial }, tick))
        })
    }

    pub fn tick_count(&self) -> usize {
        self.chains.iter().map(|chain| chain.ticks.len() + chain.covers.len()).sum()
    }

    pub fn tip(&self, chain: usize) -> Option<&RecordBuf> {
        self.chains[chain].ticks.back().map(|tick| &tick.record)
    }

    pub fn get(&self, slot: Slot) -> Option<&OwnTick> {
        let chain = &self.chains[slot.chain];
        chain.ticks.get(usize::try_from(slot.serial.checked_sub(chain.first_serial)?).ok()?)
    }

    /// The same, or a tick that has outlasted pruning.
    pub fn get_or_cover(&self, slot: Slot) -> Option<&OwnTick> {
        self.get(slot).or_else(|| self.chains[slot.chain].covers.get(&slot.serial))
    }

    pub fn slot_of(&self, hash: Digest) -> Option<Slot> {
        self.slots.get(&hash).copied()
    }

    /// The way up from `record` to the earliest tick of `chain` that reaches it: that tick alone, or
    /// after the finer ones through which it does.
    pub fn way_up(&self, record: &ReferenceBuf, chain: usize) -> Option<Vec<Slot>> {
        let above = |record: &ReferenceBuf| {
            Some(Slot { chain, serial: *self.chains[chain].referencing.get(&key(record)?)? })
        };
        above(record).map(|slot| vec![slot]).or_else(|| {
            let mut way = self.way_up(record, chain.checked_sub(1)?)?;
            way.push(above(&self.get_or_cover(*way.last()?)?.record.name())?);
            Some(way)
        })
    }

    /// What the chain's next tick references to reach the events that wait for it.
    pub fn to_reference(&self, chain: usize) -> Vec<ReferenceBuf> {
        let events = self.awaiting_tick(chain);
        let finer = chain.checked_sub(1).filter(|_| events.len() > MOST_EVENTS_PER_TICK);
        let cover = |event: &ReferenceBuf| {
            Some(self.get_or_cover(*self.way_up(event, finer?)?.last()?)?.record.name())
        };
        let mut seen = foldhash::HashSet::default();
        let names = events.iter().map(RecordBuf::name).map(|event| cover(&event).unwrap_or(event));
        let mut names: Vec<_> = names.filter(|name| seen.insert(name.clone())).collect();
        // Only a history from elsewhere has more that no finer tick covers.
        names.split_off(names.len().saturating_sub(2 * MOST_EVENTS_PER_TICK))
    }

    pub fn add_tick(&mut self, chain: usize, tick: OwnTick) -> Slot {
        let kept = &mut self.chains[chain];
        let slot = Slot { chain, serial: kept.first_serial + kept.ticks.len() as u64 };
        let predecessor = kept.ticks.back().map(|tip| tip.record.name());
        kept.early += usize::from(tick.is_early());
        let references = tick.record.references.iter();
        for key in references.filter(|it| Some(*it) != predecessor.as_ref()).filter_map(key) {
            kept.referencing.entry(key).or_insert(slot.serial);
        }
        self.slots.extend(tick.record.hash.view().digest().map(|hash| (hash, slot)));
        kept.ticks.push_back(tick);
        slot
    }

    /// Drops the chain's oldest clock event, if it reaches back more than `keep` regular ones.
    pub fn prune(&mut self, chain: usize, keep: usize) -> Option<Slot> {
        let kept = &self.chains[chain];
        let oldest = kept.ticks.front().filter(|_| kept.ticks.len() - kept.early > keep)?;
        let Some(coarser) = self.chains.get(chain + 1) else { return self.retire(chain, false) };
        let is_cover =
            key(&oldest.record.name()).is_some_and(|it| coarser.referencing.contains_key(&it));
        let may_become_one = || {
            self.may_cover(oldest)
                && self.awaiting_tick(chain + 1).len() > MOST_EVENTS_PER_TICK
                && oldest.carried().any(|it| self.way_up(it, chain + 1).is_none())
        };
        (is_cover || !may_become_one()).then(|| self.retire(chain, is_cover))?
    }

    fn retire(&mut self, chain: usize, is_cover: bool) -> Option<Slot> {
        let kept = &mut self.chains[chain];
        let tick = kept.ticks.pop_front()?;
        let oldest = &tick.record;
        let slot = Slot { chain, serial: kept.first_serial };
        kept.first_serial += 1;
        kept.early -= usize::from(tick.is_early());
        for reference in
            oldest.references.iter().filter(|it| !is_cover || it.creator != oldest.creator)
        {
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
        kept.covers.extend(is_cover.then_some((slot.serial, tick)));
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
