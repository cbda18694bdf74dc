//! Signed bytes that can be read another way.
//!
//! A record's hash covers neither a length nor the record's kind. So anyone can cut the signed bytes
//! elsewhere, or show an event as a clock event, and hash and signature still hold.

use std::collections::BTreeSet;

use crate::layout::{HASH, ID, NUMBER};
use crate::{NodeId, Record, Reference, Tick, Timestamp};

/// How many bytes one reference adds to the hashed bytes.
pub const HASHED_REFERENCE: usize = ID + HASH;
/// What a clock event's chain and timestamp add.
pub const HASHED_TICK: usize = 2 * NUMBER;
/// If a reference was moved into the content, it starts this many bytes before the content's end. Its
/// last 8 bytes became the salt.
pub const SWALLOWED_REFERENCE: usize = HASHED_REFERENCE - NUMBER;

/// A sign of a second reading. No record of an honest node has such a sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trace {
    /// The record's hash is not 32 bytes long.
    HashLength,
    /// A reference's hash is not 32 bytes long.
    ReferenceLength,
    /// A reference comes twice.
    RepeatedReference,
    /// A clock event's chain is 2^32 or more.
    ChainNumber(u64),
    /// An event's content could pass for a chain and a timestamp.
    PosesAsTick,
    /// An event references this other node.
    ForeignReference(NodeId),
    /// An event's content ends with bytes that look like the start of a reference to its creator.
    SwallowedReference,
    /// The next clock event of the chain skips this clock event, and references its predecessor.
    PassedOver,
    /// The clock event descends from the record at this index, which has this later time.
    Backward(usize, Timestamp),
}

/// Whether an event with this content hashes the same bytes as some clock event would.
pub fn can_pose_as_tick(content: &[u8]) -> bool {
    content.len() % HASHED_REFERENCE == HASHED_TICK && content.starts_with(&[0; 4])
}

/// Whether the content ends as if one of `creator`'s references had been moved into it.
pub fn ends_like_reference(content: &[u8], creator: NodeId) -> bool {
    content.last_chunk::<SWALLOWED_REFERENCE>().is_some_and(|tail| tail.starts_with(&creator.0))
}

/// Whether every reference is to the record's own creator, as an honest event's are.
pub fn references_only_own(record: &Record) -> bool {
    record.references.iter().all(|reference| reference.creator == record.creator)
}

/// The first trace in a record's own fields.
pub fn in_shape(record: &Record) -> Option<Trace> {
    if record.hash.0.len() != HASH {
        Some(Trace::HashLength)
    } else if !record.references.have_whole_hashes() {
        Some(Trace::ReferenceLength)
    } else if record.references.have_repeat() {
        Some(Trace::RepeatedReference)
    } else if let Some(tick) = record.tick() {
        u32::try_from(tick.chain).is_err().then_some(Trace::ChainNumber(tick.chain))
    } else if can_pose_as_tick(record.content()) {
        Some(Trace::PosesAsTick)
    } else if let Some(other) = record.references.iter().find(|it| it.creator != record.creator) {
        Some(Trace::ForeignReference(other.creator))
    } else {
        ends_like_reference(record.content(), record.creator).then_some(Trace::SwallowedReference)
    }
}

/// A clock event's predecessor and chain. No two clock events should share both.
pub fn succession<'a>(tick: &Record<'a>) -> Option<(Reference<'a>, u64)> {
    let first = tick.references.iter().next().filter(|it| it.creator == tick.creator)?;
    Some((first, tick.tick()?.chain))
}

/// Whether a clock event has the references of an event: several records, all by its own creator.
pub fn looks_like_event(tick: &Record) -> bool {
    tick.references.len() > 1 && references_only_own(tick)
}

/// Whether `earlier` looks like an event, and the clock event `later` takes its place in the chain.
pub fn passed_over(earlier: &Record, later: &Record) -> bool {
    earlier.creator == later.creator
        && succession(earlier).is_some_and(|place| succession(later) == Some(place))
        && looks_like_event(earlier)
}

/// What kind of record a name stands for, according to a sound record that is at hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Held {
    /// A published event.
    Event,
    /// A clock event of this chain.
    Tick(u64),
}

impl From<Option<Tick>> for Held {
    fn from(tick: Option<Tick>) -> Self {
        tick.map_or(Self::Event, |tick| Self::Tick(tick.chain))
    }
}

/// Whether an honest node may have signed a clock event's bytes as an event.
///
/// Such an event would end with the same references. There must be at least one, each must point to a
/// clock event of the creator, and no two may point to one chain. The reference before those would end
/// with the event's random salt, so it can name no record.
pub fn may_be_event(tick: &Record, held: &impl Fn(Reference) -> Option<Held>) -> bool {
    let references: Vec<_> = tick.references.iter().collect();
    let mut chains = BTreeSet::new();
    let mut is_tip = |it: Reference| match held(it) {
        _ if it.creator != tick.creator => false,
        Some(Held::Tick(chain)) => chains.insert(chain),
        kind => kind.is_none(),
    };
    let mut first_tips = (0..references.len()).rev().take_while(|at| is_tip(references[*at]));
    first_tips.any(|at| at == 0 || held(references[at - 1]).is_none())
}

/// Whether `witness`, a sound record, references `name` in a way in which nodes reference only clock events.
pub fn shows_tick(
    witness: &Record,
    name: Reference,
    held: &impl Fn(Reference) -> Option<Held>,
) -> bool {
    let from_name: Vec<_> = witness.references.iter().skip_while(|it| *it != name).collect();
    match (witness.tick(), &from_name[..]) {
        _ if witness.creator != name.creator => false,
        (None, [_]) => true,
        // References that were cut from an event's content are followed by one that names no record.
        (None, [_, between @ .., _]) => between.iter().all(|it| held(*it).is_some()),
        // In a clock event, only the reference to its predecessor comes before the references to neighbors.
        (Some(_), [_, next, ..]) if from_name.len() == witness.references.len() => {
            next.creator != witness.creator && !may_be_event(witness, held)
        }
        _ => false,
    }
}
