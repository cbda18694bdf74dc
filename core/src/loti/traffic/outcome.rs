//! How a query ended and, if unanswered, where it stopped and why.

use std::net::SocketAddr;

use crate::base::flow::IcmpError;
use crate::base::text::Span;
use crate::loti::wire::NodeId;

/// How a query ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// A sound response came back, and the asker stopped resending.
    Answered,
    /// Only unsound responses came back.
    BadAnswer,
    /// The capture ends too soon to tell.
    Pending,
    /// The capture does not show enough of the query.
    #[default]
    Unknown,
    /// The asker got no response that it could use.
    Unanswered,
}

impl Outcome {
    /// Every outcome, in order.
    pub const ALL: [Self; 5] =
        [Self::Answered, Self::BadAnswer, Self::Pending, Self::Unknown, Self::Unanswered];

    /// The name in JSON.
    pub fn name(self) -> &'static str {
        ["answered", "bad-answer", "pending", "unknown", "unanswered"][self as usize]
    }

    /// Whether the asker was left without a proof.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Unanswered | Self::BadAnswer)
    }
}

/// How a query ended, and where.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ending {
    /// How.
    pub outcome: Outcome,
    /// Set if the query is unanswered.
    pub stop: Option<Stop>,
}

/// Where an unanswered query stopped.
#[derive(Clone, Copy, Debug)]
pub struct Stop {
    /// The index of the last hop that the query took.
    pub hop: usize,
    /// The node that went silent, if the capture justifies naming a node.
    pub node: Option<NodeId>,
    /// The address to which the query was last seen going.
    pub address: Option<SocketAddr>,
    /// Why the query stopped there.
    pub cause: Cause,
}

/// Why a query stopped at a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// An ICMP error came back.
    Icmp(IcmpError),
    /// The response to the node lost an IP fragment.
    LostFragment,
    /// The node had been silent for this many nanoseconds.
    StoppedGossiping(i64),
    /// Nothing was ever seen from the node's address.
    NeverSeen,
    /// The node does not hear the node before it.
    Unheard,
    /// The request had reached this hop limit.
    HopLimit(u64),
    /// The event's creator did not answer.
    SilentCreator,
    /// The node did not pass the request on.
    NotForwarded,
    /// The node did not pass the response on.
    ResponseDropped,
    /// The node got an unsound response.
    BadResponse,
    /// What the node sends on is not in the capture.
    OutOfView,
    /// Responses went back, but the asker resent until it gave up.
    NotReceived,
    /// The node has pruned the clock events of that time.
    Pruned,
    /// The capture has no gossip that would show whether the node was running.
    NoGossip,
}

impl Cause {
    /// The name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Icmp(_) => "icmp-error",
            Self::LostFragment => "lost-fragment",
            Self::StoppedGossiping(_) => "stopped-gossiping",
            Self::NeverSeen => "never-seen",
            Self::Unheard => "one-way-link",
            Self::HopLimit(_) => "hop-limit",
            Self::SilentCreator => "silent-creator",
            Self::NotForwarded => "not-forwarded",
            Self::ResponseDropped => "response-dropped",
            Self::BadResponse => "bad-response",
            Self::OutOfView => "out-of-view",
            Self::NotReceived => "not-received",
            Self::Pruned => "pruned",
            Self::NoGossip => "no-gossip",
        }
    }

    /// The cause in words.
    pub fn explain(self) -> String {
        match self {
            Self::Icmp(error) => return format!("ICMP {} from {}", error.what, error.reporter),
            Self::StoppedGossiping(silence) => return format!("it had stopped gossiping {} before", Span(silence)),
            Self::HopLimit(limit) => return format!("the request had reached its hop limit of {limit}"),
            Self::LostFragment => "the response to it lost an IP fragment",
            Self::NeverSeen => "nothing was ever seen from that address",
            Self::Unheard => "it does not hear the node before it; check its --peer",
            Self::SilentCreator => "the creator stayed silent: it has pruned the clock events of that time, was asked before its clock enclosed the event, did not get the request, or never had the event",
            Self::NotForwarded => "it did not pass the request on: it has no route, or the datagram was lost",
            Self::ResponseDropped => "it did not pass the response on: its clock does not enclose the chain yet, or the datagram was lost",
            Self::BadResponse => "the response that it got was unsound",
            Self::OutOfView => "what that node sends on is not in the capture, so the cause may lie further on",
            Self::NotReceived => "responses went back, but the asker resent until it gave up: they were lost, came too late, or were of no use to it",
            Self::Pruned => "it has proven this event before and still proves others, so it has pruned the clock events of that time",
            Self::NoGossip => "the capture has no gossip, so it does not show whether that node was running",
        }
        .into()
    }
}
