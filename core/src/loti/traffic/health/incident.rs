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
    /// From 1, in the order in which they were noticed.
    pub number: u32,
    /// One of [`CAUSES`].
    pub cause: Code,
    /// `None` if nothing was ever heard from it.
    pub node: Option<NodeId>,
    /// Of the node to go and mend; `None` if only its records were seen.
    pub address: Option<SocketAddr>,
    /// For a fault of a link: the address at its other end.
    pub peer: Option<SocketAddr>,
    /// The packet nearest to its earliest sign.
    pub began: Origin,
    /// The earliest sign of it.
    pub since: Timestamp,
    /// `None` while it is open.
    pub until: Option<Timestamp>,
    /// How many queries failed because of it.
    pub queries_lost: u64,
    /// Both are worded for an incident that is open.
    pub(super) message: String,
    pub(super) fix: String,
    /// Whether it has changed since it was told as news.
    pub has_changed: bool,
    pub(super) matter: Matter,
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
    Delivery {
        from: HostId,
        to: HostId,
    },
    /// The lesser host comes first.
    Speed(HostId, HostId),
    Answers,
    /// Nothing undoes it.
    Never(NodeId),
}

/// What a rule knows of an incident as it opens it.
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

    /// Of the link between two hosts. It is told at the first.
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
    /// Its node's address or else its id, after the node's name if it has one.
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

    /// For the packet at which it began, and for the packet that reveals it.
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

    /// What is wrong or, once it has closed, what was.
    pub fn message(&self) -> String {
        let peer = self.peer.map(|it| it.to_string()).unwrap_or_default();
        match self.cause {
            _ if self.until.is_none() => return self.message.clone(),
            Code::LinkDown => return format!("Its link with {peer} was cut in both directions."),
            Code::LossyLink => return format!("Its link with {peer} lost over a tenth of the datagrams."),
            Code::SlowLink => return format!("Its link with {peer} took over a second there and back."),
            Code::NodeDown => "It sent nothing in that time.",
            Code::OneWayLink => "It did not hear a neighbor that sent to it.",
            Code::NoRoute => "The requests for some creator ended with it, or went the wrong way.",
            Code::FragmentsDropped => "Large responses got no further than this node.",
            Code::AddressChange => "It sent from another address than a neighbor expected.",
            Code::IdentityChange => "It had an id that its neighbors were not given.",
            Code::HistoryLost => "It lacked the clock events with which it had proved older events.",
            Code::ClockSkew => "Its clock was over 2 s from the capture's.",
            Code::Tampering => "Unsound responses came from it.",
            Code::QueriesFailing => "Queries failed for no known cause, and this was the last node seen to pass them on.",
            _ => return self.message.clone(),
        }
        .into()
    }

    /// What to do.
    pub fn fix(&self) -> &str {
        if self.until.is_none() { &self.fix } else { "It has ended, so nothing needs mending." }
    }
}
