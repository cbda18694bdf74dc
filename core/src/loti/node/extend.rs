//! How a node adds its own clock events to both ends of a chain.

use super::errors::Stuck;
use super::history::{History, OwnTick, Slot};
use crate::loti::wire::layout::CHAINS;
use crate::loti::wire::{ChainBuf, MAX_DATAGRAM, NodeId, RecordBuf};

/// Encloses `chain` in the clock of `own`, far enough out that `next_hop` can do the same.
pub(super) fn enclose(
    history: &History,
    own: NodeId,
    chain: &mut ChainBuf,
    next_hop: Option<NodeId>,
) -> Result<(), Stuck> {
    let first = chain.lower.first().unwrap_or(&chain.event);
    let own_references = first.references.iter().filter(|reference| reference.creator == own);
    let mut before: Vec<_> = own_references
        .filter_map(|reference| history.slot_of(reference.hash.view().digest()?))
        .collect();
    before.sort();
    let references = |tick: &OwnTick, node| {
        tick.record.references.iter().any(|reference| reference.creator == node)
    };
    // A finer chain may have lost the link that a coarser one still has.
    let lower = finest(before, Stuck::NoLower, true, |slot| {
        walk(history, slot, -1, next_hop, references, Stuck::NoLinkBefore)
    })?;

    let last = chain.upper.last().unwrap_or(&chain.event).name();
    let ways = (0..CHAINS).filter_map(|chain| history.way_up(&last, chain));
    let after = ways
        .filter_map(|mut way| Some((way.pop()?, way)))
        .filter(|(top, _)| history.get(*top).is_some());
    let is_linked = |tick: &OwnTick, node| tick.back_links.iter().any(|link| link.creator == node);
    // A link that is missing here will come. To take a coarser chain for it would make every later
    // hop wait for a tick of that chain.
    let upper = finest(after, Stuck::NoUpper, false, |(top, way)| {
        let covers =
            way.into_iter().filter_map(|slot| Some(history.get_or_cover(slot)?.record.clone()));
        Ok(covers.chain(walk(history, top, 1, next_hop, is_linked, Stuck::NoLinkAfter)?).collect())
    })?;

    chain.lower.splice(0..0, lower.into_iter().rev());
    chain.upper.extend(upper);
    Ok(())
}

/// The first attempt that works. Past a missing link it goes on only if `coarser_may_link`.
fn finest<Start>(
    slots: impl IntoIterator<Item = Start>,
    if_none: Stuck,
    coarser_may_link: bool,
    attempt: impl Fn(Start) -> Result<Vec<RecordBuf>, Stuck>,
) -> Result<Vec<RecordBuf>, Stuck> {
    let mut first_failure = None;
    for slot in slots {
        match attempt(slot) {
            Err(stuck) if coarser_may_link || stuck == Stuck::TooLarge => {
                first_failure = first_failure.or(Some(stuck))
            }
            outcome => return outcome,
        }
    }
    Err(first_failure.unwrap_or(if_none))
}

/// The clock events from `slot` along its chain, up to one that `reaches` the next hop.
fn walk(
    history: &History,
    mut slot: Slot,
    step: i64,
    next_hop: Option<NodeId>,
    reaches: impl Fn(&OwnTick, NodeId) -> bool,
    unlinked: fn(NodeId) -> Stuck,
) -> Result<Vec<RecordBuf>, Stuck> {
    let mut records = Vec::new();
    let mut size = 0;
    loop {
        let tick = history.get(slot).ok_or(unlinked(next_hop.unwrap_or_default()))?;
        records.push(&tick.record);
        size += tick.record.encode().len();
        if next_hop.is_none_or(|node| reaches(tick, node)) {
            return Ok(records.into_iter().cloned().collect());
        }
        // To leave room for the other end and for later hops.
        if size > MAX_DATAGRAM * 3 / 4 {
            return Err(Stuck::TooLarge);
        }
        slot.serial = slot.serial.wrapping_add_signed(step);
    }
}
