//! Which clock events cover a node's events, and which clock events are spared by pruning.

use std::collections::BTreeSet;
use std::ops::Range;

use super::history::History;
use super::rows::{EVENTS, OwnTick, Slot};
use super::table::End;
use crate::loti::wire::layout::COARSEST;
use crate::loti::wire::{RecordBuf, ReferenceBuf};

/// A clock event that referenced thousands of events would fit in no response. So when this many events
/// wait, the finest chain ticks early. Past this number, a coarser chain references finer clock events
/// in place of the events.
pub(super) const MOST_EVENTS_PER_TICK: u64 = 128;
/// A response has room for a walk along about this many clock events.
const LONGEST_WALK: u64 = 128;
/// After `keep` has been lowered, pruning catches up in steps, so that the clock goes on.
const MOST_PRUNED_AT_ONCE: usize = 512;

impl History {
    /// The indices of the events published since the chain's last tick.
    pub(super) fn awaiting_tick(&self, chain: usize) -> Range<u64> {
        let end = self.head.events;
        let Some(tip) = self.tip(chain).map(RecordBuf::name) else { return 0..end };
        match self.referrer(&tip, EVENTS, End::First) {
            Some(first) => first.serial..end,
            None if self.table.is_damaged() => {
                let waits = |index: &u64| {
                    self.event_at(*index).is_none_or(|it| it.references.contains(&tip))
                };
                (0..end).rev().take_while(waits).last().unwrap_or(end)..end
            }
            None => end..end,
        }
    }

    pub(super) fn waiting(&self, chain: usize) -> u64 {
        let Range { start, end } = self.awaiting_tick(chain);
        end.saturating_sub(start)
    }

    /// What the chain's next clock event must reference to reach the events that wait for it.
    pub(super) fn to_cover(&self, chain: usize) -> Vec<ReferenceBuf> {
        let events = self.awaiting_tick(chain);
        let finer = chain.checked_sub(1).filter(|_| self.waiting(chain) > MOST_EVENTS_PER_TICK);
        let first_cover = finer.and_then(|finer| {
            self.way_up(&self.event_at(events.start)?.name(), finer, End::First)?.pop()
        });
        let Some(first_cover) = first_cover else {
            return self.events(events).map(|event| event.name()).collect();
        };
        let covers = self.ticks_from(first_cover).map(|(_, tick)| tick.record);
        covers.filter(|it| self.covered_by(it).next().is_some()).map(|it| it.name()).collect()
    }

    /// What the chain's last clock events cover, if some neighbor has not yet linked to them. Once the
    /// chain has started anew, that link can never come.
    pub(super) fn unlinked(&self, chain: usize) -> Vec<ReferenceBuf> {
        let serial = self.head.chains[chain].end.saturating_sub(LONGEST_WALK);
        let ticks: Vec<_> = self.ticks_from(Slot { chain, serial }).map(|(_, it)| it).collect();
        let foreign = ticks.iter().flat_map(|OwnTick { record, .. }| {
            record.references.iter().map(|it| it.creator).filter(|it| *it != record.creator)
        });
        let mut awaited: BTreeSet<_> = foreign.collect();
        let unlinked = ticks.iter().rev().take_while(|tick| {
            awaited.retain(|neighbor| !tick.is_linked_by(*neighbor));
            !awaited.is_empty()
        });
        // The oldest come first: they matter least, and the way from them to the next link is longest.
        let unlinked = &ticks[ticks.len() - unlinked.count()..];
        unlinked.iter().flat_map(|tick| self.covered_by(&tick.record)).cloned().collect()
    }

    /// A clock event's references to its creator's events and finer clock events.
    fn covered_by<'a>(&self, tick: &'a RecordBuf) -> impl Iterator<Item = &'a ReferenceBuf> {
        // In `lotid`, a chain's first clock event references an event where later clock events reference
        // their predecessor.
        let starts_with_event =
            tick.references.first().is_some_and(|it| self.has_event(it.hash.view()));
        let references = tick.references.iter().skip((!starts_with_event).into());
        references.filter(|it| it.creator == tick.creator)
    }

    /// The way up from `record` to the first or last clock event of `chain` that reaches the record. The
    /// way ends with that clock event, and starts with any finer clock events in between.
    pub(super) fn way_up(
        &self,
        record: &ReferenceBuf,
        chain: usize,
        end: End,
    ) -> Option<Vec<Slot>> {
        self.referrer(record, chain, end).map(|slot| vec![slot]).or_else(|| {
            let mut way = self.way_up(record, chain.checked_sub(1)?, End::First)?;
            way.push(self.referrer(&self.get(*way.last()?)?.record.name(), chain, end)?);
            Some(way)
        })
    }

    /// Whether pruning has yet to reach this slot. If so, neighbors may also still have their clock
    /// events of that time.
    pub(super) fn is_recent(&self, slot: Slot) -> bool {
        slot.serial >= self.head.chains[slot.chain].first_recent
    }

    pub(super) fn is_pruning(&self, chain: usize) -> bool {
        self.head.chains[chain].first_recent > 0
    }

    /// An early clock event does not count, so a burst of events does not shorten the time that a chain covers.
    fn counts_toward_keep(&self, tick: &RecordBuf) -> bool {
        (self.covered_by(tick).count() as u64) < MOST_EVENTS_PER_TICK
    }

    /// Adds the chain's next clock event. Beyond the newest `keep`, a finer chain keeps only the clock
    /// events on both sides of the node's events.
    pub(super) fn add_tick(&mut self, chain: usize, tick: OwnTick, keep: usize) {
        self.head.chains[chain].recent += u64::from(self.counts_toward_keep(&tick.record));
        self.append(chain, tick);
        for _ in 0..MOST_PRUNED_AT_ONCE {
            let head = self.head.chains[chain];
            if chain == COARSEST || head.recent <= keep.max(1) as u64 {
                return;
            }
            let oldest = Slot { chain, serial: head.first_recent };
            let Some((slot, tick)) = self.ticks_from(oldest).next() else {
                // The clock event cannot be read, and must not hold up the pruning of the rest.
                self.head.chains[chain].first_recent += 1;
                return;
            };
            self.head.chains[chain].first_recent = slot.serial + 1;
            self.head.chains[chain].recent -= u64::from(self.counts_toward_keep(&tick.record));
            let is_beside_event = self.covered_by(&tick.record).next().is_some()
                || self.referrer(&tick.record.name(), EVENTS, End::First).is_some();
            if !is_beside_event && !self.table.is_damaged() {
                self.remove(slot, &tick);
            }
        }
    }
}
