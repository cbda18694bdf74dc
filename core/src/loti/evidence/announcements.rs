//! When each capture first saw each clock event announced, and from where.

use std::hash::{BuildHasher, Hash, Hasher};

use super::addresses::{Addresses, SentFrom, Sign};
use super::store::Spot;
use crate::base::flow::End;
use crate::base::limits::{Limit, Room};
use crate::base::maps::Capped;
use crate::base::origin::Origin;
use crate::base::recent::Recent;
use crate::loti::wire::{NodeId, Reference, Timestamp, WireHash};

#[derive(Clone)]
pub(super) struct Announcements {
    pub addresses: Addresses,
    /// By a hash of the clock event's name, the source, and how many other captures came first.
    first: Recent<u64, (Timestamp, Spot)>,
    hasher: foldhash::quality::RandomState,
    /// The key that was added last. It only spares lookups: a node tells all its neighbors in a row.
    latest: Option<(u64, u32)>,
    /// The capture that each input belongs to.
    captures: Vec<u32>,
    /// Whether some announcement is in several captures.
    has_repeats: bool,
    /// The times of each node's first and last announcement in each capture.
    heard: Capped<(u32, NodeId), [Timestamp; 2]>,
}

impl Announcements {
    pub fn new(room: &Room) -> Self {
        Self {
            addresses: Addresses::new(room.nodes),
            first: Recent::new(room.announcements),
            hasher: Default::default(),
            latest: None,
            captures: Vec::new(),
            has_repeats: false,
            heard: Capped::new(room.nodes),
        }
    }

    #[inline(always)]
    fn key(&self, tick: Reference, source: SentFrom) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        tick.creator.hash(&mut hasher);
        tick.hash.digest().unwrap_or_default().hash(&mut hasher);
        if let Some(address) = source {
            address.hash(&mut hasher);
        }
        hasher.finish()
    }

    #[inline(always)]
    pub fn prefetch(&self, tick: Reference, source: SentFrom) {
        self.first.prefetch(&self.key(tick, source));
    }

    /// Unless this capture has shown the announcement before: how many others have.
    pub fn add(&mut self, origin: Origin, tick: Reference, source: SentFrom) -> Option<u64> {
        let (key, time) = (self.key(tick, source), origin.time?);
        if self.latest.replace((key, origin.capture)) == Some((key, origin.capture)) {
            return None;
        }
        let others = self
            .under(key)
            .try_fold(0, |others, it| (it.capture != origin.capture).then_some(others + 1))?;
        self.has_repeats |= others > 0;
        self.captures.resize(self.captures.len().max(origin.input as usize + 1), 0);
        self.captures[origin.input as usize] = origin.capture;
        self.first.insert(key.wrapping_add(others), (time, origin.into()));
        if let Some([first, last]) =
            self.heard.entry_or((origin.capture, tick.creator), || [time; 2])
        {
            (*first, *last) = (time.min(*first), time.max(*last));
        }
        Some(others)
    }

    /// A notification with `hash` as the receiver's went to `address`, which speaks as `node`.
    pub fn echo(&mut self, capture: u32, node: NodeId, address: End, hash: WireHash) {
        let source = Some(address);
        if !self.addresses.is_echoed(node, source) || !self.addresses.shows_echoes(capture) {
            let tick = Reference { creator: node, hash };
            let was_announced = self.first.get(&self.key(tick, source)).is_some();
            let sign = if was_announced { Sign::IsEchoed(capture) } else { Sign::IsSentTo };
            self.addresses.note(node, source, sign);
        }
    }

    #[inline(always)]
    fn under(&self, key: u64) -> impl Iterator<Item = Origin> {
        let others = if self.has_repeats { 0..u64::MAX } else { 0..1 };
        others.map_while(move |others| {
            let &(time, spot) = self.first.get(&key.wrapping_add(others))?;
            let (input, capture) = (spot.input, self.captures[spot.input as usize]);
            Some(Origin { input, capture, frame: spot.frame(), time: Some(time), number: 0 })
        })
    }

    /// Its first announcement in each capture, from each address that uses its creator's id.
    pub fn of(&self, tick: Reference) -> impl Iterator<Item = (SentFrom, Origin)> {
        let from = move |source| self.under(self.key(tick, source)).map(move |it| (source, it));
        self.addresses.all(tick.creator).flat_map(from)
    }

    /// Its first announcement from an address that is likely its creator's.
    #[inline]
    pub fn likely(&self, tick: Reference) -> Option<(SentFrom, Origin)> {
        if let Some(source) = self.addresses.only(tick.creator) {
            return Some((source, self.under(self.key(tick, source)).next()?));
        }
        let is_likely =
            |(source, _): &(SentFrom, _)| self.addresses.is_likely(tick.creator, *source);
        self.of(tick).filter(is_likely).min_by_key(|(_, origin)| (origin.time, origin.frame))
    }

    /// From when to when the capture shows the node to gossip.
    pub fn heard(&self, capture: u32, node: NodeId) -> Option<[Timestamp; 2]> {
        self.heard.get(&(capture, node)).copied()
    }

    /// Whether an announcement at this time may have been forgotten.
    pub fn may_have_forgotten(&self, time: Timestamp) -> bool {
        self.first.reached().is_some()
            && self.first.oldest().is_none_or(|(oldest, _)| time < *oldest)
    }

    pub fn reached(&self) -> impl Iterator<Item = Limit> + use<> {
        [self.first.reached(), self.addresses.reached(), self.heard.reached()].into_iter().flatten()
    }
}
