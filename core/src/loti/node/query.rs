//! A query that a node has begun.

use super::errors::Trouble;
use crate::base::ids::NodeId;
use crate::base::time::Timestamp;
use crate::loti::proof::ProofKind;
use crate::loti::wire::{ChainBuf, ReferenceBuf, TimeRange};

/// Tells a query's answer from those of other queries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct QueryId(pub(super) u64);

/// What a user wants proven.
#[derive(Clone, Debug)]
pub enum Question {
    /// When did the event happen?
    Bounds(ReferenceBuf),
    /// What links the event to the node's clock?
    Chain(ReferenceBuf),
    /// Which of the two events came first?
    Order(ReferenceBuf, ReferenceBuf),
}

pub(super) struct Query {
    pub kind: ProofKind,
    pub range: TimeRange,
    /// The neighbor on whose clock the proof is wanted, in place of this node's.
    pub witness: Option<NodeId>,
    pub sought: Vec<Sought>,
    pub began: Timestamp,
    pub next_try: Timestamp,
    pub pause: i64,
}

pub(super) struct Sought {
    pub event: ReferenceBuf,
    pub chain: Option<ChainBuf>,
    pub requests: u32,
    pub floods: usize,
    pub asked: Vec<NodeId>,
    /// The last thing that went wrong.
    pub trouble: Option<Trouble>,
}
