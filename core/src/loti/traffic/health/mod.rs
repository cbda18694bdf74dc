//! What broke, where and since when. The rules look for causes, and count symptoms toward those causes.

mod failing;
mod hearing;
mod hosts;
mod incident;
mod ledger;
mod losing;
mod proofs;
mod quality;
mod queries;
mod routes;
mod silence;

pub use incident::{CAUSES, Incident};

use std::collections::BTreeSet;
use std::net::SocketAddr;

use super::condition::Scope;
use super::discovery::Discovery;
use super::sighting::Sighting;
use crate::base::flow::{self, Flow};
use crate::base::limits::{self, Limit};
use crate::base::origin::Origin;
use crate::loti::dissect::Measure;
use crate::loti::evidence::Accusation;
use crate::loti::wire::{Datagram, Kind, Message, NodeId, Timestamp};
use hosts::Hosts;
use ledger::Ledger;

/// The incidents, and the state of the nodes that they rest on.
#[derive(Clone, Default)]
pub struct Health {
    latest_discovery: u32,
    hosts: Hosts,
    ledger: Ledger,
    silence: silence::Silence,
    queries: queries::Queries,
    proofs: proofs::Proofs,
    failing: failing::Failing,
    /// This many of the next queries have been seen already.
    seen_early: usize,
}

/// How one node is doing.
pub struct Vitals {
    /// The node's id.
    pub node: NodeId,
    /// Where the node's neighbors reach it.
    pub address: SocketAddr,
    /// The time of the node's last notification.
    pub last_tick: Timestamp,
    /// Nanoseconds by which the node's clock was last seen to be ahead.
    pub clock_offset: Option<i64>,
}

impl Health {
    /// `datagram` is given if the datagram is whole.
    pub(super) fn see(
        &mut self,
        seen: &Sighting,
        datagram: Option<&Datagram>,
        measure: &Measure,
        clock_offsets: &[(NodeId, i64, Timestamp)],
    ) {
        let Self { hosts, ledger, .. } = self;
        let Some((&flow, now)) = seen.flow.zip(seen.origin.time) else { return };
        if let Some(Datagram { sender, message: Message::Notification(tick), .. }) = datagram {
            if let Some(host) = hosts.speaker(*sender, flow.src, seen.origin) {
                self.silence.hear(host, now, ledger);
                hearing::notification(hosts, ledger, host, (seen.origin, flow), (tick, measure));
            }
        } else if Kind::of(seen.bytes) == Some(Kind::Response) {
            self.proofs.response(hosts, ledger, seen, clock_offsets);
        }
    }

    pub(super) fn accuse(&mut self, accusation: &Accusation) {
        self.proofs.accusation(&self.hosts, &mut self.ledger, accusation);
    }

    pub(super) fn time(&mut self, origin: Origin, is_end: bool) {
        self.silence.check(&self.hosts, &mut self.ledger, origin, is_end);
    }

    /// Queries come in the order in which they began.
    pub(super) fn discovery(&mut self, discovery: &Discovery) {
        self.latest_discovery = discovery.number;
        if let Some(fewer) = self.seen_early.checked_sub(1) {
            self.seen_early = fewer;
            return;
        }
        // The protocol lets a node drop a request for its neighbor's own event, and `lotid` does.
        if discovery.witness.is_some()
            && discovery.answer().is_none()
            && discovery.first_invalid().is_none()
        {
            return;
        }
        self.queries.see(&self.hosts, &mut self.ledger, discovery);
        if self.can_follow(discovery) {
            self.failing.see(&mut self.ledger, discovery);
        }
    }

    /// Whether the capture would show the query's response, or else shows that its asker gave up.
    fn can_follow(&self, discovery: &Discovery) -> bool {
        let hears = |flow: Flow| !self.hosts.senders_to(flow.src).is_empty();
        let gave_up =
            discovery.tries().is_some_and(|it| it.gave_up()) && self.hosts.all().next().is_some();
        gave_up
            || discovery.first_hops().any(|hop| hop.reply.is_some() || hop.flow.is_some_and(hears))
    }

    /// A datagram on this flow has caused an ICMP error.
    pub(super) fn refusal(&mut self, flow: Flow, now: Timestamp) {
        if let Some(link) = self.hosts.link_of(flow) {
            link.refused = Some(now);
        }
    }

    /// One host has asked for the link address of another.
    pub(super) fn lookup(&mut self, pair: flow::Hosts, now: Timestamp) {
        if let Some(last) = self.hosts.lookups.get_mut(&pair) {
            *last = Some(now);
        }
    }

    /// The datagrams of `inner` were copies from behind NAT of those from `outer`.
    pub(super) fn forget(&mut self, inner: Flow, outer: SocketAddr) {
        self.hosts.forget(inner, outer);
    }

    /// What follows is of another moment. Only the incidents stay, with what the `ended` queries add.
    pub(super) fn start_afresh<'a>(&mut self, ended: impl Iterator<Item = &'a Discovery>) {
        let seen_early = ended.map(|discovery| self.discovery(discovery)).count();
        self.ledger.start_afresh();
        let (ledger, latest_discovery) = (std::mem::take(&mut self.ledger), self.latest_discovery);
        *self = Self { ledger, latest_discovery, seen_early, ..Self::default() };
    }

    /// Every link that is in use at the end must have been seen to work in both directions.
    pub(super) fn scope(&self) -> Scope {
        let (hosts, mut pairs, mut doubts) = (&self.hosts, BTreeSet::new(), [None, None, None]);
        for (id, host) in hosts.all() {
            for link in host.active() {
                let peer = link.peer.or(hosts.at(link.dst));
                let back = peer
                    .into_iter()
                    .flat_map(|peer| &hosts[peer].links)
                    .filter(|it| it.peer == Some(id) || hosts.at(it.dst) == Some(id));
                let (from, to) = (host.address, peer.map_or(link.dst, |peer| hosts[peer].address));
                // A node that has left still has its old links.
                let is_used =
                    peer.is_none_or(|peer| hosts[peer].link_to(id).is_some() || !link.has_heard);
                pairs.extend(is_used.then_some([from.min(to), from.max(to)]));
                for (losing, from, to) in [(link.outbound, from, to), (link.inbound, to, from)] {
                    if losing.is_suspect() {
                        doubts[2].get_or_insert_with(|| format!("the link from {from} to {to} seems to lose over a tenth of its datagrams, and a longer capture would tell"));
                    }
                }
                match back.map(|it| it.has_heard).max() {
                    None => doubts[0].get_or_insert_with(|| match link.has_heard {
                        true => format!("the capture shows only one direction of the link from {from} to {to}"),
                        false => format!("nothing is seen to come from {to} to {from}: that node is down, or the capture shows only one direction"),
                    }),
                    Some(false) => doubts[1].get_or_insert_with(|| format!("{to} was not seen to hear {from}")),
                    Some(true) => continue,
                };
            }
        }
        let nodes = self.vitals().count();
        let no_gossip = (nodes == 0).then(|| "no node is seen to gossip".into());
        let doubts =
            [no_gossip].into_iter().chain(doubts).chain([self.failing.doubt(&self.ledger)]);
        let clocks = self.vitals().filter(|it| it.clock_offset.is_some()).count();
        Scope { nodes, links: pairs.len(), clocks, doubts: doubts.flatten().collect() }
    }

    /// The cap that has kept an incident from opening.
    pub(super) fn refused(&self) -> Option<Limit> {
        self.ledger.has_refused.then_some(limits::INCIDENTS)
    }

    /// Takes back the incidents that rest on any other accusation.
    pub(super) fn keep_only<'a>(&mut self, standing: impl Iterator<Item = &'a Accusation>) {
        self.proofs.keep_only(&mut self.ledger, standing);
    }

    /// The next incident that has just opened or closed.
    pub(super) fn news(&mut self) -> Option<Incident> {
        self.ledger.news()
    }

    /// The incidents, in the order in which they began.
    pub fn incidents(&self) -> Vec<&Incident> {
        let mut all: Vec<_> = self.ledger.all().collect();
        all.sort_by_key(|incident| incident.since);
        all
    }

    /// How many queries have ended after this query, whether they are selected or not.
    pub fn discoveries_after(&self, discovery: u32) -> u32 {
        self.latest_discovery.wrapping_sub(discovery)
    }

    /// The incident that made this query fail.
    pub fn incident_behind(&self, discovery: u32) -> Option<&Incident> {
        self.ledger.behind(discovery)
    }

    /// The state of each node that has gossiped.
    pub fn vitals(&self) -> impl Iterator<Item = Vitals> {
        self.hosts.all().filter_map(|(_, host)| {
            let clock_offset = host.clock_offset.map(|(offset, _)| offset);
            Some(Vitals {
                node: host.node?,
                address: host.address,
                last_tick: host.last?.time?,
                clock_offset,
            })
        })
    }

    pub(super) fn reached(&self) -> impl Iterator<Item = Limit> {
        [self.hosts.reached, self.ledger.reached, self.queries.reached()].into_iter().flatten()
    }
}

#[cfg(test)]
mod tests;
