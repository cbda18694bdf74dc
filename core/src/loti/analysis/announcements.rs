//! When each clock event was first announced, and from where.

use std::hash::{BuildHasher, Hash, Hasher};

use super::addresses::{Addresses, SentFrom, Sign};
use crate::base::flow::End;
use crate::base::limits::{self, Limit};
use crate::base::origin::Origin;
use crate::base::recent::Recent;
use crate::loti::wire::{NodeId, Reference, Timestamp, WireHash};

/// Small, since there is one for every tick of every node.
#[derive(Clone)]
struct Announcement {
    time: Timestamp,
    frame: u32,
    input: u16,
    is_measured: bool,
}

#[derive(Clone)]
pub(super) struct Announcements {
    pub addresses: Addresses,
    /// By a hash of the clock event's name and the source.
    first: Recent<u64, Announcement>,
    hasher: foldhash::quality::RandomState,
    /// The key that was added last. It only spares lookups: a node tells all its neighbors in a row.
    latest: Option<u64>,
}

impl Default for Announcements {
    fn default() -> Self {
        Self {
            addresses: Addresses::default(),
            first: Recent::new(limits::ANNOUNCEMENTS),
            hasher: Default::default(),
            latest: None,
        }
    }
}

impl Announcements {
    #[inline(always)]
    fn key(&self, tick: Reference, source: SentFrom) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        tick.creator.hash(&mut hasher);
        tick.hash.hash(&mut hasher);
        source.inspect(|address| address.hash(&mut hasher));
        hasher.finish()
    }

    #[inline(always)]
    pub fn prefetch(&self, tick: Reference, source: SentFrom) {
        self.first.prefetch(&self.key(tick, source));
    }

    /// Tells whether this source had not announced it before.
    pub fn add(&mut self, origin: Origin, tick: Reference, source: SentFrom) -> bool {
        let key = self.key(tick, source);
        let is_new = self.latest != Some(key) && self.first.get(&key).is_none();
        let Some(time) = origin.time.filter(|_| is_new) else { return false };
        self.latest = Some(key);
        let frame = origin.frame.and_then(|frame| frame.try_into().ok()).unwrap_or(0);
        let input = origin.input as u16;
        self.first.insert(key, Announcement { time, frame, input, is_measured: false });
        true
    }

    /// A notification with `hash` as the receiver's went to `address`, which speaks as `node`.
    pub fn echo(&mut self, node: NodeId, address: End, hash: WireHash) {
        let source = Some(address);
        if !self.addresses.is_echoed(node, source) {
            let tick = Reference { creator: node, hash };
            let was_announced = self.first.get(&self.key(tick, source)).is_some();
            let sign = if was_announced { Sign::IsEchoed } else { Sign::IsSentTo };
            self.addresses.note(node, source, sign);
        }
    }

    /// Its first announcement from each address that uses its creator's id.
    pub fn of(&self, tick: Reference) -> impl Iterator<Item = (SentFrom, Origin)> {
        self.addresses
            .all(tick.creator)
            .filter_map(move |source| Some((source, self.from(tick, source)?)))
    }

    #[inline(always)]
    fn from(&self, tick: Reference, source: SentFrom) -> Option<Origin> {
        let first = self.first.get(&self.key(tick, source))?;
        let frame = (first.frame > 0).then_some(first.frame.into());
        Some(Origin {
            input: first.input.into(),
            frame,
            time: Some(first.time),
            ..Origin::default()
        })
    }

    /// Its first announcement from an address that is likely its creator's.
    #[inline]
    pub fn likely(&self, tick: Reference) -> Option<(SentFrom, Origin)> {
        if let Some(source) = self.addresses.only(tick.creator) {
            return Some((source, self.from(tick, source)?));
        }
        let is_likely =
            |(source, _): &(SentFrom, _)| self.addresses.is_likely(tick.creator, *source);
        self.of(tick).filter(is_likely).min_by_key(|(_, origin)| (origin.time, origin.frame))
    }

    /// Tells whether this is the first time that it is compared with its timestamp.
    pub fn measure(&mut self, tick: Reference, source: SentFrom) -> bool {
        let key = self.key(tick, source);
        self.first.get_mut(&key).is_some_and(|it| !std::mem::replace(&mut it.is_measured, true))
    }

    pub fn reached(&self) -> impl Iterator<Item = Limit> + use<> {
        self.first.reached().into_iter().chain(self.addresses.reached())
    }
}
