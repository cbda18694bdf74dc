//! Tells a node's own address from an address that merely uses the node's id.
//!
//! Nothing authenticates a datagram, and an impostor can be first and loudest. But a neighbor sends
//! a node's hashes back to the address that it was configured with, and to no other. Each capture is
//! judged by itself, so that no other input can take anything from it.

use smallvec::SmallVec;

use crate::base::flow::End;
use crate::base::limits::{self, Limit};
use crate::base::maps::{Capped, HashMap};
use crate::loti::wire::{NodeId, Timestamp};

/// A capture, and a node in it.
pub(super) type Speaker = (u32, NodeId);

/// One of a speaker's addresses, in the order in which they first spoke.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct AddressIndex(pub u8);

/// What speaks for an address, weakest first.
#[derive(Clone, Copy)]
pub(super) enum Sign {
    Notifies = 0,
    /// The address sends requests or responses.
    TakesPart = 1,
    IsSentTo = 2,
    /// A neighbor has echoed to the address a hash that the address announced.
    IsEchoed = 4,
}

/// Whether an address is the node's, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ownership {
    /// Another address is echoed, and this address is not.
    Foreign,
    /// No address is echoed. That is enough to doubt the node's clock, but not to accuse the node.
    Unchallenged,
    /// The capture shows no echoes at all, and this address has the best claim.
    Likely,
    Echoed,
}

#[derive(Clone, Copy)]
struct Address {
    /// `None` in an input without addresses.
    source: Option<End>,
    signs: u8,
}

impl Address {
    fn is_echoed(&self) -> bool {
        self.signs >= Sign::IsEchoed as u8
    }
}

#[derive(Clone, Default)]
struct Spoken {
    addresses: SmallVec<[Address; 1]>,
    /// The times of the first and the last notification.
    gossip: Option<[Timestamp; 2]>,
}

#[derive(Clone)]
pub(super) struct Addresses {
    speakers: Capped<Speaker, Spoken>,
    /// By capture: the addresses that wait for an echo, and who last spoke from each.
    unechoed: HashMap<(u32, End), (NodeId, AddressIndex)>,
    /// By capture: whether it shows any echo.
    with_echoes: Vec<bool>,
    is_crowded: bool,
}

impl Addresses {
    pub fn new(limit: Limit) -> Self {
        let (unechoed, with_echoes) = Default::default();
        Self { speakers: Capped::new(limit), unechoed, with_echoes, is_crowded: false }
    }

    /// Notes a datagram, which is a notification if it comes with a time. Gives the address and the
    /// number of the speaker's addresses, unless there is no room.
    #[inline(always)]
    pub fn note(
        &mut self,
        speaker @ (capture, node): Speaker,
        source: Option<End>,
        sign: Sign,
        time: Option<Timestamp>,
    ) -> Option<(AddressIndex, usize)> {
        let Spoken { addresses, gossip } = self.speakers.entry(speaker)?;
        if let Some(time) = time {
            let [first, last] = gossip.get_or_insert([time; 2]);
            (*first, *last) = (time.min(*first), time.max(*last));
        }
        let at = addresses.iter().position(|it| it.source == source).unwrap_or(addresses.len());
        if at == limits::ADDRESSES.most {
            self.is_crowded = true;
            return None;
        } else if at == addresses.len() {
            addresses.push(Address { source, signs: 0 });
        }
        addresses[at].signs |= sign as u8;
        if let Some(source) = source.filter(|_| !addresses[at].is_echoed()) {
            self.unechoed.insert((capture, source), (node, AddressIndex(at as u8)));
        }
        Some((AddressIndex(at as u8), addresses.len()))
    }

    /// Notes a notification to `address`. `is_echo` tells whether the notification echoes a hash that
    /// the address announced.
    #[inline(always)]
    pub fn sent_to(
        &mut self,
        capture: u32,
        address: End,
        is_echo: impl FnOnce(NodeId, AddressIndex) -> bool,
    ) {
        let Some(&(node, at)) = self.unechoed.get(&(capture, address)) else { return };
        let sign = if is_echo(node, at) { Sign::IsEchoed } else { Sign::IsSentTo };
        if let Some(spoken) = self.speakers.get_mut(&(capture, node)) {
            spoken.addresses[usize::from(at.0)].signs |= sign as u8;
        }
        if let Sign::IsEchoed = sign {
            self.unechoed.remove(&(capture, address));
            self.with_echoes.resize(self.with_echoes.len().max(capture as usize + 1), false);
            self.with_echoes[capture as usize] = true;
        }
    }

    #[inline(always)]
    fn of(&self, speaker: Speaker) -> &[Address] {
        self.speakers.get(&speaker).map_or(&[], |spoken| &spoken.addresses)
    }

    /// Whether the address is echoed, or else has a better claim than any other address.
    #[inline(always)]
    pub fn leads(&self, speaker: Speaker, at: AddressIndex) -> bool {
        let addresses = self.of(speaker);
        addresses.get(usize::from(at.0)).is_some_and(|own| {
            own.is_echoed()
                || addresses.iter().filter(|other| other.signs >= own.signs).count() == 1
        })
    }

    pub fn ownership(&self, speaker @ (capture, _): Speaker, at: AddressIndex) -> Ownership {
        let addresses = self.of(speaker);
        if addresses.get(usize::from(at.0)).is_some_and(Address::is_echoed) {
            Ownership::Echoed
        } else if addresses.iter().any(Address::is_echoed) {
            Ownership::Foreign
        } else if self.with_echoes.get(capture as usize) != Some(&true) && self.leads(speaker, at) {
            Ownership::Likely
        } else {
            Ownership::Unchallenged
        }
    }

    /// From when to when the capture shows the node to gossip.
    pub fn gossip(&self, speaker: Speaker) -> Option<[Timestamp; 2]> {
        self.speakers.get(&speaker)?.gossip
    }

    pub fn reached(&self) -> impl Iterator<Item = Limit> + use<> {
        self.speakers.reached().into_iter().chain(self.is_crowded.then_some(limits::ADDRESSES))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loti::traffic::bench::{IMPOSTOR, flow, node};

    #[test]
    fn the_echoed_address_is_the_nodes_own_however_loud_another_is() {
        let [own, other] = [1, IMPOSTOR].map(|host| End::from(&flow((host, 2)).src));
        let (mut addresses, speaker) = (Addresses::new(limits::NODES), (0, node(1)));
        addresses.note(speaker, Some(other), Sign::TakesPart, None);
        addresses.note(speaker, Some(own), Sign::Notifies, None);
        let both = |it: &Addresses| [0, 1].map(|at| it.ownership(speaker, AddressIndex(at)));
        assert_eq!(both(&addresses), [Ownership::Likely, Ownership::Unchallenged]);
        addresses.sent_to(0, own, |_, _| true);
        assert_eq!(both(&addresses), [Ownership::Foreign, Ownership::Echoed]);
    }
}
