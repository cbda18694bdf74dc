//! What other packets add to one packet. Each part has one writer.

use std::net::SocketAddr;

use super::Measure;
use crate::base::finding::{Code, Finding};
use crate::base::flow::Flow;
use crate::base::ids::Names;
use crate::base::origin::FrameId;
use crate::loti::wire::{NodeId, Timestamp};

/// What other packets add to one datagram or file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Context {
    /// The datagram's place in the capture.
    pub placement: Placement,
    /// The query that the datagram is part of.
    pub query: QueryPart,
    /// What a notification shows of its link.
    pub(crate) measure: Measure,
    /// The findings from comparing the datagram with earlier traffic.
    pub(crate) findings: Vec<Finding>,
    /// What the records of other packets show.
    pub comparison: Comparison,
    /// `None` unless frames are linked, or a record was altered.
    pub(crate) trail: Option<Box<Trail>>,
    /// Set only for a front end that shows a packet again.
    pub sequel: Option<Box<Sequel>>,
}

/// A datagram's place in its capture.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// Whether this capture or another has shown the datagram already.
    pub is_repeat: bool,
    /// The datagram's time, corrected for jumps of the capture's clock. `None` where that time is in doubt.
    pub steady_time: Option<Timestamp>,
    /// Set if the datagram shows that all earlier datagrams on this flow, and on the opposite flow, were
    /// copies from behind NAT.
    pub(crate) inner_flow: Option<Box<Flow>>,
}

/// The place of a request or a response in its query.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueryPart {
    /// The number of the query.
    pub discovery: Option<u32>,
    /// For a response, the frame of its request.
    pub request_in: Option<u64>,
    /// For a response, the nanoseconds since its request.
    pub response_time: Option<i64>,
}

/// What the evidence makes of a packet's records, or of the clock event that it announces.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Comparison {
    pub(crate) findings: Vec<Finding>,
    /// How many findings at the end of the list a later input may refute.
    pub(crate) provisional: usize,
    /// The packet gives grounds for a finding that the end of the inputs may bring.
    pub accuses: bool,
    /// The packet is the first notification with its hash.
    pub(crate) is_first_announcement: bool,
    /// A clock event's offset, and the frame that announced that clock event.
    pub(crate) announced: Vec<(usize, u64)>,
    /// For each clock event in the packet: how many nanoseconds it is ahead of its announcement, and
    /// when the announcement came.
    pub(crate) clock_offsets: Vec<(NodeId, i64, Timestamp)>,
}

/// How a datagram follows from earlier frames of its input.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Trail {
    pub began_in: Option<u64>,
    pub resend_of: Option<u64>,
    pub previous_hop_in: Option<u64>,
    /// For a query's first answer, the nanoseconds since the query began.
    pub waited: Option<i64>,
    pub tick_interval: Option<i64>,
    pub echoes: Option<u64>,
    pub alterations: Vec<Alteration>,
}

/// A record that an earlier frame had while it was still sound.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Alteration {
    pub offset: usize,
    pub frame: u64,
    /// The fields that have changed, in words.
    pub fields: String,
}

/// How a query ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueryEnd {
    /// The outcome, as `trace` names it.
    pub outcome: &'static str,
    /// Why the query went unanswered, once that is known.
    pub cause: Option<&'static str>,
    pub(crate) waited: Option<i64>,
    pub(crate) stopped_in: Option<FrameId>,
}

/// What only later packets tell about a datagram.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sequel {
    /// `None` until its query is over.
    pub ending: Option<QueryEnd>,
    /// For a request, the frame of its response.
    pub(crate) response_in: Option<u64>,
    pub(crate) next_hop_in: Option<u64>,
    pub(crate) stopped_in: Option<u64>,
    /// The cause and the first frame of each incident that the packet is part of.
    pub(crate) incidents: Vec<(Code, Option<u64>)>,
    /// The destination, and the node that speaks from there.
    pub(crate) receiver: Option<(SocketAddr, Option<NodeId>)>,
}

impl Context {
    /// The first frame of its query, if frames are linked.
    pub fn began_in(&self) -> Option<u64> {
        self.trail.as_ref()?.began_in
    }

    /// The name of the node at the destination, or else its address.
    pub fn receiver_name(&self, names: &Names) -> Option<String> {
        let (address, node) = self.sequel.as_ref()?.receiver?;
        Some(node.map_or(address.to_string(), |it| names.of(it).to_string()))
    }
}
