//! Tells a node's own address from one that merely uses its id.
//!
//! Nothing authenticates a datagram, and an impostor can be first and loudest. But a neighbor sends
//! a node's hashes back to the address that it was configured with, and to no other.

use std::net::SocketAddr;

use smallvec::SmallVec;

use crate::limits::{self, Limit};
use crate::table::Capped;
use crate::wire::NodeId;

const MOST_CLAIMS: usize = 8;

/// Where a datagram came from; `None` in an input without addresses.
pub(super) type Source = Option<SocketAddr>;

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
struct Claim {
    source: Source,
    signs: u8,
}

impl Claim {
    fn is_echoed(&self) -> bool {
        self.signs >= Sign::IsEchoed as u8
    }
}

pub(super) struct Addresses {
    claims: Capped<NodeId, SmallVec<[Claim; 1]>>,
    any_is_echoed: bool,
}

impl Default for Addresses {
    fn default() -> Self {
        Self { claims: Capped::new(limits::NODES), any_is_echoed: false }
    }
}

impl Addresses {
    pub fn note(&mut self, node: NodeId, source: Source, sign: Sign) {
        let Some(claims) = self.claims.entry(node) else { return };
        self.any_is_echoed |= matches!(sign, Sign::IsEchoed);
        if let Some(claim) = claims.iter_mut().find(|claim| claim.source == source) {
            claim.signs |= sign as u8;
            return;
        }
        if claims.len() == MOST_CLAIMS {
            claims.sort_by_key(|claim| claim.signs);
            claims.remove(0);
        }
        claims.push(Claim { source, signs: sign as u8 });
    }

    fn claims(&self, node: NodeId) -> &[Claim] {
        self.claims.get(&node).map_or(&[], |claims| claims)
    }

    /// Every address that uses the node's id.
    pub fn all(&self, node: NodeId) -> impl Iterator<Item = Source> + Clone {
        self.claims(node).iter().map(|claim| claim.source)
    }

    pub fn is_echoed(&self, node: NodeId, source: Source) -> bool {
        self.claims(node).iter().any(|claim| claim.source == source && claim.is_echoed())
    }

    /// Whether it is echoed, or else has more to show than any other.
    pub fn is_likely(&self, node: NodeId, source: Source) -> bool {
        let claims = self.claims(node);
        claims.iter().find(|claim| claim.source == source).is_some_and(|own| {
            own.is_echoed()
                || claims.iter().all(|other| other.source == source || other.signs < own.signs)
        })
    }

    /// Whether what it sends can be held against the node. Being likely is enough only in an input
    /// that shows no gossip going both ways.
    pub fn is_own(&self, node: NodeId, source: Source) -> bool {
        match self.any_is_echoed {
            true => self.is_echoed(node, source),
            false => self.is_likely(node, source),
        }
    }

    pub fn reached(&self) -> Option<Limit> {
        self.claims.reached()
    }
}
