//! Tells a node's own address from one that merely uses its id.
//!
//! Nothing authenticates a datagram, and an impostor can be first and loudest. But a neighbor sends
//! a node's hashes back to the address that it was configured with, and to no other.

use smallvec::SmallVec;

use crate::base::flow::End;
use crate::base::limits::Limit;
use crate::base::maps::Capped;
use crate::loti::wire::NodeId;

const MOST_ADDRESSES: usize = 8;

/// Where a datagram came from; `None` in an input without addresses.
pub(super) type SentFrom = Option<End>;

/// What speaks for an address, weakest first.
#[derive(Clone, Copy)]
pub(super) enum Sign {
    Notifies,
    /// It sends requests or responses.
    TakesPart,
    IsSentTo,
    /// In this capture, a neighbor has sent it back a hash that it announced.
    IsEchoed(u32),
}

impl Sign {
    fn bit(self) -> u8 {
        match self {
            Self::Notifies => 0,
            Self::TakesPart => 1,
            Self::IsSentTo => 2,
            Self::IsEchoed(_) => 4,
        }
    }
}

#[derive(Clone, Copy)]
struct Address {
    source: SentFrom,
    signs: u8,
}

impl Address {
    fn is_echoed(&self) -> bool {
        self.signs >= Sign::IsEchoed(0).bit()
    }
}

#[derive(Clone)]
pub(super) struct Addresses {
    addresses: Capped<NodeId, SmallVec<[Address; 1]>>,
    /// By capture.
    with_echoes: Vec<bool>,
}

impl Addresses {
    pub fn new(limit: Limit) -> Self {
        Self { addresses: Capped::new(limit), with_echoes: Vec::new() }
    }

    pub fn note(&mut self, node: NodeId, source: SentFrom, sign: Sign) {
        let Some(addresses) = self.addresses.entry(node) else { return };
        if let Sign::IsEchoed(capture) = sign {
            self.with_echoes.resize(self.with_echoes.len().max(capture as usize + 1), false);
            self.with_echoes[capture as usize] = true;
        }
        if let Some(address) = addresses.iter_mut().find(|address| address.source == source) {
            address.signs |= sign.bit();
            return;
        }
        if addresses.len() == MOST_ADDRESSES {
            addresses.sort_by_key(|address| address.signs);
            addresses.remove(0);
        }
        addresses.push(Address { source, signs: sign.bit() });
    }

    fn addresses(&self, node: NodeId) -> &[Address] {
        self.addresses.get(&node).map_or(&[], |addresses| addresses)
    }

    /// Every address that uses the node's id.
    pub fn all(&self, node: NodeId) -> impl Iterator<Item = SentFrom> + Clone {
        self.addresses(node).iter().map(|address| address.source)
    }

    /// Whether the capture shows any gossip going both ways.
    pub fn shows_echoes(&self, capture: u32) -> bool {
        self.with_echoes.get(capture as usize) == Some(&true)
    }

    /// The address, if just one uses the node's id.
    #[inline]
    pub fn only(&self, node: NodeId) -> Option<SentFrom> {
        if let [only] = self.addresses(node) { Some(only.source) } else { None }
    }

    pub fn is_echoed(&self, node: NodeId, source: SentFrom) -> bool {
        self.addresses(node).iter().any(|address| address.source == source && address.is_echoed())
    }

    /// Whether it is echoed, or else has more to show than any other.
    pub fn is_likely(&self, node: NodeId, source: SentFrom) -> bool {
        let addresses = self.addresses(node);
        addresses.iter().find(|address| address.source == source).is_some_and(|own| {
            own.is_echoed()
                || addresses.iter().all(|other| other.source == source || other.signs < own.signs)
        })
    }

    /// Whether what it sends can be held against the node. Being likely is enough only in a capture
    /// that shows no gossip going both ways.
    pub fn is_own(&self, capture: u32, node: NodeId, source: SentFrom) -> bool {
        match self.shows_echoes(capture) {
            true => self.is_echoed(node, source),
            false => self.is_likely(node, source),
        }
    }

    pub fn reached(&self) -> Option<Limit> {
        self.addresses.reached()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loti::analysis::bench::{IMPOSTOR, flow, node};

    #[test]
    fn the_echoed_address_is_the_nodes_own_however_loud_another_is() {
        let [own, other] = [1, IMPOSTOR].map(|host| Some(End::from(&flow((host, 2)).src)));
        let mut addresses = Addresses::new(crate::base::limits::NODES);
        addresses.note(node(1), other, Sign::TakesPart);
        addresses.note(node(1), own, Sign::Notifies);
        assert!(addresses.is_own(0, node(1), other));
        addresses.note(node(1), own, Sign::IsEchoed(0));
        assert!(addresses.is_own(0, node(1), own) && !addresses.is_own(0, node(1), other));
    }
}
