//! When each capture first saw each clock event announced, and from where.

use std::hash::BuildHasher;

use super::addresses::{AddressIndex, Addresses, Sign};
use super::excuses::Excuses;
use super::store::Spot;
use crate::base::flow::Ends;
use crate::base::limits::{self, Limit, Room};
use crate::base::origin::Origin;
use crate::base::recent::Recent;
use crate::loti::wire::{NodeId, Notification, Reference, Timestamp};

/// Kept small, since every clock event of every node has an announcement.
#[derive(Clone, Copy)]
struct Announcement {
    time: Timestamp,
    frame: u32,
    /// The input in the upper bytes, and the address in the lowest.
    from: u32,
}

/// The key is a hash of the clock event's name, plus the number of its earlier announcements.
#[derive(Clone)]
struct Table {
    entries: Recent<u64, Announcement>,
    hasher: foldhash::quality::RandomState,
    /// The capture that each input belongs to.
    captures: Vec<u32>,
}

#[derive(Clone)]
pub(super) struct Announcements {
    pub addresses: Addresses,
    pub excuses: Excuses,
    table: Table,
    /// The entry that was added last. It saves lookups, because a node notifies all its neighbors in a row.
    latest: Option<(u64, u32, AddressIndex)>,
    is_crowded: bool,
}

impl Table {
    #[inline(always)]
    fn key(&self, tick: Reference) -> Option<u64> {
        Some(self.hasher.hash_one((tick.creator, tick.hash.digest()?)))
    }

    #[inline(always)]
    fn get(&self, key: u64, earlier: u64) -> Option<(AddressIndex, Origin)> {
        let &Announcement { time, frame, from } = self.entries.get(&key.wrapping_add(earlier))?;
        let (input, frame) = (from >> u8::BITS, (frame > 0).then_some(frame.into()));
        let capture = self.captures[input as usize];
        Some((
            AddressIndex(from as u8),
            Origin { input, capture, frame, time: Some(time), number: 0 },
        ))
    }

    #[inline(always)]
    fn of(&self, tick: Reference) -> impl Iterator<Item = (AddressIndex, Origin)> {
        let key = self.key(tick);
        (0..).map_while(move |earlier| self.get(key?, earlier))
    }
}

impl Announcements {
    pub fn new(room: &Room) -> Self {
        let entries = Recent::new(room.announcements);
        let table = Table { entries, hasher: Default::default(), captures: Vec::new() };
        Self {
            addresses: Addresses::new(room.nodes),
            excuses: Excuses::default(),
            table,
            latest: None,
            is_crowded: false,
        }
    }

    /// Returns `None` if this capture has shown the announcement from this address before. Otherwise
    /// returns the address, and whether this is the [likely](Self::likely) announcement.
    #[inline(always)]
    pub fn add(
        &mut self,
        origin @ Origin { input, capture, .. }: Origin,
        ends: Option<Ends>,
        creator: NodeId,
        notification: &Notification,
    ) -> Option<(AddressIndex, bool)> {
        let Self { addresses, table, .. } = self;
        let noted =
            addresses.note((capture, creator), ends.map(|it| it.src), Sign::Notifies, origin.time);
        if let Some(ends) = ends.filter(|it| it.src != it.dst) {
            addresses.sent_to(capture, ends.dst, |creator, address| {
                let mut all = table.of(Reference { creator, hash: notification.neighbor_hash });
                all.any(|(from, seen)| from == address && seen.capture == capture)
            });
        }
        let tick = Reference { creator, hash: notification.last_hash };
        let (key, time, (address, addresses)) = (table.key(tick)?, origin.time?, noted?);
        if self.latest.replace((key, capture, address)) == Some((key, capture, address)) {
            return None;
        }
        let mut earlier = 0;
        while let Some((from, seen)) = table.get(key, earlier) {
            if from == address && seen.capture == capture {
                return None;
            }
            earlier += 1;
        }
        if earlier == limits::ANNOUNCERS.most as u64 || input.leading_zeros() < u8::BITS {
            self.is_crowded = true;
            return None;
        }
        table.captures.resize(table.captures.len().max(input as usize + 1), 0);
        table.captures[input as usize] = capture;
        let frame = Spot::from(origin).frame().unwrap_or(0) as u32;
        let from = input << u8::BITS | u32::from(address.0);
        table.entries.insert(key.wrapping_add(earlier), Announcement { time, frame, from });
        let is_this = |(from, seen): (_, Origin)| from == address && seen.capture == capture;
        Some((address, (earlier == 0 && addresses == 1) || self.likely(tick).is_some_and(is_this)))
    }

    /// The clock event's first announcement in each capture, from each address that uses its creator's id.
    #[inline(always)]
    pub fn of(&self, tick: Reference) -> impl Iterator<Item = (AddressIndex, Origin)> {
        self.table.of(tick)
    }

    /// The clock event's first announcement from an address that is likely its creator's.
    #[inline(always)]
    pub fn likely(&self, tick: Reference) -> Option<(AddressIndex, Origin)> {
        self.of(tick).find(|(from, seen)| self.addresses.leads((seen.capture, tick.creator), *from))
    }

    /// Whether an announcement at this time may have been forgotten.
    pub fn may_have_forgotten(&self, time: Timestamp) -> bool {
        let entries = &self.table.entries;
        entries.reached().is_some() && entries.oldest().is_none_or(|oldest| time < oldest.time)
    }

    pub fn reached(&self) -> impl Iterator<Item = Limit> + use<> {
        let own = [self.table.entries.reached(), self.is_crowded.then_some(limits::ANNOUNCERS)];
        own.into_iter().flatten().chain(self.addresses.reached())
    }
}
