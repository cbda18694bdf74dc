//! How a node adds its own clock events to both ends of a chain.

use super::errors::Stuck;
use super::history::History;
use super::rows::{OwnTick, Slot};
use super::table::End;
use crate::loti::wire::layout::CHAINS;
use crate::loti::wire::{ChainBuf, MAX_DATAGRAM, NodeId, RecordBuf};

/// The finest chain that may serve for each bound.
#[derive(Clone, Copy, Default)]
pub(super) struct Finest {
    pub lower: usize,
    pub upper: usize,
    /// The upper bound goes on by this many clock events, if it can. A restored node has lost its first
    /// links to the event, and has made later links.
    pub onward: u64,
}

/// Why a walk along a chain did not come to a link.
enum Stop {
    /// The walk came to the tip, so the link may still come.
    Tip,
    /// The walk came to a pruned clock event, a seam or the chain's start.
    Gap,
    TooLarge,
}

/// Encloses `chain` in the clock of `own`, far enough out that `next_hop` can do the same.
pub(super) fn enclose(
    history: &History,
    own: NodeId,
    chain: &mut ChainBuf,
    next_hop: Option<NodeId>,
    finest: Finest,
) -> Result<(), Stuck> {
    let walker = Walker { history, next_hop };
    let lower = walker.lower(own, chain.lower.first().unwrap_or(&chain.event), finest.lower)?;
    let upper = walker.upper(chain.upper.last().unwrap_or(&chain.event), finest)?;
    chain.lower.splice(0..0, lower.into_iter().rev());
    chain.upper.extend(upper);
    Ok(())
}

struct Walker<'a> {
    history: &'a History,
    next_hop: Option<NodeId>,
}

impl Walker<'_> {
    /// The finest chain comes first. But if this node has a clock event only because pruning spared it,
    /// the next hop has likely pruned its own clock events of that time.
    fn rank(&self, slot: Slot) -> (bool, Slot) {
        (self.next_hop.is_some() && !self.history.is_recent(slot), slot)
    }

    fn lower(
        &self,
        own: NodeId,
        first: &RecordBuf,
        finest: usize,
    ) -> Result<Vec<RecordBuf>, Stuck> {
        let own_references = first.references.iter().filter(|it| it.creator == own);
        let slots = own_references.filter_map(|it| self.history.slot_of(it.hash.view().digest()?));
        let mut slots: Vec<_> = slots.filter(|slot| slot.chain >= finest).collect();
        slots.sort_by_key(|slot| self.rank(*slot));
        let references =
            |_, tick: &OwnTick, node| tick.record.references.iter().any(|it| it.creator == node);
        let mut failure = None;
        for slot in slots {
            let stuck = match self.walk(slot, -1, references) {
                Ok(records) => return Ok(records),
                Err(Stop::TooLarge) => Stuck::TooLarge,
                Err(_) => Stuck::NoLinkBefore(self.next_hop.unwrap_or_default()),
            };
            failure.get_or_insert(stuck);
        }
        Err(failure.unwrap_or(Stuck::NoLower))
    }

    fn upper(&self, last: &RecordBuf, finest: Finest) -> Result<Vec<RecordBuf>, Stuck> {
        let (history, last) = (self.history, last.name());
        // Across a seam, the last clock event that reaches the record differs from the first.
        let starts =
            (finest.upper..CHAINS).flat_map(|chain| [(chain, End::First), (chain, End::Last)]);
        let ways = starts.filter_map(|(chain, end)| history.way_up(&last, chain, end));
        let mut ways: Vec<_> = ways.filter_map(|mut way| Some((way.pop()?, way))).collect();
        ways.sort_by_key(|(top, _)| self.rank(*top));
        ways.dedup();
        let unlinked = Stuck::NoLinkAfter(self.next_hop.unwrap_or_default());
        let mut failure = None;
        for (top, way) in ways {
            let tip = history.tip_slot(top.chain).map_or(0, |it| it.serial);
            // The tip itself may not be linked yet.
            let least = (top.serial + finest.onward).min(tip.saturating_sub(1));
            let stuck = match self
                .walk(top, 1, |slot, tick, node| slot.serial >= least && tick.is_linked_by(node))
            {
                Ok(records) => {
                    let covers = way.into_iter().filter_map(|slot| Some(history.get(slot)?.record));
                    return Ok(covers.chain(records).collect());
                }
                // Taking a coarser chain here would make every later hop wait until that chain ticks.
                Err(Stop::Tip) => return Err(unlinked),
                Err(Stop::Gap) => unlinked,
                Err(Stop::TooLarge) => Stuck::TooLarge,
            };
            failure.get_or_insert(stuck);
        }
        Err(failure.unwrap_or(Stuck::NoUpper))
    }

    /// The clock events from `slot` along its chain, up to the first that `reaches` the next hop.
    fn walk(
        &self,
        mut slot: Slot,
        step: i64,
        reaches: impl Fn(Slot, &OwnTick, NodeId) -> bool,
    ) -> Result<Vec<RecordBuf>, Stop> {
        let (mut records, mut size) = (Vec::new(), 0);
        loop {
            let tick = self.history.get(slot).ok_or(Stop::Gap)?;
            let has_arrived = self.next_hop.is_none_or(|node| reaches(slot, &tick, node));
            size += tick.record.encode().len();
            records.push(tick.record);
            if has_arrived {
                return Ok(records);
            } else if size > MAX_DATAGRAM * 3 / 4 {
                // This limit leaves room for the other end and for later hops.
                return Err(Stop::TooLarge);
            } else if step > 0 && Some(slot) == self.history.tip_slot(slot.chain) {
                return Err(Stop::Tip);
            }
            slot.serial = slot.serial.wrapping_add_signed(step);
        }
    }
}
