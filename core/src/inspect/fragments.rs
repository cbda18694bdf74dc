//! IP reassembly, in any order and in bounded memory, and what it means when a part never comes.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use etherparse::defrag::IpDefragBuf;
use etherparse::{IpFragOffset, IpNumber};
use foldhash::{HashMap, HashSet};

use super::step::{Recognised, Step, StepContent, Ticket};
use crate::base::arrival::{Arrival, Fragment, FragmentKey};
use crate::base::ip::IpPayload;
use crate::base::limits::{self, Limit};
use crate::base::origin::Origin;
use crate::base::packet::Loss;
use crate::base::time::Timestamp;
use crate::base::unread::Unread;

/// How long Linux waits for the rest of a datagram.
const TIMEOUT: i64 = 30 * Timestamp::SECOND;
/// How many whole datagrams are kept to tell a repeated fragment from a new one.
const REMEMBERED: usize = 16;

/// An input, and a packet in it.
type PacketKey = (u32, FragmentKey);

#[derive(Clone, Default)]
pub(super) struct Reassembly {
    /// By order of arrival.
    pending: BTreeMap<u64, Pending>,
    arrival_of: HashMap<PacketKey, u64>,
    arrivals: u64,
    bytes: usize,
    completed: VecDeque<(PacketKey, Bytes)>,
    /// The inputs that have a fragment other than a first.
    with_later_fragments: HashSet<u32>,
}

#[derive(Clone)]
struct Pending {
    key: PacketKey,
    buffer: IpDefragBuf,
    /// Where the first byte that the snap length cut stands.
    cut_at: Option<usize>,
    origin: Origin,
    frames: u16,
    /// Its place in the output, should it never complete. A mere repeat of fragments has none.
    ticket: Option<Ticket>,
}

/// An IP packet that never came whole.
pub(super) struct Lost {
    pub origin: Origin,
    pub ticket: Option<Ticket>,
    /// What can be made of its start.
    pub rest: Arrival,
}

impl Reassembly {
    /// Gives the payload, once all its parts are there.
    pub fn add(
        &mut self,
        origin: Origin,
        fragment: &Fragment,
        emit: &mut dyn FnMut(Step<Recognised>),
    ) -> Option<IpPayload> {
        let key = (origin.input, fragment.key);
        self.with_later_fragments.extend((fragment.offset > 0).then_some(origin.input));
        let repeats = self.completed.iter().any(|(other, whole)| {
            *other == key
                && whole
                    .get(fragment.offset..)
                    .is_some_and(|rest| rest.starts_with(&fragment.bytes))
        });
        let arrival = *self.arrival_of.entry(key).or_insert_with(|| {
            self.arrivals += 1;
            self.arrivals
        });
        let pending = self.pending.entry(arrival).or_insert_with(|| Pending::new(key, origin));
        if pending.ticket.is_none() && !repeats {
            pending.origin = origin;
            emit(Step::new(origin, StepContent::Reserve(*pending.ticket.insert(Ticket(arrival)))));
        }
        self.bytes -= pending.buffer.data().len();
        let fault = pending.add(fragment);
        self.bytes += pending.buffer.data().len();
        if let Err(unread) = fault {
            emit(Step::new(origin, StepContent::Unread(unread)));
        }
        let pending = pending.buffer.is_complete().then(|| self.remove(arrival))??;
        emit(Step { redeems: pending.ticket, ..Step::new(origin, StepContent::Nothing) });
        let loss = pending.cut_at.map_or(Loss::Overstated, |_| Loss::Snapped);
        let payload = pending.into_payload(loss);
        self.completed.truncate(REMEMBERED - 1);
        self.completed.push_front((key, payload.bytes.clone()));
        Some(payload)
    }

    /// The oldest, if its time is up.
    pub fn expired(&mut self, now: Option<Timestamp>) -> Option<Lost> {
        let (&arrival, oldest) = self.pending.first_key_value()?;
        (now?.since(oldest.origin.time?) > TIMEOUT).then(|| self.give_up(arrival))?
    }

    /// The oldest, if there are too many.
    pub fn excess(&mut self) -> Option<(Limit, Lost)> {
        let uses = [(limits::FRAGMENTED, self.pending.len()), (limits::FRAGMENT_BYTES, self.bytes)];
        let (limit, _) = uses.into_iter().find(|(limit, used)| *used > limit.most)?;
        Some((limit, self.give_up(*self.pending.first_key_value()?.0)?))
    }

    pub fn end_input(&mut self, input: u32) -> Vec<Lost> {
        let own = self.pending.iter().filter(|(_, pending)| pending.origin.input == input);
        let arrivals: Vec<_> = own.map(|(arrival, _)| *arrival).collect();
        arrivals.into_iter().filter_map(|arrival| self.give_up(arrival)).collect()
    }

    fn remove(&mut self, arrival: u64) -> Option<Pending> {
        let pending = self.pending.remove(&arrival)?;
        self.arrival_of.remove(&pending.key);
        self.bytes -= pending.buffer.data().len();
        Some(pending)
    }

    fn give_up(&mut self, arrival: u64) -> Option<Lost> {
        let pending = self.remove(arrival)?;
        let Pending { origin, ticket, frames, key: (_, FragmentKey { hosts, .. }), .. } = pending;
        let has_start = pending.buffer.sections().iter().any(|section| section.start == 0);
        let is_snapped = pending.cut_at.is_some();
        let loss = if self.with_later_fragments.contains(&origin.input) {
            Loss::LostFragment
        } else {
            Loss::Filtered
        };
        let rest = match pending.into_payload(loss).arrival() {
            _ if ticket.is_none() => Arrival::Time,
            _ if !has_start => Arrival::Unread(Unread::Headless { hosts, frames }),
            Arrival::Unread(_) => Arrival::Unread(Unread::headers(is_snapped)),
            rest => rest,
        };
        Some(Lost { origin, ticket, rest })
    }
}

impl Pending {
    fn new(key: PacketKey, origin: Origin) -> Self {
        let buffer = IpDefragBuf::new(IpNumber::UDP, Vec::new(), Vec::new());
        Self { key, buffer, cut_at: None, origin, frames: 0, ticket: None }
    }

    fn add(&mut self, fragment: &Fragment) -> Result<(), Unread> {
        let start = fragment.offset;
        let end = start + fragment.length;
        let sections = self.buffer.sections();
        if !fragment.more && sections.iter().any(|section| usize::from(section.end) > end) {
            return Err(Unread::BadFragment);
        }
        let mut bytes = fragment.bytes.to_vec();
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
        let offset = IpFragOffset::try_new((start / 8) as u16).map_err(|_| Unread::BadFragment)?;
        self.buffer.add(offset, fragment.more, &bytes).map_err(|_| Unread::BadFragment)?;
        self.frames = self.frames.saturating_add(1);
        if fragment.bytes.len() < fragment.length {
            let cut_at = start + fragment.bytes.len();
            self.cut_at = Some(self.cut_at.map_or(cut_at, |earlier| earlier.min(cut_at)));
        }
        if conflict { Err(Unread::BadFragment) } else { Ok(()) }
    }

    /// The bytes up to the first that is missing.
    fn into_payload(self, loss: Loss) -> IpPayload {
        let (mut data, sections) = self.buffer.take_bufs();
        let length = data.len();
        let first = sections.iter().find(|section| section.start == 0);
        data.truncate(
            first.map_or(0, |first| first.end.into()).min(self.cut_at.unwrap_or(usize::MAX)),
        );
        let hosts = self.key.1.hosts;
        IpPayload {
            hosts,
            number: IpNumber::UDP,
            bytes: data.into(),
            length,
            loss,
            fragments: self.frames,
        }
    }
}
