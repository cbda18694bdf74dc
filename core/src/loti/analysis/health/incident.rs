//! One fault of one node, with all that it cost.

use std::net::SocketAddr;

use super::hosts::{HostId, Hosts};
use crate::base::finding::Code;
use crate::base::origin::Origin;
use crate::loti::wire::{Digest, NodeId, Timestamp};

/// Every cause that an incident can have.
pub const CAUSES: [Code; 10] = [
    Code::NodeDown,
    Code::OneWayLink,
    Code::NoRoute,
    Code::FragmentsDropped,
    Code::AddressChange,
    Code::IdentityChange,
    Code::HistoryLost,
    Code::ClockSkew,
    Code::Fork,
    Code::Tampering,
];

#[derive(Clone, Debug)]
pub struct Incident {
    /// From 1, in the order in which they were noticed.
    pub number: u32,
    pub cause: Code,
    /// `None` if nothing was ever heard from it.
    pub node: Option<NodeId>,
    /// Of the node to go and mend; `None` if only its records were seen.
    pub address: Option<SocketAddr>,
    /// The packet nearest to its earliest sign.
    pub began: Origin,
    pub since: Timestamp,
    /// `None` while it is open.
    pub until: Option<Timestamp>,
    pub queries_lost: u64,
    pub message: String,
    pub fix: String,
    /// Whether it has changed since it was told as news.
    pub has_changed: bool,
    pub(super) host: Option<HostId>,
    /// What must be seen for it to close, each with whether it has been.
    pub(super) needs: Vec<(Need, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Need {
    Gossip(HostId),
    Echo {
        hearer: HostId,
        heard: HostId,
    },
    Route {
        relay: HostId,
        creator: NodeId,
    },
    LargeResponse(HostId),
    OldEvent(HostId),
    SoundResponse(HostId, Digest),
    TrueTime(NodeId),
    /// Nothing undoes it.
    Never(NodeId),
}

/// What a rule knows of an incident as it opens it.
pub(super) struct Report {
    pub cause: Code,
    pub host: Option<HostId>,
    pub node: Option<NodeId>,
    pub address: Option<SocketAddr>,
    pub began: Origin,
    pub message: String,
    pub fix: String,
}

impl Report {
    pub fn at(
        hosts: &Hosts,
        host: HostId,
        cause: Code,
        began: Origin,
        [message, fix]: [String; 2],
    ) -> Self {
        Self {
            cause,
            host: Some(host),
            node: hosts[host].node,
            address: Some(hosts[host].address),
            began,
            message,
            fix,
        }
    }
}
