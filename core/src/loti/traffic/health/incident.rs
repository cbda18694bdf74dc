//! One fault of one node, with all that it cost.

use std::net::SocketAddr;

use super::hosts::{HostId, Hosts};
use crate::base::finding::{Code, Finding};
use crate::base::ids::Names;
use crate::base::origin::Origin;
use crate::base::text::{Count, Date};
use crate::loti::wire::{Digest, NodeId, Timestamp};

/// Every cause that an incident can have.
pub const CAUSES: [Code; 14] = [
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
    Code::LinkDown,
    Code::LossyLink,
    Code::SlowLink,
    Code::QueriesFailing,
];

/// One fault of a node or a link, with all that it cost.
#[derive(Clone, Debug)]
pub struct Incident {
    /// Incidents are numbered from 1, in the order in which they were noticed.
    pub number: u32,
    /// One of [`CAUSES`].
    pub cause: Code,
    /// The node at fault. `None` if nothing was ever heard from that node.
    pub node: Option<NodeId>,
    /// The address of the node to mend. `None` if only the node's records were seen.
    pub address: Option<SocketAddr>,
    /// For a fault of a link: the address at its other end.
    pub peer: Option<SocketAddr>,
    /// The packet nearest to the incident's earliest sign.
    pub began: Origin,
    /// The time of the incident's earliest sign.
    pub since: Timestamp,
    /// When the incident closed. `None` while it is open.
    pub until: Option<Timestamp>,
    /// How many queries failed because of the incident.
    pub queries_lost: u64,
    /// The message and the fix are worded for an incident that is open.
    pub(super) message: String,
    pub(super) fix: String,
    /// Whether the incident has changed since it was last reported.
    pub has_changed: bool,
    pub(super) matter: Matter,
    /// What must be seen before the incident closes, each with whether it has been seen.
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
    Delivery {
        from: HostId,
        to: HostId,
    },
    /// The lesser host comes first.
    Speed(HostId, HostId),
    Answers,
    /// Nothing closes the incident.
    Never(NodeId),
}

/// What a rule knows of an incident when the rule opens it.
pub(super) struct Report {
    pub cause: Code,
    pub host: Option<HostId>,
    pub peer: Option<(HostId, SocketAddr)>,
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
            peer: None,
            node: hosts[host].node,
            address: Some(hosts[host].address),
            began,
            message,
            fix,
        }
    }

    /// A report about the link between two hosts. It names the first host.
    pub fn between(
        hosts: &Hosts,
        [host, peer]: [HostId; 2],
        cause: Code,
        began: Origin,
        words: [String; 2],
    ) -> Self {
        Self {
            peer: Some((peer, hosts[peer].address)),
            ..Self::at(hosts, host, cause, began, words)
        }
    }

    pub fn matter(&self) -> Matter {
        let subject = match (self.host, self.peer) {
            _ if self.cause == Code::QueriesFailing => Subject::Network,
            (Some(host), Some((peer, _))) => Subject::Link(host.min(peer), host.max(peer)),
            (Some(host), None) => Subject::Host(host),
            (None, _) => Subject::Node(self.node),
        };
        (self.cause, subject)
    }
}

/// Only one incident of a matter is open at a time.
pub(super) type Matter = (Code, Subject);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    Host(HostId),
    Link(HostId, HostId),
    Node(Option<NodeId>),
    Network,
}

impl Incident {
    /// The node's address or else its id, after the node's name if it has a name.
    pub fn place(&self, names: &Names) -> String {
        let place = self
            .address
            .map(|it| it.to_string())
            .or(self.node.map(|it| it.to_string()))
            .unwrap_or_default();
        self.node
            .and_then(|node| names.get(node))
            .map_or(place.clone(), |name| format!("{name} ({place})"))
    }

    /// The finding for the packet at which the incident began, and for the packet that reveals it.
    pub fn finding(&self, names: &Names) -> Finding {
        let end =
            self.until.map_or("still open".into(), |time| format!("until {}", Date::millis(time)));
        let lost = Count(self.queries_lost, "query");
        let message = format!(
            "Incident at {}, {end}, {lost} lost: {} {}",
            self.place(names),
            self.message(),
            self.fix()
        );
        Finding::new(self.cause, message)
    }

    /// What is wrong or, once the incident has closed, what was wrong.
    pub fn message(&self) -> String {
        let peer = self.peer.map(|it| it.to_string()).unwrap_or_default();
        match self.cause {
            _ if self.until.is_none() => return self.message.clone(),
            Code::LinkDown => return format!("The node's link with {peer} was cut in both directions."),
            Code::LossyLink => return format!("The node's link with {peer} lost over a tenth of the datagrams."),
            Code::SlowLink => return format!("The node's link with {peer} took over a second there and back."),
            Code::NodeDown => "The node sent nothing in that time.",
            Code::OneWayLink => "The node did not hear a neighbor that sent to it.",
            Code::NoRoute => "The node dropped the requests for some creator, or sent them the wrong way.",
            Code::FragmentsDropped => "Large responses got no further than this node.",
            Code::AddressChange => "The node sent from an address that a neighbor did not expect.",
            Code::IdentityChange => "The node had an id that its neighbors were not given.",
            Code::HistoryLost => "The node lacked the clock events with which it had proved older events.",
            Code::ClockSkew => "The node's clock was over 2 s from the capture's.",
            Code::Tampering => "Unsound responses came from it.",
            Code::QueriesFailing => "Queries failed for no known cause, and this was the last node seen to pass them on.",
            _ => return self.message.clone(),
        }
        .into()
    }

    /// What to do.
    pub fn fix(&self) -> &str {
        if self.until.is_none() {
            &self.fix
        } else {
            "The incident has ended, so nothing needs mending."
        }
    }
}
