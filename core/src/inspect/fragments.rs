//! IP reassembly, in any order and in bounded memory, and what it means when a part never comes.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use etherparse::defrag::IpDefragBuf;
use etherparse::{IpFragOffset, IpNumber};
use foldhash::HashMap;

use super::step::{Step, StepContent, Ticket};
use crate::base::arrival::{Fragment, FragmentKey};
use crate::base::flow::Hosts;
use crate::base::layers::{IpPayload, Way};
use crate::base::limits::{self, Limit};
use crate::base::origin::{FrameId, Origin};
use crate::base::packet::Loss;
use crate::base::time::Timestamp;
use crate::base::unread::Unread;

/// How long Linux waits for the rest of a datagram: over IPv4, and over IPv6.
const TIMEOUTS: [i64; 2] = [30 * Timestamp::SECOND, 60 * Timestamp::SECOND];
/// This many first fragments without any later fragment are the work of a capture filter, and not chance.
const LONE_FIRSTS: u32 = 3;
/// How many whole datagrams are kept to tell a repeated fragment from a new one.
const REMEMBERED: usize = 16;

/// A capture, and a packet in it.
type PacketKey = (u32, FragmentKey);
/// Which of the two timeouts a packet has, and its place in the order of arrival.
type Place = (usize, u64);

#[derive(Clone, Default)]
pub(super) struct Reassembly {
    pending: BTreeMap<Place, Pending>,
    places: HashMap<PacketKey, Place>,
    arrivals: u64,
    bytes: usize,
    completed: VecDeque<(PacketKey, Bytes)>,
    /// For each capture, how many first fragments it has; `None` once it has a later fragment.
    lone_firsts: HashMap<u32, Option<u32>>,
    lists_frames: bool,
}

#[derive(Clone)]
struct Pending {
    key: PacketKey,
    buffer: IpDefragBuf,
    /// Where the first byte that the snap length cut stands.
    cut_at: Option<usize>,
    origin: Origin,
    frames: u16,
    listed: Vec<FrameId>,
    tunnels: u8,
    /// The datagram's place in the output, in case it never completes. Fragments that merely repeat a
    /// whole datagram get no place.
    ticket: Option<Ticket>,
}

/// An IP packet that never came whole.
pub(super) struct Lost {
    pub origin: Origin,
    pub ticket: Option<Ticket>,
    pub rest: Remains,
    /// Empty unless frames are listed.
    pub frames: Vec<FrameId>,
}

pub(super) enum Remains {
    Start {
        payload: IpPayload,
        is_snapped: bool,
    },
    Unread(Unread),
    /// The fragments merely repeated a whole datagram.
    Nothing,
}

/// The step that lists an IP packet's frames, if they were asked for.
pub(super) fn listing(origin: Origin, frames: Vec<FrameId>) -> Step {
    Step::new(match frames.is_empty() {
        true => StepContent::Nothing,
        false => StepContent::Fragments(origin, frames),
    })
}

impl Reassembly {
    pub fn new(lists_frames: bool) -> Self {
        Self { lists_frames, ..Self::default() }
    }

    /// Gives the payload, once all its parts are there.
    pub fn add(
        &mut self,
        origin: Origin,
        fragment: &Fragment,
        steps: &mut Vec<Step>,
    ) -> Option<IpPayload> {
        let key = (origin.capture, fragment.key);
        let firsts = self.lone_firsts.entry(origin.capture).or_insert(Some(0));
        let is_new = !self.places.contains_key(&key);
        *firsts =
            firsts.filter(|_| fragment.offset == 0).map(|it| it.saturating_add(is_new.into()));
        let repeats = self.completed.iter().any(|(other, whole)| {
            *other == key
                && whole
                    .get(fragment.offset..)
                    .is_some_and(|rest| rest.starts_with(&fragment.bytes))
        });
        let place = *self.places.entry(key).or_insert_with(|| {
            self.arrivals += 1;
            (fragment.key.hosts.src.is_ipv6().into(), self.arrivals)
        });
        let pending = self.pending.entry(place).or_insert_with(|| Pending::new(key, origin));
        if pending.ticket.is_none() && !repeats {
            pending.origin = origin;
            steps.push(Step::new(StepContent::Reserve(*pending.ticket.insert(Ticket(place.1)))));
        }
        pending.listed.extend(origin.frame_id().filter(|_| self.lists_frames));
        self.bytes -= pending.buffer.data().len();
        let fault = pending.add(fragment);
        self.bytes += pending.buffer.data().len();
        if let Err(unread) = fault {
            steps.push(Step::new(StepContent::Unread(origin, unread)));
        }
        let mut pending = pending.buffer.is_complete().then(|| self.remove(place))??;
        steps.push(Step {
            redeems: pending.ticket,
            ..listing(origin, std::mem::take(&mut pending.listed))
        });
        let loss = pending.cut_at.map_or(Loss::Overstated, |_| Loss::Snapped);
        let payload = pending.into_payload(loss);
        self.completed.truncate(REMEMBERED - 1);
        self.completed.push_front((key, payload.bytes.clone()));
        Some(payload)
    }

    /// The oldest waiting packet over IPv4, and the oldest over IPv6.
    fn oldest(&self) -> impl Iterator<Item = (Place, &Pending)> {
        let first = |family| self.pending.range((family, 0)..(family + 1, 0)).next();
        (0..TIMEOUTS.len()).filter_map(first).map(|(place, pending)| (*place, pending))
    }

    pub fn awaited_hosts(&self) -> Vec<Hosts> {
        let newest =
            |family| self.pending.range((family, 0)..(family + 1, 0)).rev().take(REMEMBERED);
        let mut hosts = Vec::new();
        for (_, pending) in (0..TIMEOUTS.len()).flat_map(newest) {
            hosts.extend(Some(pending.key.1.hosts).filter(|it| !hosts.contains(it)));
        }
        hosts
    }

    /// A waiting packet whose time is up.
    #[inline(always)]
    pub fn expired(&mut self, now: Option<Timestamp>) -> Option<Lost> {
        let now = now.filter(|_| !self.pending.is_empty())?;
        let (place, _) = self.oldest().find(|((family, _), pending)| {
            pending.origin.time.is_some_and(|then| now.since(then) > TIMEOUTS[*family])
        })?;
        self.give_up(place, false)
    }

    /// The oldest waiting packet, if too many wait.
    pub fn excess(&mut self) -> Option<(Limit, Lost)> {
        let uses = [(limits::FRAGMENTED, self.pending.len()), (limits::FRAGMENT_BYTES, self.bytes)];
        let (limit, _) = uses.into_iter().find(|(limit, used)| *used > limit.most)?;
        let (place, _) = self.oldest().min_by_key(|((_, arrival), _)| *arrival)?;
        Some((limit, self.give_up(place, false)?))
    }

    /// `last` is the capture's last frame.
    pub fn end_capture(&mut self, last: Origin) -> Vec<Lost> {
        let own = self.pending.iter().filter(|(_, it)| it.origin.capture == last.capture);
        let went_on = |origin: Origin| (origin.input, origin.frame) != (last.input, last.frame);
        let own: Vec<_> = own.map(|(place, it)| (*place, went_on(it.origin))).collect();
        own.into_iter().filter_map(|(place, went_on)| self.give_up(place, went_on)).collect()
    }

    fn remove(&mut self, place: Place) -> Option<Pending> {
        let pending = self.pending.remove(&place)?;
        self.places.remove(&pending.key);
        self.bytes -= pending.buffer.data().len();
        Some(pending)
    }

    /// `all_is_seen` says that the capture has ended, and that it did not end just where the missing
    /// fragments were due.
    fn give_up(&mut self, place: Place, all_is_seen: bool) -> Option<Lost> {
        let mut pending = self.remove(place)?;
        let listed = std::mem::take(&mut pending.listed);
        let Pending { origin, ticket, frames, key: (_, FragmentKey { hosts, .. }), .. } = pending;
        let has_start = pending.buffer.sections().iter().any(|section| section.start == 0);
        let is_snapped = pending.cut_at.is_some();
        let loss = match self.lone_firsts.get(&origin.capture).copied().flatten() {
            Some(count) if all_is_seen || count >= LONE_FIRSTS => Loss::Filtered,
            Some(_) => Loss::FirstOnly,
            None => Loss::LostFragment,
        };
        let rest = match (ticket, has_start) {
            (None, _) => Remains::Nothing,
            (_, false) => Remains::Unread(Unread::Headless { hosts, frames }),
            (_, true) => Remains::Start { payload: pending.into_payload(loss), is_snapped },
        };
        Some(Lost { origin, ticket, rest, frames: listed })
    }
}

impl Pending {
    fn new(key: PacketKey, origin: Origin) -> Self {
        let buffer = IpDefragBuf::new(IpNumber::UDP, Vec::new(), Vec::new());
        Self {
            key,
            buffer,
            cut_at: None,
            origin,
            frames: 0,
            listed: Vec::new(),
            tunnels: 0,
            ticket: None,
        }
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
        self.frames = self.frames.saturating_add(fragment.frames);
        self.tunnels = self.tunnels.max(fragment.tunnels);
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
        let FragmentKey { hosts, protocol, vlan, .. } = self.key.1;
        let way = Way { vlan, loss, tunnels: self.tunnels, fragments: self.frames };
        IpPayload { hosts, number: protocol.into(), bytes: data.into(), length, way }
    }
}
