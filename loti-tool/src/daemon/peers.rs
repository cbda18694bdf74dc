//! Where each neighbor is, and whether it is heard.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use loti_core::text::Span;
use loti_core::wire::{self, NodeId, Timestamp};

use super::{Daemon, Incoming, Peer, log};
use crate::values::Place;

/// Stands for the address of a peer whose name has not been looked up. Nothing is sent there.
pub(super) const NOWHERE: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::UNSPECIFIED), 0);

impl Daemon {
    pub(super) fn ensure_reachable(&self, place: &Place, found: &[SocketAddr]) -> Result<()> {
        ensure!(found.iter().all(|it| it.port() != 0), "no node can listen on port 0");
        ensure!(
            found.iter().any(|address| self.udp.can_reach(*address)),
            "{place} cannot be reached from {}; change --bind",
            self.udp.address
        );
        Ok(())
    }

    /// Adds a neighbor, or moves a neighbor. A name is looked up soon.
    pub(super) fn add_peer(&mut self, id: NodeId, place: Place) -> Result<()> {
        self.node.add_neighbor(id, place.address().unwrap_or(NOWHERE))?;
        self.peers.insert(id, Peer { place, found: Vec::new(), next_lookup: Some(Instant::now()) });
        Ok(())
    }

    pub(super) fn remove_peer(&mut self, id: NodeId) -> bool {
        self.peers.remove(&id);
        self.node.remove_neighbor(id)
    }

    pub(super) fn address_of(&self, id: NodeId) -> Option<SocketAddr> {
        self.node.neighbors().find(|(other, _)| *other == id).map(|(_, address)| address)
    }

    pub(super) fn is_silent(&self, now: Timestamp, id: NodeId) -> bool {
        self.node.hears_us(now, id).is_none()
    }

    /// Looks up the name of each silent peer, on a thread of its own.
    pub(super) fn look_up_peers(&mut self, now: Timestamp) {
        for (&id, peer) in &mut self.peers {
            if peer.place.address().is_some()
                || self.node.hears_us(now, id).is_some()
                || peer.next_lookup.take_if(|due| *due <= Instant::now()).is_none()
            {
                continue;
            }
            let (place, inbox) = (peer.place.clone(), self.inbox.clone());
            let looking = thread::Builder::new().spawn(move || {
                let found = place.look_up();
                inbox.send(Incoming::Task(Box::new(move |daemon, now| {
                    daemon.take_lookup(now, id, &place, found)
                })))
            });
            if looking.is_err() {
                peer.next_lookup = Some(Instant::now());
            }
        }
    }

    /// While the peer stays silent, each lookup leads to the next of its addresses.
    pub(super) fn take_lookup(
        &mut self,
        now: Timestamp,
        id: NodeId,
        place: &Place,
        found: Result<Vec<SocketAddr>>,
    ) {
        let found = found.and_then(|found| self.ensure_reachable(place, &found).map(|()| found));
        let (current, is_silent) = (self.address_of(id), self.is_silent(now, id));
        let Some(peer) = self.peers.get_mut(&id).filter(|peer| peer.place == *place) else {
            return;
        };
        let pause = Duration::from_nanos(self.node.config().silence().unsigned_abs());
        peer.next_lookup = Some(Instant::now() + pause);
        let cause = found.as_ref().err().map(|error| format!("{error:#}"));
        self.troubles.update(format_args!("the address of peer {id} is not known"), cause);
        let Ok(mut found) = found else { return };
        found.retain(|address| self.udp.can_reach(*address));
        let next = found.iter().position(|it| Some(*it) == current).map_or(0, |at| at + 1);
        let address = found.get(next).or(found.first()).copied();
        peer.found = found;
        if let Some(address) =
            address.filter(|it| Some(*it) != current && (is_silent || current == Some(NOWHERE)))
        {
            self.move_peer(id, address);
        }
    }

    fn move_peer(&mut self, id: NodeId, address: SocketAddr) {
        if self.node.add_neighbor(id, address).is_ok() && self.verbose {
            log::note(format_args!("peer {id} is now sought at {address}"));
        }
    }

    /// Learns from a datagram which of its addresses a neighbor uses, and at which of this host's
    /// addresses the neighbor reaches this node. A new address counts only while the neighbor is silent:
    /// two hosts may each start with an address that the other does not know.
    pub(super) fn note_arrival(
        &mut self,
        now: Timestamp,
        from: SocketAddr,
        to: Option<IpAddr>,
        payload: &[u8],
    ) {
        let Ok(id) = wire::parse(payload).map(|datagram| datagram.sender) else { return };
        let is_from =
            |address: &SocketAddr| (address.ip(), address.port()) == (from.ip(), from.port());
        let is_silent = self.is_silent(now, id);
        let named = self.peers.get(&id).and_then(|peer| peer.found.iter().copied().find(is_from));
        if let Some(address) = named.filter(|it| is_silent && Some(*it) != self.address_of(id)) {
            self.move_peer(id, address);
        }
        if let Some((address, own)) = self.address_of(id).zip(to)
            && (is_silent || is_from(&address))
        {
            self.udp.set_source(address, own);
        }
    }

    /// Logs each link that is down.
    pub(super) fn watch_links(&mut self, now: Timestamp) {
        let silence = Span(self.node.config().silence());
        for (&id, Peer { place, .. }) in &self.peers {
            let cause = match self.node.hears_us(now, id) {
                None => Some(format!("nothing was heard from it in the last {silence}")),
                Some(hears_us) => {
                    (!hears_us).then(|| "it does not hear this node; check its --peer".into())
                }
            };
            self.troubles.update(format_args!("the link with {id} at {place} is down"), cause);
        }
    }
}
