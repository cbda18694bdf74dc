//! Makes sound chains, mends edited chains, and breaks datagrams in one chosen way.

mod fault;
mod keyring;
mod layout;
mod mistake;
mod mutate;
mod seal;

pub use fault::{FAULTS, PlantError, fork, kind_for, plant};
pub use keyring::Keyring;
pub use mistake::{MistakeError, make};
pub use mutate::mutate;
pub use seal::shorten_signatures;
pub(crate) use seal::{Gaps, Unsealed, seal};

use crate::base::random::Random;
use crate::loti::identity::Identity;
use crate::loti::wire::{BodyBuf, ChainBuf, RecordBuf, ReferenceBuf, Salt, Tick, Timestamp};

/// A chain to be made.
pub struct ChainPlan<'a> {
    /// The event's creator.
    pub creator: &'a Identity,
    /// The nodes that passed the chain on, in that order. The bounds are on the last node's clock.
    pub relays: &'a [Identity],
    /// What the event publishes.
    pub content: Vec<u8>,
    /// The event's salt.
    pub salt: Salt,
    /// Which of each node's chains ticks.
    pub chain: u64,
    /// The lower bound.
    pub lower: Timestamp,
    /// The upper bound.
    pub upper: Timestamp,
}

/// A sound chain with one clock event of each node on either side, evenly spaced in time.
pub fn chain(plan: ChainPlan, random: &mut Random) -> ChainBuf {
    let nodes = || [plan.creator].into_iter().chain(plan.relays);
    let gaps = 2 * plan.relays.len() as i128 + 1;
    let width = i128::from(plan.upper.0) - i128::from(plan.lower.0);
    let mut step = 0;
    let mut tick = |node: &Identity, before: Option<&RecordBuf>| {
        let timestamp = Timestamp((i128::from(plan.lower.0) + width * step / gaps) as i64);
        step += 1;
        // A clock event references its own predecessor first, which the chain does not show.
        let predecessor = ReferenceBuf { creator: node.id, hash: random.digest().into() };
        let references = [predecessor].into_iter().chain(before.map(RecordBuf::name)).collect();
        node.record(BodyBuf::Tick(Tick { chain: plan.chain, timestamp }), random.salt(), references)
    };
    let mut lower = Vec::new();
    let mut upper = Vec::new();
    for node in nodes().rev() {
        lower.push(tick(node, lower.last()));
    }
    let tip = lower.last().map(RecordBuf::name).into_iter().collect();
    let event = plan.creator.record(BodyBuf::Content(plan.content), plan.salt, tip);
    for node in nodes() {
        upper.push(tick(node, upper.last().or(Some(&event))));
    }
    ChainBuf { event, lower, upper }
}
