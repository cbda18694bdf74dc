//! How requests find their way.

use std::collections::BTreeMap;

use crate::base::limits;
use crate::base::recent::Recent;
use crate::loti::wire::{Digest, NodeId, ReferenceBuf, TimeRange, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routing {
    /// To the one configured next hop.
    Static,
    Flood(Flood),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flood {
    /// The most neighbors that get one request.
    pub fan_out: usize,
    pub hop_limit: u64,
    /// How often a node forwards one originator's request for one event.
    pub forward_cap: usize,
}

impl Flood {
    pub const DEFAULT: Self = Self { fan_out: 8, hop_limit: 32, forward_cap: 8 };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    pub next_hop: NodeId,
    /// The events that it is good for, by their time.
    pub valid: TimeRange,
}

/// The forwards of one flood.
#[derive(Clone)]
pub(super) struct Wave {
    pub began: Timestamp,
    /// A hash of each path that was forwarded.
    pub paths: Vec<u64>,
}

pub(super) struct Router {
    pub routes: BTreeMap<NodeId, Vec<Route>>,
    pub waves: Recent<(NodeId, ReferenceBuf), Wave>,
    /// By the hash of a forwarded request: when it went, and how many responses may still go back.
    pub awaited: Recent<Digest, (Timestamp, usize)>,
}

impl Default for Router {
    fn default() -> Self {
        Self {
            routes: BTreeMap::new(),
            waves: Recent::new(limits::FLOODS),
            awaited: Recent::new(limits::FORWARDS),
        }
    }
}
