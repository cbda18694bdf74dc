//! Tells a node's own address from one that merely uses its id.
//!
//! Nothing authenticates a datagram, and an impostor can be first and loudest. But a neighbor sends
//! a node's hashes back to the address that it was configured with, and to no other.

use smallvec::SmallVec;

use crate::base::flow::End;
use crate::base::limits::{self, Limit};
use crate::base::maps::Capped;
use crate::loti::wire::NodeId;

const MOST_ADDRESSES: usize = 8;

/// Where a datagram came from; `None` in an input without addresses.
pub(super) type SentFrom = Option<End>;

/// What speaks for an address, weakest first.
#[derive(Clone, Copy)]
pub(super) enum Sign {
    Notifies = 0,
    /// It sends requests or responses.
    TakesPart = 1,
    IsSentTo = 2,
    /// A neighbor has sent it back a hash that it announced.
    IsEchoed = 4,
}

#[derive(Clone, Copy)]
struct Address {
    source: SentFrom,
    signs: u8,
}

impl Address {
    fn is_echoed(&self) -> bool {
        self.signs >= Sign::IsEchoed as u8
    }
}

#[derive(Clone)]
pub(super) struct Addresses {
    addresses: Capped<NodeId, SmallVec<[Address; 1]>>,
    any_is_echoed: bool,
    any_is_shared: bool,
}

impl Default for Addresses {
    fn default() -> Self {
        Self { addresses: Capped::new(limits::NODES), any_is_echoed: false, any_is_shared: false }
    }
}

impl Addresses {
    pub fn note(&mut self, node: NodeId, source: SentFrom, sign: Sign) {
        let Some(addresses) = self.addresses.entry(node) else { return };
        self.any_is_echoed |= matches!(sign, Sign::IsEchoed);
        if let Some(address) = addresses.iter_mut().find(|address| address.source == source) {
            address.signs |= sign as u8;
            return;
        }
        self.any_is_shared |= !addresses.is_empty();
        if addresses.len() == MOST_ADDRESSES {
            addresses.sort_by_key(|address| address.signs);
            addresses.remove(0);
        }
        addresses.push(Address { source, signs: sign as u8 });
    }

    fn addresses(&self, node: NodeId) -> &[Address] {
        self.addresses.get(&node).map_or(&[], |addresses| addresses)
    }

    /// Every address that uses the node's id.
    pub fn all(&self, node: NodeId) -> impl Iterator<Item = SentFrom> + Clone {
        self.addresses(node).iter().map(|address| address.source)
    }

    /// Whether several addresses use the node's id.
    #[inline(always)]
    pub fn is_shared(&self, node: NodeId) -> bool {
        self.any_is_shared && self.addresses(node).len() > 1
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

    /// Whether what it sends can be held against the node. Being likely is enough only in an input
    /// that shows no gossip going both ways.
    pub fn is_own(&self, node: NodeId, source: SentFrom) -> bool {
        match self.any_is_echoed {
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
        let mut addresses = Addresses::default();
        addresses.note(node(1), other, Sign::TakesPart);
        addresses.note(node(1), own, Sign::Notifies);
        assert!(addresses.is_own(node(1), other));
        addresses.note(node(1), own, Sign::IsEchoed);
        assert!(addresses.is_own(node(1), own) && !addresses.is_own(node(1), other));
    }
}
