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
    /// How it stands in the capture.
    pub placement: Placement,
    /// The query that it is part of.
    pub query: QueryPart,
    /// What it shows of its link, if it is a notification.
    pub(crate) measure: Measure,
    /// What the traffic before it shows to be odd.
    pub(crate) findings: Vec<Finding>,
    /// What the records of other packets show.
    pub comparison: Comparison,
    /// `None` unless frames are linked, or a record was altered.
    pub(crate) trail: Option<Box<Trail>>,
    /// Set only for a front end that shows a packet again.
    pub sequel: Option<Box<Sequel>>,
}

/// How a datagram stands in its capture.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// A capture, this one or another, has shown the datagram already.
    pub is_repeat: bool,
    /// Its time without the jumps of the capture's clock. `None` where that is in doubt.
    pub steady_time: Option<Timestamp>,
    /// The datagram shows that all earlier ones on this flow, and on the opposite flow, were copies from behind NAT.
    pub(crate) inner_flow: Option<Box<Flow>>,
}

/// The place of a request or a response in its query.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueryPart {
    /// The number of the discovery.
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
    /// How many of the findings, at their end, a later input may refute.
    pub(crate) provisional: usize,
    /// The packet gives grounds for a finding that the end of the inputs may bring.
    pub accuses: bool,
    /// The packet is the first notification with its hash.
    pub(crate) is_first_announcement: bool,
    /// A clock event's offset, and the frame that announced that clock event.
    pub(crate) announced: Vec<(usize, u64)>,
    /// By how many nanoseconds its clock events are ahead of their announcements, and when those came.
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
    /// Those that have changed, in words.
    pub fields: String,
}

/// How a query ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueryEnd {
    /// As `trace` names it.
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
    /// The cause of each incident that it is part of, and the frame at which that began.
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
