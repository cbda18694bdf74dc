//! IP reassembly, in any order and in bounded memory.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use etherparse::IpNumber;
use etherparse::defrag::IpDefragBuf;
use foldhash::HashMap;
use loti_core::analysis::Origin;
use loti_core::limits;
use loti_core::wire::Timestamp;

use super::Unread;
use super::network::{self, Fragment, FragmentKey};
use super::order::{InOrder, Ticket};
use crate::sighting::{Cause, Seen, Sighting};

/// How long Linux waits for the rest of a datagram.
const TIMEOUT: i64 = 30 * Timestamp::SECOND;
/// How many whole datagrams are kept to tell a repeated fragment from a new one.
const REMEMBERED: usize = 16;

#[derive(Default)]
pub struct Reassembly {
    /// By order of arrival.
    pending: BTreeMap<u64, Pending>,
    arrival_of: HashMap<FragmentKey, u64>,
    arrivals: u64,
    bytes: usize,
    completed: VecDeque<(FragmentKey, Bytes)>,
    saw_later_fragment: bool,
}

struct Pending {
    key: FragmentKey,
    buffer: IpDefragBuf,
    /// Where the first byte that the snap length cut stands.
    cut_at: Option<usize>,
    origin: Origin,
    frames: u16,
    /// Its place in the output, should it never complete. A mere repeat of fragments has none.
    ticket: Option<Ticket>,
}

impl Reassembly {
    pub fn add(&mut self, origin: Origin, fragment: &Fragment, queue: &mut InOrder) {
        let start = usize::from(fragment.offset.byte_offset());
        self.saw_later_fragment |= start > 0;
        let repeats = self.completed.iter().any(|(key, whole)| {
            *key == fragment.key
                && whole.get(start..).is_some_and(|rest| rest.starts_with(fragment.captured))
        });
        let arrival = *self.arrival_of.entry(fragment.key).or_insert_with(|| {
            self.arrivals += 1;
            self.arrivals
        });
        let pending =
            self.pending.entry(arrival).or_insert_with(|| Pending::new(fragment.key, origin));
        if pending.ticket.is_none() && !repeats {
            (pending.ticket, pending.origin) = (Some(queue.reserve()), origin);
        }
        self.bytes -= pending.buffer.data().len();
        let fault = pending.add(fragment);
        self.bytes += pending.buffer.data().len();
        if let Err(unread) = fault {
            queue.push(Sighting { origin, seen: Seen::Unread(unread) });
        }
        if pending.buffer.is_complete() {
            self.complete(arrival, origin, queue);
        }
        for (limit, used) in
            [(limits::FRAGMENTED, self.pending.len()), (limits::FRAGMENT_BYTES, self.bytes)]
        {
            if used > limit.most {
                queue.push(Sighting { origin, seen: Seen::Unread(Unread::Limit(limit)) });
            }
        }
        self.give_up_while(queue, |all, _| {
            all.pending.len() > limits::FRAGMENTED.most || all.bytes > limits::FRAGMENT_BYTES.most
        });
    }

    pub fn expire(&mut self, now: Option<Timestamp>, queue: &mut InOrder) {
        self.give_up_while(queue, |_, oldest| {
            now.zip(oldest.origin.time).is_some_and(|(now, then)| now.since(then) > TIMEOUT)
        });
    }

    pub fn finish(&mut self, queue: &mut InOrder) {
        self.give_up_while(queue, |_, _| true);
    }

    fn remove(&mut self, arrival: u64) -> Option<Pending> {
        let pending = self.pending.remove(&arrival)?;
        self.arrival_of.remove(&pending.key);
        self.bytes -= pending.buffer.data().len();
        Some(pending)
    }

    fn complete(&mut self, arrival: u64, origin: Origin, queue: &mut InOrder) {
        let Some(pending) = self.remove(arrival) else { return };
        if let Some(ticket) = pending.ticket {
            queue.redeem(ticket, None);
        }
        let (key, cause) =
            (pending.key, pending.cut_at.map_or(Cause::Overstated, |_| Cause::Snapped));
        let (whole, seen) = pending.into_seen(cause);
        queue.push(Sighting { origin, seen });
        self.completed.truncate(REMEMBERED - 1);
        self.completed.push_front((key, whole));
    }

    fn give_up_while(&mut self, queue: &mut InOrder, is_due: impl Fn(&Self, &Pending) -> bool) {
        while let Some((&arrival, oldest)) = self.pending.first_key_value()
            && is_due(self, oldest)
            && let Some(pending) = self.remove(arrival)
        {
            let Some(ticket) = pending.ticket else { continue };
            let cause = if self.saw_later_fragment { Cause::LostFragment } else { Cause::Filtered };
            let origin = pending.origin;
            queue.redeem(ticket, Some(Sighting { origin, seen: pending.into_seen(cause).1 }));
        }
    }
}

impl Pending {
    fn new(key: FragmentKey, origin: Origin) -> Self {
        let buffer = IpDefragBuf::new(IpNumber::UDP, Vec::new(), Vec::new());
        Self { key, buffer, cut_at: None, origin, frames: 0, ticket: None }
    }

    fn add(&mut self, fragment: &Fragment) -> Result<(), Unread> {
        let start = usize::from(fragment.offset.byte_offset());
        let end = start + fragment.length;
        let sections = self.buffer.sections();
        if !fragment.more && sections.iter().any(|section| usize::from(section.end) > end) {
            return Err(Unread::BadFragment);
        }
        let mut bytes = fragment.captured.to_vec();
        bytes.resize(fragment.length, 0);
        // Where fragments overlap, the earlier bytes stand, as in tshark.
        let mut conflict = false;
        for section in sections {
            let shared = start.max(section.start.into())..end.min(section.end.into());
            if !shared.is_empty() {
                let later = &mut bytes[shared.start - start..shared.end - start];
                let earlier = &self.buffer.data()[shared];
                conflict |= later != earlier;
                later.copy_from_slice(earlier);
            }
        }
        self.buffer.add(fragment.offset, fragment.more, &bytes).map_err(|_| Unread::BadFragment)?;
        self.frames = self.frames.saturating_add(1);
        if fragment.captured.len() < fragment.length {
            let cut_at = start + fragment.captured.len();
            self.cut_at = Some(self.cut_at.map_or(cut_at, |earlier| earlier.min(cut_at)));
        }
        if conflict { Err(Unread::BadFragment) } else { Ok(()) }
    }

    /// The bytes up to the first that is missing, and the datagram that they start.
    fn into_seen(self, cause: Cause) -> (Bytes, Seen) {
        let (mut data, sections) = self.buffer.take_bufs();
        let first = sections.iter().find(|section| section.start == 0);
        data.truncate(
            first.map_or(0, |first| first.end.into()).min(self.cut_at.unwrap_or(usize::MAX)),
        );
        let (data, hosts) = (Bytes::from(data), self.key.hosts);
        let seen = match network::udp(hosts, &data, &data, cause) {
            Some(packet) => {
                Seen::Packet(crate::sighting::Packet { fragments: self.frames, ..packet })
            }
            None if first.is_none() => Seen::Unread(Unread::Headless {
                src: hosts.src,
                dst: hosts.dst,
                frames: self.frames,
            }),
            None if self.cut_at.is_some() => Seen::Unread(Unread::CutHeaders),
            None => Seen::Unread(Unread::DamagedHeaders),
        };
        (data, seen)
    }
}
