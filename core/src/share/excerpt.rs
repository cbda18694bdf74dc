//! Which frames must go with the selected datagrams.

use std::collections::{BTreeMap, VecDeque};
use std::net::{IpAddr, SocketAddr};

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::base::flow::{Flow, Hosts};
use crate::base::limits;
use crate::base::maps::Capped;
use crate::base::origin::{FrameId, Origin};
use crate::base::protocol::Aside;
use crate::base::time::Timestamp;
use crate::inspect::Inspected;
use crate::loti::traffic::Discovery;
use crate::loti::wire::Kind;

/// This many earlier notifications in one direction show a node's beat, and whether the node hears its neighbor.
const LEAST_HISTORY: usize = 8;
const HISTORY: usize = 2 * LEAST_HISTORY;
/// This many first bytes tell a datagram from the other datagrams of its flow.
const HEAD: usize = 85;
/// An ICMP error comes within this many datagrams of the datagram that it is about.
const HEADS: usize = 64;
/// How many of the latest notifications are searched for a notification between other hosts.
const LATEST: usize = 64;
/// A host that is silent for this long may be switched off. A cut that ends this much before its capture
/// is too short.
const LONG: i64 = 3 * Timestamp::SECOND;

/// Numbers from 0 up, at a bit each.
#[derive(Clone, Default)]
struct Bits(Vec<u64>);

impl Bits {
    /// Returns whether the frame is new.
    fn insert(&mut self, number: u64) -> bool {
        let (is_new, word) = (!self.contains(number), (number / 64) as usize);
        self.0.resize(self.0.len().max(word + 1), 0);
        self.0[word] |= 1 << (number % 64);
        is_new
    }

    fn contains(&self, number: u64) -> bool {
        self.0.get((number / 64) as usize).is_some_and(|word| word >> (number % 64) & 1 == 1)
    }
}

/// Some frames of some inputs.
#[derive(Clone, Default)]
pub struct FrameSet(HashMap<u32, Bits>);

impl FrameSet {
    /// Whether the frame is new.
    pub fn insert(&mut self, id: FrameId) -> bool {
        self.0.entry(id.input).or_default().insert(id.frame)
    }

    /// Whether the set has no frame.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the set has this frame.
    pub fn contains(&self, id: FrameId) -> bool {
        self.0.get(&id.input).is_some_and(|frames| frames.contains(id.frame))
    }
}

/// A notification that is not selected, or an ICMP error about such a notification.
#[derive(Clone, Copy)]
struct Spare {
    /// How many packets came before it.
    serial: u64,
    frame: FrameId,
    time: Option<Timestamp>,
}

/// The start of a datagram that an ICMP error may yet quote.
struct Head {
    bytes: SmallVec<[u8; 96]>,
    is_selected: bool,
    discovery: Option<u32>,
}

/// One direction between two addresses.
#[derive(Default)]
struct Link {
    has_gossip: bool,
    spare: VecDeque<Spare>,
    /// The latest comes first.
    heads: VecDeque<Head>,
}

#[derive(Default)]
struct Host {
    last_heard: Option<Timestamp>,
    /// When a selected datagram last went from or to this host.
    last_selected: Option<Timestamp>,
}

/// Picks the frames of a cut. The excerpt must be told of all that the inspector observes, in order.
pub struct Excerpt {
    kept: FrameSet,
    /// By the frame that stands for an IP packet.
    fragments: HashMap<FrameId, Vec<FrameId>>,
    links: Capped<Flow, Link>,
    /// The links with gossip, by each of their ends.
    links_at: HashMap<SocketAddr, Vec<Flow>>,
    hosts: Capped<IpAddr, Host>,
    latest: VecDeque<(Flow, Spare)>,
    /// The selected queries that are not over, each with the serial of its first packet.
    open: BTreeMap<u32, u64>,
    /// The queries with a datagram that is not selected.
    partial: Bits,
    serial: u64,
}

impl Default for Excerpt {
    fn default() -> Self {
        let (kept, fragments, links_at, latest, open, partial, serial) = Default::default();
        let (links, hosts) = (Capped::new(limits::LINKS), Capped::new(limits::ENDPOINTS));
        Self { kept, fragments, links, links_at, hosts, latest, open, partial, serial }
    }
}

impl Excerpt {
    /// Puts a frame into the cut, with its fragments.
    pub fn keep(&mut self, origin: Origin) {
        if let Some(frame) = origin.frame_id() {
            self.kept.insert(frame);
        }
    }

    /// Takes each packet, selected or not.
    pub fn packet(&mut self, inspected: &Inspected) {
        let &Inspected { origin, selected, ref packet, .. } = inspected;
        let Some((loti, flow)) = inspected.loti().zip(packet.flow()) else { return };
        self.serial += 1;
        if let Some(host) = self.hosts.entry(flow.src.ip()) {
            host.last_heard = origin.time;
        }
        match loti.context.query.discovery {
            Some(number) if selected => _ = self.open.entry(number).or_insert(self.serial),
            Some(number) => _ = self.partial.insert(number.into()),
            None => {}
        }
        if !selected && Kind::of(&packet.payload) == Some(Kind::Notification) {
            return self.add_spare(flow, origin);
        } else if let Some(link) = self.links.entry(flow) {
            link.heads.truncate(HEADS - 1);
            let bytes = packet.payload[..packet.payload.len().min(HEAD)].into();
            link.heads.push_front(Head {
                bytes,
                is_selected: selected,
                discovery: loti.context.query.discovery,
            });
        }
        if !selected {
            return;
        }
        self.keep(origin);
        for end in [flow.src, flow.dst] {
            self.hosts.entry(end.ip()).into_iter().for_each(|it| it.last_selected = origin.time);
        }
        // This link's gossip shows that a damaged datagram is LOTI, and whether the two ends hear each other.
        if inspected.findings().next().is_some() || loti.context.comparison.accuses {
            self.keep_gossip(&[flow, flow.reversed()], self.serial);
        }
        // A skewed clock shows against the announcements of its clock events.
        for &(_, frame) in
            loti.context.comparison.announced.iter().filter(|_| loti.context.comparison.accuses)
        {
            self.kept.insert(FrameId { input: origin.input, frame });
        }
    }

    /// Takes each frame that is no packet.
    pub fn aside(&mut self, origin: Origin, aside: &Aside) {
        match aside {
            Aside::Fragments(parts) => {
                if let Some(whole) = origin.frame_id() {
                    self.fragments.entry(whole).or_default().extend(parts);
                }
            }
            Aside::Icmp(error, quoted) => {
                let quoted = &quoted[..quoted.len().min(HEAD)];
                // Like the analysis, this takes the error to be about the latest datagram that starts
                // with these bytes.
                let mut heads = self.links.get(&error.about).into_iter().flat_map(|it| &it.heads);
                if let Some(head) =
                    heads.find(|it| it.bytes.starts_with(quoted)).filter(|it| it.is_selected)
                {
                    // Gossip must show that the query was over when the error came.
                    if head.discovery.is_some_and(|it| !self.open.contains_key(&it)) {
                        self.keep_gossip(&[error.about, error.about.reversed()], self.serial);
                    }
                    self.keep(origin);
                } else if matches!(Kind::of(quoted), Some(Kind::Notification) | None) {
                    self.add_spare(error.about, origin);
                }
            }
            // Only these lookups show that a silent host's neighbors still try to reach it.
            Aside::Lookup(Hosts { dst, .. }) => {
                let is_silent = |host: &Host| !is_recent(host.last_heard, origin.time);
                if self.hosts.get(dst).is_some_and(|it| it.last_selected.is_some() && is_silent(it))
                {
                    self.keep(origin);
                }
            }
        }
    }

    /// Whether either host has sent LOTI, or has been sent a selected datagram.
    pub fn knows(&self, hosts: Hosts) -> bool {
        [hosts.src, hosts.dst].iter().any(|host| self.hosts.get(host).is_some())
    }

    /// Whether both hosts have just had a part in selected datagrams.
    pub fn concerns(&self, hosts: Hosts, time: Option<Timestamp>) -> bool {
        let is_in = |host| self.hosts.get(host).is_some_and(|it| is_recent(it.last_selected, time));
        is_in(&hosts.src) && is_in(&hosts.dst)
    }

    /// Takes each selected query as it ends, and returns whether the whole query is selected. Only then
    /// is the gossip kept that its outcome rests on.
    pub fn discovery(&mut self, discovery: &Discovery) -> bool {
        let since = self.open.remove(&discovery.number);
        let Some(since) = since.filter(|_| !self.partial.contains(discovery.number.into())) else {
            return false;
        };
        let flows = discovery.hops.iter().filter_map(|hop| hop.flow);
        let ends: HashSet<_> = flows.flat_map(|flow| [flow.src, flow.dst]).collect();
        let links = ends.iter().filter_map(|end| self.links_at.get(end));
        let links = links.flat_map(|all| all.iter().rev().take(2 * limits::NEIGHBORS.most));
        let links: Vec<_> = links.copied().collect();
        let reach = self.keep_gossip(&links, since);
        if discovery.ending.outcome.is_failure() {
            // The cut must show that the capture went on, and that it is of more than one host.
            let is_apart =
                |(flow, _): &&(Flow, _)| !ends.contains(&flow.src) && !ends.contains(&flow.dst);
            let is_flood = discovery.hops.iter().any(|hop| hop.hop_limit != 0);
            let last = self.latest.front().filter(|(_, it)| !is_recent(reach, it.time));
            for (_, spare) in
                self.latest.iter().find(is_apart).filter(|_| is_flood).into_iter().chain(last)
            {
                self.kept.insert(spare.frame);
            }
        }
        true
    }

    /// All frames of the cut and, for each frame with a fragment, the frame that stands for its IP packet.
    pub fn finish(mut self) -> (FrameSet, HashMap<FrameId, FrameId>) {
        let mut wholes = HashMap::default();
        let mut due: Vec<_> =
            self.fragments.keys().copied().filter(|it| self.kept.contains(*it)).collect();
        // A fragment inside a tunnel may itself have come in fragments.
        while let Some(whole) = due.pop() {
            for part in self.fragments.remove(&whole).unwrap_or_default() {
                wholes.entry(part).or_insert(whole);
                due.extend(self.kept.insert(part).then_some(part));
            }
        }
        (self.kept, wholes)
    }

    fn add_spare(&mut self, flow: Flow, origin: Origin) {
        let Some(frame) = origin.frame_id() else { return };
        let spare = Spare { serial: self.serial, frame, time: origin.time };
        self.latest.truncate(LATEST - 1);
        self.latest.push_front((flow, spare));
        let needed_from = self.open.values().next().copied().unwrap_or(u64::MAX);
        let Some(link) = self.links.entry(flow) else { return };
        if !std::mem::replace(&mut link.has_gossip, true) {
            [flow.src, flow.dst]
                .into_iter()
                .for_each(|end| self.links_at.entry(end).or_default().push(flow));
        }
        link.spare.push_back(spare);
        while link.spare.get(HISTORY).is_some_and(|it| it.serial < needed_from) {
            link.spare.pop_front();
        }
    }

    /// Keeps the links' gossip from a little before `since`, and returns the time of the latest
    /// notification. Where they can, all links start at one moment, so that no node seems to start late.
    fn keep_gossip(&mut self, links: &[Flow], since: u64) -> Option<Timestamp> {
        let before = |link: &Link, serial| link.spare.partition_point(|it| it.serial < serial);
        let start_of =
            |link: &Link| Some(link.spare.get(before(link, since).checked_sub(HISTORY)?)?.serial);
        let start =
            links.iter().filter_map(|flow| start_of(self.links.get(flow)?)).max().unwrap_or(0);
        let mut reach = None;
        for flow in links {
            let Some(link) = self.links.get_mut(flow) else { continue };
            let first = before(link, start).min(before(link, since).saturating_sub(LEAST_HISTORY));
            for it in link.spare.drain(first..) {
                self.kept.insert(it.frame);
                reach = reach.max(it.time);
            }
        }
        reach
    }
}

fn is_recent(then: Option<Timestamp>, now: Option<Timestamp>) -> bool {
    then.zip(now).is_some_and(|(then, now)| now.since(then) < LONG)
}
