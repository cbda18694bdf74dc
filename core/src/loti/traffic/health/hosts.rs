//! The nodes as an operator knows them. A host stays the same host when it gets a new key or a new address.

use std::net::SocketAddr;
use std::ops::{Index, IndexMut};

use foldhash::HashMap;

use super::losing::Losing;
use crate::base::flow::{self, Flow};
use crate::base::limits::{self, Limit};
use crate::base::origin::Origin;
use crate::loti::traffic::beat::Beat;
use crate::loti::traffic::mark::Mark;
use crate::loti::wire::{NodeId, Timestamp};

/// A link that has been quiet for this many of its sender's ticks is no longer used.
const LINK_PATIENCE: i64 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct HostId(u32);

#[derive(Clone)]
pub(super) struct Host {
    /// `None` until the host has spoken.
    pub node: Option<NodeId>,
    /// The host's previous id, and the first packet with its present id.
    pub former: Option<(NodeId, Origin)>,
    /// Where a neighbor last reached the host, or else where the host first spoke from.
    pub address: SocketAddr,
    /// The host's last notification, and the time of its first.
    pub last: Option<Origin>,
    pub first: Option<Timestamp>,
    /// When a neighbor last echoed a new hash of this host.
    pub vouched: Option<Timestamp>,
    pub beat: Beat,
    /// The ticks of chain 0: how many there were, how many under the present id, and the latest few hashes.
    pub ticks: u64,
    pub ticks_as_node: u64,
    pub recent: [Mark; 8],
    /// When chain 0 last ticked, and how long after the tick before.
    pub last_tick: Option<(Timestamp, i64)>,
    /// When the host's ticks last fell out of step, as they do after a restart.
    pub stumbled: Option<Timestamp>,
    /// When the host began its clock anew.
    pub reborn: Option<Origin>,
    /// When the host stopped echoing a neighbor's hash, if no coarser chain has ticked since.
    pub forgot: Option<Timestamp>,
    /// The latest offset that was measured, and when.
    pub clock_offset: Option<(i64, Timestamp)>,
    pub links: Vec<Link>,
}

/// A host's notifications of chain 0 to one address.
#[derive(Clone)]
pub(super) struct Link {
    pub dst: SocketAddr,
    pub peer: Option<HostId>,
    /// Where the notifications come from, and since when.
    pub src: (SocketAddr, Origin),
    pub last: Timestamp,
    /// How often the host had ticked at the last notification. Unlike the time, that count never jumps.
    pub own_ticks: u64,
    /// The peer's hash that the last notification echoed, and how often the peer had ticked by then.
    pub echo: Option<Mark>,
    pub peer_ticks: u64,
    /// How many notifications in a row echoed no new hash although the peer had ticked, and the first of them.
    pub stale: u32,
    pub stale_since: Origin,
    pub losses: Losses,
    /// Whether the host has echoed a hash that the peer made since the capture began.
    pub has_heard: bool,
    /// The capture that last showed the link, and when the link last got an ICMP error.
    pub capture: u32,
    pub refused: Option<Timestamp>,
    /// The loss in what the host sends, before the capturing host, and in what it is sent, after the capturing host.
    pub outbound: Losing,
    pub inbound: Losing,
}

/// How many notifications were lost, of how many.
#[derive(Clone, Copy, Default)]
pub(super) struct Losses {
    pub lost: u64,
    pub all: u64,
}

impl Losses {
    pub fn share(self) -> f64 {
        self.lost as f64 / (self.all + 10) as f64
    }
}

impl Host {
    /// The links on which the host still sends.
    pub fn active(&self) -> impl Iterator<Item = &Link> + Clone {
        let patience = self.beat.get().unwrap_or(i64::MAX).saturating_mul(LINK_PATIENCE);
        let last = self.last.and_then(|last| last.time).unwrap_or_default();
        self.links.iter().filter(move |link| {
            last.since(link.last) <= patience || self.ticks <= link.own_ticks + 1
        })
    }

    pub fn link_to(&self, peer: HostId) -> Option<&Link> {
        self.active().filter(|link| link.peer == Some(peer)).max_by_key(|link| link.last)
    }

    /// The host's whole id, as a flag takes it.
    pub fn id(&self) -> String {
        self.node.map_or("ID".into(), |node| node.to_string())
    }
}

#[derive(Clone, Default)]
pub(super) struct Hosts {
    hosts: Vec<Host>,
    by_node: HashMap<NodeId, HostId>,
    by_address: HashMap<SocketAddr, HostId>,
    /// Who has a link to each address.
    senders: HashMap<SocketAddr, Vec<HostId>>,
    links: usize,
    /// For the two ends of each link, when the sender last asked for the receiver's link address.
    pub lookups: HashMap<flow::Hosts, Option<Timestamp>>,
    /// On all links together.
    pub losses: Losses,
    pub reached: Option<Limit>,
}

impl Index<HostId> for Hosts {
    type Output = Host;

    fn index(&self, id: HostId) -> &Host {
        &self.hosts[id.0 as usize]
    }
}

impl IndexMut<HostId> for Hosts {
    fn index_mut(&mut self, id: HostId) -> &mut Host {
        &mut self.hosts[id.0 as usize]
    }
}

impl Hosts {
    pub fn all(&self) -> impl Iterator<Item = (HostId, &Host)> {
        (0..).map(HostId).zip(&self.hosts)
    }

    pub fn at(&self, address: SocketAddr) -> Option<HostId> {
        self.by_address.get(&address).copied()
    }

    /// The host that has this id, or had it.
    pub fn of(&self, node: NodeId) -> Option<HostId> {
        self.by_node.get(&node).copied()
    }

    pub fn senders_to(&self, address: SocketAddr) -> &[HostId] {
        self.senders.get(&address).map_or(&[], Vec::as_slice)
    }

    fn has_room(&mut self, limit: Limit, used: usize) -> bool {
        self.reached = self.reached.or((used >= limit.most).then_some(limit));
        used < limit.most
    }

    /// The host at this address. A new host is made if there is none.
    pub fn place(&mut self, address: SocketAddr) -> Option<HostId> {
        if self.at(address).is_none() && self.has_room(limits::NODES, self.by_address.len()) {
            self.by_address.insert(address, HostId(self.hosts.len() as u32));
            self.hosts.push(Host {
                node: None,
                former: None,
                address,
                last: None,
                first: None,
                vouched: None,
                beat: Beat::default(),
                ticks: 0,
                ticks_as_node: 0,
                recent: [0; 8],
                last_tick: None,
                stumbled: None,
                reborn: None,
                forgot: None,
                clock_offset: None,
                links: Vec::new(),
            });
        }
        self.at(address)
    }

    /// The host that a notification is from. It is found by its id if that is known, and else by its address.
    pub fn speaker(&mut self, node: NodeId, address: SocketAddr, origin: Origin) -> Option<HostId> {
        let there = self.at(address);
        if there.is_some_and(|id| self[id].node == Some(node)) {
            return there;
        }
        let id = match self.of(node) {
            Some(id) if self.has_room(limits::NODES, self.by_address.len()) => id,
            None if self.has_room(limits::NODES, self.by_node.len()) => self.place(address)?,
            _ => return None,
        };
        self.by_address.insert(address, id);
        self.by_node.insert(node, id);
        let host = &mut self[id];
        if let Some(former) = host.node.replace(node).filter(|former| *former != node) {
            (host.former, host.ticks_as_node) = (Some((former, origin)), 0);
        }
        Some(id)
    }

    /// When the link's sender last tried to send on it. Nothing reaches the wire while there is no
    /// route, or while the receiver's host does not answer ARP.
    pub fn last_try(&self, link: &Link) -> Timestamp {
        let lookup = self.lookups.get(&flow::Hosts { src: link.src.0.ip(), dst: link.dst.ip() });
        lookup.copied().flatten().max(link.refused).map_or(link.last, |it| it.max(link.last))
    }

    pub fn link_of(&mut self, flow: Flow) -> Option<&mut Link> {
        let id = self.at(flow.src)?;
        self[id].links.iter_mut().find(|link| link.dst == flow.dst)
    }

    /// The datagrams of `inner` and of its opposite were copies from behind NAT.
    pub fn forget(&mut self, inner: Flow, outer: SocketAddr) {
        if let Some(id) = self.at(inner.src).filter(|id| self[*id].address == inner.src) {
            self[id].address = outer;
        }
        if let Some(remote) = self.at(inner.dst) {
            self[remote].links.retain(|link| link.dst != inner.src);
        }
    }

    /// The link's index among its host's links. A new link is made if there is none.
    pub fn link(
        &mut self,
        id: HostId,
        src: SocketAddr,
        dst: SocketAddr,
        origin: Origin,
    ) -> Option<usize> {
        let count = self[id].links.len();
        if let Some(place) = self[id].links.iter().position(|link| link.dst == dst) {
            return Some(place);
        } else if !self.has_room(limits::LINKS, self.links) || count >= 2 * limits::NEIGHBORS.most {
            return None;
        }
        self.links += 1;
        self.lookups.entry(flow::Hosts { src: src.ip(), dst: dst.ip() }).or_default();
        let senders = self.senders.entry(dst).or_default();
        senders.extend((senders.len() < 2 * limits::NEIGHBORS.most).then_some(id));
        self[id].links.push(Link {
            dst,
            peer: None,
            src: (src, origin),
            last: origin.time?,
            own_ticks: 0,
            echo: None,
            peer_ticks: 0,
            stale: 0,
            stale_since: origin,
            losses: Losses::default(),
            has_heard: false,
            capture: origin.capture,
            refused: None,
            outbound: Losing::default(),
            inbound: Losing::default(),
        });
        Some(count)
    }
}
