//! How requests find their way.

use std::collections::BTreeMap;

use crate::base::limits;
use crate::base::recent::Recent;
use crate::loti::wire::{Digest, NodeId, ReferenceBuf, RequestBuf, TimeRange, Timestamp};

/// Where a node sends requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routing {
    /// To the one configured next hop.
    Static,
    /// To several neighbors at once.
    Flood(Flood),
    /// By a configured or learned route, and by a flood where that gives nothing. A request with a
    /// hop limit is a flood.
    Auto,
}

/// The bounds on a flood.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flood {
    /// The most neighbors that get one request.
    pub fan_out: usize,
    /// The most hops that one request takes.
    pub hop_limit: u64,
    /// How often a node forwards one originator's request for one event.
    pub forward_cap: usize,
}

impl Flood {
    /// The bounds of a node without flags.
    pub const DEFAULT: Self = Self { fan_out: 8, hop_limit: 32, forward_cap: 8 };
    pub(super) const AUTO: Self = Self { fan_out: usize::MAX, forward_cap: 1, ..Self::DEFAULT };
}

/// The way to one creator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    /// The neighbor that gets the requests.
    pub next_hop: NodeId,
    /// The times of the events for which the route holds.
    pub valid: TimeRange,
}

/// The forwards of one flood.
#[derive(Clone)]
pub(super) struct Wave {
    pub began: Timestamp,
    /// A hash of each path that was forwarded.
    pub paths: Vec<u64>,
}

/// A route that a response or a flood has shown.
#[derive(Clone, Copy)]
pub(super) struct Learned {
    pub next_hop: NodeId,
    /// Until this time, the route goes before a configured route. The configured route may be the route that failed.
    pub preferred_until: Timestamp,
}

/// A request that this node has forwarded.
#[derive(Clone, Copy)]
pub(super) struct Awaited {
    pub since: Timestamp,
    /// How many responses may still go back.
    pub left: usize,
    pub is_flood: bool,
    pub was_answered: bool,
}

/// A flood whose response this node cannot pass on yet. Its asker will not flood again soon.
pub(super) struct Retry {
    /// The request as it came.
    pub request: RequestBuf,
    /// The neighbor that answered, unless this node is the creator.
    pub next_hop: Option<NodeId>,
    pub began: Timestamp,
    pub due: Timestamp,
}

/// A `Digest` here stands for a request: its asker, its event and its path.
pub(super) struct Router {
    /// To each destination, the newest last.
    pub routes: BTreeMap<NodeId, Vec<Route>>,
    pub learned: Recent<NodeId, Option<Learned>>,
    /// By asker, event and hop limit.
    pub waves: Recent<(NodeId, ReferenceBuf, u64), Wave>,
    pub awaited: Recent<Digest, Awaited>,
    /// When this node last answered a request for its own event, and how often in a row.
    pub answered: Recent<Digest, (Timestamp, usize)>,
    pub retries: BTreeMap<Digest, Retry>,
}

impl Default for Router {
    fn default() -> Self {
        Self {
            routes: BTreeMap::new(),
            learned: Recent::new(limits::LEARNED_ROUTES),
            waves: Recent::new(limits::FLOODS),
            awaited: Recent::new(limits::FORWARDS),
            answered: Recent::new(limits::FORWARDS),
            retries: BTreeMap::new(),
        }
    }
}
