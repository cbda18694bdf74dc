//! Why a node does not do what it is asked to.

use std::net::SocketAddr;

use crate::base::finding::Finding;
use crate::base::ids::NodeId;
use crate::base::limits::Limit;
use crate::base::reader::ParseError;
use crate::base::text::{Count, Span};
use crate::loti::snapshot::StreamError;
use crate::loti::wire::HashBuf;
use crate::loti::wire::layout::{CHAINS, MAX_DATAGRAM};

/// Why a node takes no neighbor or no content.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refused {
    /// A node cannot be its own neighbor.
    #[error("{0} is this node itself")]
    Itself(NodeId),
    /// A table is full.
    #[error("{0}")]
    Limit(Limit),
    /// The content would not fit into a response.
    #[error(
        "{size} bytes could never be proven: a response has room for {most}. Publish their hash instead"
    )]
    TooLarge {
        /// The content's size.
        size: usize,
        /// The largest size that fits.
        most: usize,
    },
    /// Content of this size could pose as a clock event.
    #[error(
        "{0} bytes that start with four zero bytes could pose as a clock event of this node. Add a byte"
    )]
    CanPose(usize),
    /// The content's end could pass for a reference.
    #[error(
        "this node's id stands 40 bytes before the end, so every proof would be ambiguous. Add a byte"
    )]
    EndsLikeReference,
}

/// Why a store or a snapshot is not loaded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    /// The bytes are no snapshot.
    #[error(transparent)]
    Format(#[from] StreamError),
    /// The records do not fit together.
    #[error("it is damaged: {0}")]
    Damaged(String),
    /// The records belong to another node.
    #[error("it holds the records of node {found}, and this node is {owner}")]
    OtherNode {
        /// The records' creator.
        found: NodeId,
        /// This node.
        owner: NodeId,
    },
    /// This record's hash does not recompute.
    #[error("it is damaged: the hash of record {} does not recompute", .0.view())]
    Hash(HashBuf),
    /// This record is not signed as the node signs.
    #[error("record {} is not signed as this node signs", .0.view())]
    Signature(HashBuf),
    /// The records have more chains than a node runs.
    #[error("it has more than {CHAINS} clock chains")]
    TooManyChains,
    /// The snapshot lacks this many of the node's events.
    #[error("it lacks {} of this node, which would be lost. `loti-tool ctl --force` restores it anyway", Count(*.0, "event"))]
    LosesEvents(usize),
}

/// Why a node cannot do its part of a proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stuck {
    #[error("the chain's first record references none of the clock events that this node keeps")]
    NoLower,
    #[error("no clock event of this node references the chain's last record yet")]
    NoUpper,
    #[error("this node had not heard from {0} before the event")]
    NoLinkBefore(NodeId),
    #[error("{0} has not linked to this node's clock since the event")]
    NoLinkAfter(NodeId),
    #[error("the response would be larger than a UDP datagram's {MAX_DATAGRAM} bytes")]
    TooLarge,
}

/// Why a datagram had no effect.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Dropped {
    /// The datagram does not parse.
    #[error("malformed: {0}")]
    Malformed(ParseError),
    /// The sender is not a neighbor.
    #[error("{0} is not a neighbor")]
    Stranger(NodeId),
    /// The sender is a neighbor, but its address should be the given address.
    #[error("neighbor {0} is at {1}")]
    WrongAddress(NodeId, SocketAddr),
    /// This field is not 32 bytes long.
    #[error("{0} is not 32 bytes long")]
    HashLength(&'static str),
    /// The node does not run this chain.
    #[error("this node has no chain {0}")]
    NoChain(u64),
    /// The request's path is empty.
    #[error("the request has no path to answer along")]
    NoPath,
    /// The node has no such event.
    #[error("there is no event {}", .0.view())]
    NoEvent(HashBuf),
    /// The request has been here already.
    #[error("the request has been here already")]
    Loop,
    /// The request has reached this hop limit.
    #[error("the request has reached its hop limit of {0}")]
    HopLimit(u64),
    /// The node has forwarded the flood often enough.
    #[error("the request has been forwarded often enough")]
    ForwardCap,
    /// The node has no route to this creator.
    #[error("there is no route to {0}")]
    NoRoute(NodeId),
    /// The response has no path left, and is for this other node.
    #[error("the response is for {0}, and has no path left")]
    ForAnother(NodeId),
    /// The node has forwarded no request for this response.
    #[error("no request that this node has forwarded lately awaits this response")]
    Unasked,
    /// The response fails a check.
    #[error("the response is unsound ({}: {})", .0.code, .0.message)]
    Unsound(Finding),
    /// The node cannot prove this event to this neighbor.
    #[error("cannot prove event {} to {}: {}", .0.view(), .1, .2)]
    Stuck(HashBuf, NodeId, Stuck),
    /// The datagram for this neighbor would be too large for UDP.
    #[error("a datagram of {0} bytes for {1}: UDP carries at most {MAX_DATAGRAM}")]
    TooLarge(usize, NodeId),
}

/// Why an event has no proof.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Trouble {
    #[error("{0}")]
    Stuck(Stuck),
    #[error("the chain is unsigned")]
    Unsigned,
    #[error("the chain is unsound ({}: {})", .0.code, .0.message)]
    Unsound(Finding),
    #[error("there is no route to {0}; give it as --peer, or a --route through a --peer")]
    NoRoute(NodeId),
    #[error("there is no route to {0}, and no linked neighbor to ask; check --peer on both sides")]
    NoWay(NodeId),
    #[error("no neighbor was linked with this node in the time range")]
    Unlinked,
    #[error("nothing has ever been heard from {}; check --peer on both sides", list(.0))]
    Unheard(Vec<NodeId>),
    #[error(
        "no response to {} through {} in {}. A node on the way is down or has no route, or the \
         event is unknown or too new",
        Count(*requests, "request"), list(asked), Span(*waited)
    )]
    Silence { requests: u32, asked: Vec<NodeId>, waited: i64 },
    #[error(
        "the neighbor {0} did not answer. lotid drops a request for the asker's own event: with such a \
         neighbor, run `loti-tool prove` on a backup of each of the two nodes"
    )]
    SilentWitness(NodeId),
}

/// Why a query has no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QueryError {
    /// The node has published no such event.
    #[error("this node has published no event {}", .0.view())]
    NoEvent(HashBuf),
    /// The clock that was asked for is no neighbor's.
    #[error(
        "{0} is no neighbor of this node, so its clock cannot be asked. `loti-tool prove` works from backups"
    )]
    NoNeighbor(NodeId),
    /// A neighbor's clock was asked about another node's event.
    #[error("a neighbor's clock can be asked only about this node's own events")]
    NotOwn,
    /// The event is older than the link with this neighbor.
    #[error(
        "this node had not heard from {0} before the event, so that clock cannot enclose it. Publish it again"
    )]
    BeforeLink(NodeId),
    /// Too many queries are open.
    #[error("{0}")]
    Limit(Limit),
    /// The time is up. Each event comes with what kept it from being proven.
    #[error("{}", each_event(.0))]
    Expired(Vec<(HashBuf, Trouble)>),
}

fn list(nodes: &[NodeId]) -> String {
    nodes.iter().map(NodeId::to_string).collect::<Vec<_>>().join(", ")
}

fn each_event(troubles: &[(HashBuf, Trouble)]) -> String {
    let each = troubles.iter().map(|(event, why)| format!("event {}: {why}", event.view()));
    each.collect::<Vec<_>>().join("; ")
}
