//! What broke, where and since when. It looks for causes, and counts symptoms toward them.

mod hearing;
mod hosts;
mod incident;
mod ledger;
mod proofs;
mod queries;
mod routes;
mod silence;

pub use incident::{CAUSES, Incident};

use std::net::SocketAddr;

use super::discovery::Discovery;
use super::sighting::Sighting;
use crate::base::limits::Limit;
use crate::base::origin::Origin;
use crate::loti::dissect::Links;
use crate::loti::evidence::Accusation;
use crate::loti::wire::{Datagram, Kind, Message, NodeId, Timestamp};
use hosts::Hosts;
use ledger::Ledger;

#[derive(Clone, Default)]
pub struct Health {
    latest_discovery: u32,
    hosts: Hosts,
    ledger: Ledger,
    silence: silence::Silence,
    queries: queries::Queries,
    proofs: proofs::Proofs,
}

/// How one node is doing.
pub struct Vitals {
    pub node: NodeId,
    pub address: SocketAddr,
    pub last_tick: Timestamp,
    /// Nanoseconds by which its clock was last seen to be ahead.
    pub clock_offset: Option<i64>,
}

impl Health {
    /// `datagram` is there if it is whole.
    pub(super) fn see(
        &mut self,
        seen: &Sighting,
        datagram: Option<&Datagram>,
        links: &Links,
        accused: &[Accusation],
    ) {
        let Self { hosts, ledger, .. } = self;
        let Some((&flow, now)) = seen.flow.zip(seen.origin.time) else { return };
        if let Some(Datagram { sender, message: Message::Notification(tick), .. }) = datagram {
            if let Some(host) = hosts.speaker(*sender, flow.src, seen.origin) {
                self.silence.hear(host, now, ledger);
                hearing::notification(hosts, ledger, host, (seen.origin, flow), tick);
            }
        } else if Kind::of(seen.bytes) == Some(Kind::Response) {
            self.proofs.response(hosts, ledger, seen, links);
        }
        accused.iter().for_each(|accusation| self.proofs.accusation(hosts, ledger, accusation));
    }

    pub(super) fn time(&mut self, origin: Origin, is_end: bool) {
        self.silence.check(&self.hosts, &mut self.ledger, origin, is_end);
    }

    /// They come in the order in which they began.
    pub(super) fn discovery(&mut self, discovery: &Discovery) {
        self.latest_discovery = discovery.number;
        self.queries.see(&self.hosts, &mut self.ledger, discovery);
    }

    /// Takes back the incidents that rest on any other accusation.
    pub(super) fn keep_only<'a>(&mut self, standing: impl Iterator<Item = &'a Accusation>) {
        self.proofs.keep_only(&mut self.ledger, standing);
    }

    /// One that has just opened or closed.
    pub(super) fn news(&mut self) -> Option<Incident> {
        self.ledger.news()
    }

    /// In the order in which they began.
    pub fn incidents(&self) -> Vec<&Incident> {
        let mut all: Vec<_> = self.ledger.all().collect();
        all.sort_by_key(|incident| incident.since);
        all
    }

    /// How many have ended after this one, whether they are selected or not.
    pub fn discoveries_after(&self, discovery: u32) -> u32 {
        self.latest_discovery.wrapping_sub(discovery)
    }

    pub fn incident_behind(&self, discovery: u32) -> Option<&Incident> {
        self.ledger.behind(discovery)
    }

    /// Of each node that has gossiped.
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
