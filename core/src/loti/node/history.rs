//! A node's own records. Only the counters and each chain's tip are in memory.

use std::ops::Range;
use std::sync::Arc;

use super::errors::LoadError;
use super::rows::{EVENTS, Head, Key, OwnTick, Slot, encode_numbers, numbers, serial_in};
use super::table::{Changes, End, Stored, Table};
use crate::base::hex::Prefix;
use crate::base::reader::Reader;
use crate::loti::wire::layout::{CHAINS, HASH};
use crate::loti::wire::{
    Digest, NodeId, RecordBuf, ReferenceBuf, TimeRange, Timestamp, WireHash, parse,
};

/// A clone sees no later change. Cloning is cheap once the changes have been saved.
#[derive(Clone, Default)]
pub struct History {
    pub(super) table: Table,
    pub(super) head: Head,
    tips: [Option<RecordBuf>; CHAINS],
}

impl History {
    /// The history that a driver has stored.
    pub fn open(stored: Arc<dyn Stored>) -> Result<Self, LoadError> {
        let mut history = Self::default();
        history.table.stored = Some(stored);
        let lacks = |history: &Self, what: &str| {
            LoadError::Damaged(history.take_fault().unwrap_or(format!("it lacks {what}")))
        };
        let head = history.table.get(&Key::Head.bytes()).and_then(|it| Head::decode(&it));
        history.head = head.ok_or_else(|| lacks(&history, "its counters"))?;
        for chain in 0..CHAINS {
            if let Some(slot) = history.tip_slot(chain) {
                let tip = history.get(slot).ok_or_else(|| lacks(&history, "a chain's tip"))?;
                history.tips[chain] = Some(tip.record);
            }
        }
        Ok(history)
    }

    /// Has `write` store the changes. `write` returns a view of all that is then stored.
    pub fn save<E>(
        &mut self,
        write: impl FnOnce(&Changes) -> Result<Arc<dyn Stored>, E>,
    ) -> Result<(), E> {
        self.table.put(Key::Head.bytes(), self.head.encode());
        self.table.stored = Some(write(&self.table.changes)?);
        self.table.changes.clear();
        Ok(())
    }

    /// Why something could not be read since the last call.
    pub fn take_fault(&self) -> Option<String> {
        self.table.take_fault()
    }

    /// How many events the node has published.
    pub fn event_count(&self) -> u64 {
        self.head.events
    }

    /// How many clock events the history keeps.
    pub fn tick_count(&self) -> u64 {
        self.head.ticks
    }

    /// By index, in the order of publication.
    pub fn events(&self, indices: Range<u64>) -> impl Iterator<Item = RecordBuf> {
        indices.filter_map(|index| self.event_at(index))
    }

    /// The event with this index.
    pub fn event_at(&self, index: u64) -> Option<RecordBuf> {
        let value = self.table.get(&Key::Record(Slot { chain: EVENTS, serial: index }).bytes())?;
        Some(parse::event(&mut Reader::new(&value, ())).ok()?.to_buf())
    }

    /// The event with this hash.
    pub fn event(&self, hash: Digest) -> Option<RecordBuf> {
        let [index] = numbers(&self.table.get(&Key::Event(&hash.0).bytes())?)?;
        self.event_at(index)
    }

    pub(super) fn has_event(&self, hash: WireHash) -> bool {
        self.table.get(&Key::Event(hash.0).bytes()).is_some()
    }

    /// The events whose hash starts with these digits.
    pub fn events_from(&self, prefix: &Prefix) -> impl Iterator<Item = RecordBuf> {
        let high = Key::Event(&[0xff; HASH]).bytes();
        let next = move |low: &[u8]| self.table.row(low, &high, End::First);
        let first = next(&Key::Event(prefix.least()).bytes());
        std::iter::successors(first, move |(key, _)| next(&[key, &[0][..]].concat()))
            .take_while(|(key, _)| prefix.starts(&key[1..]))
            .filter_map(|(_, value)| self.event_at(numbers::<1>(&value)?[0]))
    }

    /// How many of the events `other` does not have.
    pub fn events_missing_in(&self, other: &Self) -> usize {
        self.events(0..self.head.events).filter(|event| !other.has_event(event.hash.view())).count()
    }

    pub(super) fn add_event(&mut self, event: &RecordBuf) {
        let slot = Slot { chain: EVENTS, serial: self.head.events };
        self.head.events += 1;
        self.table.put(Key::Event(event.hash.view().0).bytes(), encode_numbers([slot.serial]));
        // Only the first event after a clock event is ever looked for.
        for tip in &event.references {
            if self.referrer(tip, EVENTS, End::First).is_none() {
                self.table.put(Key::Referrer(tip, slot).bytes(), Vec::new());
            }
        }
        self.put_record(slot, event.encode());
    }

    fn put_record(&mut self, slot: Slot, mut value: Vec<u8>) {
        value.shrink_to_fit();
        self.head.bytes += value.len() as u64;
        self.table.put(Key::Record(slot).bytes(), value);
    }

    /// The latest clock event of a chain.
    pub fn tip(&self, chain: usize) -> Option<&RecordBuf> {
        self.tips[chain].as_ref()
    }

    /// The place of the newest clock event of a chain.
    pub fn tip_slot(&self, chain: usize) -> Option<Slot> {
        Some(Slot { chain, serial: self.head.chains[chain].end.checked_sub(1)? })
    }

    /// The clock event in this place.
    pub fn get(&self, slot: Slot) -> Option<OwnTick> {
        OwnTick::decode(&self.table.get(&Key::Record(slot).bytes())?)
    }

    /// The place of the clock event with this hash.
    pub fn slot_of(&self, hash: Digest) -> Option<Slot> {
        let [chain, serial] = numbers(&self.table.get(&Key::Tick(&hash.0).bytes())?)?;
        Some(Slot { chain: chain as usize, serial }).filter(|it| it.chain < CHAINS)
    }

    /// The clock events of `first`'s chain, from that slot on.
    pub fn ticks_from(&self, first: Slot) -> impl Iterator<Item = (Slot, OwnTick)> {
        let next = |from| {
            let (slot, value) = self.record_from(from)?;
            Some((slot, OwnTick::decode(&value)?))
        };
        std::iter::successors(next(first), move |(slot, _)| {
            next(Slot { serial: slot.serial + 1, ..*slot })
        })
    }

    /// The first record of `first`'s list, from that slot on.
    pub(super) fn record_from(&self, first: Slot) -> Option<(Slot, Vec<u8>)> {
        let [low, high] = [first, Slot { serial: u64::MAX, ..first }].map(Key::Record);
        let (key, value) = self.table.row(&low.bytes(), &high.bytes(), End::First)?;
        Some((Slot { serial: serial_in(&key)?, ..first }, value))
    }

    /// The first or last record of `chain` that references `name`.
    pub(super) fn referrer(&self, name: &ReferenceBuf, chain: usize, end: End) -> Option<Slot> {
        let [low, high] = [0, u64::MAX].map(|serial| Key::Referrer(name, Slot { chain, serial }));
        let (key, _) = self.table.row(&low.bytes(), &high.bytes(), end)?;
        Some(Slot { chain, serial: serial_in(&key)? })
    }

    /// Makes `tick` the chain's tip. If `tick` does not follow the old tip, one serial number is skipped.
    pub(super) fn append(&mut self, chain: usize, tick: OwnTick) {
        let predecessor = self.tip(chain).map(RecordBuf::name);
        let follows = predecessor.is_some_and(|it| tick.record.references.first() == Some(&it));
        let slot = Slot { chain, serial: self.head.chains[chain].end + u64::from(!follows) };
        self.head.chains[chain].end = slot.serial + 1;
        self.head.ticks += 1;
        let place = encode_numbers([chain as u64, slot.serial]);
        self.table.put(Key::Tick(tick.record.hash.view().0).bytes(), place);
        for name in tick.record.references.iter().skip(follows.into()) {
            self.table.put(Key::Referrer(name, slot).bytes(), Vec::new());
        }
        for link in &tick.back_links {
            self.note_link(link.creator, &tick.record);
        }
        self.put_record(slot, tick.encode());
        self.tips[chain] = Some(tick.record);
    }

    pub(super) fn remove(&mut self, slot: Slot, tick: &OwnTick) {
        self.head.ticks = self.head.ticks.saturating_sub(1);
        self.head.bytes = self.head.bytes.saturating_sub(tick.encode().len() as u64);
        self.table.remove(Key::Record(slot).bytes());
        self.table.remove(Key::Tick(tick.record.hash.view().0).bytes());
        for name in &tick.record.references {
            self.table.remove(Key::Referrer(name, slot).bytes());
        }
    }

    /// Notes that `by` references the clock event `own`. Gives that clock event's time.
    pub(super) fn add_back_link(&mut self, own: Digest, by: ReferenceBuf) -> Option<Timestamp> {
        let slot = self.slot_of(own)?;
        let mut tick = self.get(slot)?;
        if !tick.is_linked_by(by.creator) {
            self.head.bytes = self.head.bytes.saturating_sub(tick.encode().len() as u64);
            self.note_link(by.creator, &tick.record);
            tick.back_links.push(by);
            self.put_record(slot, tick.encode());
        }
        Some(tick.record.tick()?.timestamp)
    }

    fn note_link(&mut self, neighbor: NodeId, tick: &RecordBuf) {
        let time = tick.tick().map(|it| it.timestamp).unwrap_or_default();
        let TimeRange { lo, hi } =
            self.linked(neighbor).unwrap_or(TimeRange { lo: time, hi: time });
        let span = encode_numbers([lo.min(time), hi.max(time)].map(|it| it.0.cast_unsigned()));
        self.table.put(Key::Linked(neighbor).bytes(), span);
    }

    /// The time from the first to the last clock event that `neighbor` has referenced.
    pub(super) fn linked(&self, neighbor: NodeId) -> Option<TimeRange> {
        let span = numbers(&self.table.get(&Key::Linked(neighbor).bytes())?)?;
        let [lo, hi] = span.map(|it| Timestamp(it.cast_signed()));
        Some(TimeRange { lo, hi })
    }
}
