//! Signed bytes that can be read another way.
//!
//! A record's hash covers neither a length nor the record's kind. So anyone can cut the signed bytes
//! elsewhere, or show an event as a clock event, and hash and signature still hold. These are the
//! traces that this leaves, and that an honest node does not.

use std::ops::Range;

use foldhash::HashMap;

use super::Code;
use crate::base::text::{Count, Date};
use crate::loti::wire::layout::{HASH, ID, NUMBER};
use crate::loti::wire::{Label, NodeId, Record, Reference, Timestamp};

/// What one reference adds to the hashed bytes.
pub(crate) const HASHED_REFERENCE: usize = ID + HASH;
/// What a clock event's chain and timestamp add.
pub(crate) const HASHED_TICK: usize = 2 * NUMBER;
/// How far before the content's end a swallowed reference's creator stands: the rest of its hash
/// became the salt.
const SWALLOWED_REFERENCE: usize = HASHED_REFERENCE - NUMBER;

/// Why a record may not be what its creator meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Doubt {
    /// Its own fields show it.
    Shape,
    /// The other records of its chain show it.
    History,
}

/// One sign of another reading.
pub(super) struct Trace {
    pub code: Code,
    pub field: &'static str,
    pub span: Range<usize>,
    pub what: String,
}

/// Whether an event with this content hashes just as some clock event would.
pub(crate) fn can_pose_as_tick(content: &[u8]) -> bool {
    content.len() % HASHED_REFERENCE == HASHED_TICK && content.starts_with(&[0; 4])
}

/// Whether the content ends as it would if it had taken in one of `creator`'s references.
pub(crate) fn ends_like_reference(content: &[u8], creator: NodeId) -> bool {
    content.last_chunk::<SWALLOWED_REFERENCE>().is_some_and(|tail| tail.starts_with(&creator.0))
}

/// Whether every reference is to the record's own creator, as an honest event's are.
pub(crate) fn references_only_own(record: &Record) -> bool {
    record.references.iter().all(|reference| reference.creator == record.creator)
}

/// The first trace in a record's own fields.
pub(super) fn in_shape(record: &Record) -> Option<Trace> {
    match record.tick() {
        Some(tick) => in_references(record, Code::AmbiguousKind, "an event may pose as this one")
            .or_else(|| in_chain_number(record, tick.chain)),
        None => in_references(record, Code::AmbiguousContent, "the content may end elsewhere")
            .or_else(|| in_event(record)),
    }
}

fn in_references(record: &Record, code: Code, risk: &str) -> Option<Trace> {
    let (field, span, what) = if record.hash.0.len() != HASH {
        let size = Count(record.hash.0.len(), "byte");
        ("hash", record.hash_span(), format!("expected 32 bytes, found {size}"))
    } else if !record.references.have_whole_hashes() {
        let what = "expected hashes of 32 bytes, found another length, and no length is signed";
        ("references", record.references.span(), what.into())
    } else if record.references.have_repeat() {
        let what = "expected each record once, found one twice, which no node writes";
        ("references", record.references.span(), what.into())
    } else {
        return None;
    };
    Some(Trace { code, field, span, what: format!("{what}: {risk}") })
}

fn in_chain_number(record: &Record, chain: u64) -> Option<Trace> {
    let start = record.hash_span().end;
    u32::try_from(chain).is_err().then(|| Trace {
        code: Code::AmbiguousKind,
        field: "chain",
        span: start..start + NUMBER,
        what: format!(
            "expected a chain that a node can run, found {chain}: \
             the start of an event's content may pose as chain and timestamp"
        ),
    })
}

fn in_event(event: &Record) -> Option<Trace> {
    let content = event.content();
    let creator = event.creator;
    if can_pose_as_tick(content) {
        let what = format!(
            "expected content, found {} bytes that start with four zeros, as a clock event's do: \
             this event and a clock event can each pass for the other",
            content.len(),
        );
        Some(Trace { code: Code::AmbiguousKind, field: "data", span: event.content_span(), what })
    } else if let Some(other) = event.references.iter().find(|other| other.creator != creator) {
        let what = format!(
            "expected only its creator {creator}, found {}: \
             the content's end may have been moved into the references",
            other.creator,
        );
        let span = event.references.span();
        Some(Trace { code: Code::AmbiguousContent, field: "references", span, what })
    } else if ends_like_reference(content, creator) {
        let what = format!(
            "expected content, found its creator's id {creator} 40 bytes before the end: \
             a reference may have been moved into the content",
        );
        let start = event.content_span().end - SWALLOWED_REFERENCE;
        Some(Trace { code: Code::AmbiguousContent, field: "data", span: start..start + ID, what })
    } else {
        None
    }
}

/// The trace in `earlier`, if the clock event after it takes it for an event. Both then follow one
/// predecessor on one chain, and the earlier references just what an event does: its creator's tips.
pub(super) fn passed_over(earlier: &Record, later: &Record) -> Option<Trace> {
    let predecessor = earlier.references.iter().next()?;
    let is_passed_over = earlier.creator == later.creator
        && earlier.tick()?.chain == later.tick()?.chain
        && later.references.iter().next() == Some(predecessor)
        && earlier.references.len() > 1
        && references_only_own(earlier);
    is_passed_over.then(|| Trace {
        code: Code::AmbiguousKind,
        field: "references",
        span: earlier.references.span(),
        what: "expected the next clock event of its chain to follow it, found that one following \
               the same predecessor: an event may pose as this one"
            .into(),
    })
}

/// An event's references end with its creator's, so a clock event whose do not is no event.
pub(crate) fn may_be_event(tick: &Record) -> bool {
    tick.references.iter().last().is_some_and(|last| last.creator == tick.creator)
}

/// Whether a clock event references `earlier` as it would an event. Of its creator's other clock
/// events it references only its predecessor, which comes first, and those of finer chains.
pub(crate) fn takes_for_event(later: &Record, earlier: &Record) -> bool {
    let chains = later.tick().zip(earlier.tick());
    let is_misplaced = later.creator == earlier.creator
        && chains.is_some_and(|(later, earlier)| later.chain <= earlier.chain)
        && later.references.iter().next() != Some(earlier.name());
    is_misplaced
        && may_be_event(earlier)
        && (!references_only_own(later) || passed_over(earlier, later).is_some())
}

/// The predecessor that a clock event follows, and its chain. Only one record should have both.
pub(crate) fn succession<'a>(tick: &Record<'a>) -> Option<(Reference<'a>, u64)> {
    let first = tick.references.iter().next().filter(|it| it.creator == tick.creator)?;
    Some((first, tick.tick()?.chain))
}

/// Each node's latest timestamp, along an unbroken run of a chain.
/// There is nothing to keep if no timestamp at all is earlier than the one before.
pub(super) struct Clocks(Option<HashMap<NodeId, (Timestamp, Label)>>);

impl Clocks {
    pub fn of(records: &[(Label, Record)]) -> Self {
        let times = records.iter().filter_map(|(_, record)| Some(record.tick()?.timestamp));
        Self((!times.is_sorted()).then(HashMap::default))
    }

    /// What follows does not descend from what came so far.
    pub fn break_run(&mut self) {
        self.0.iter_mut().for_each(HashMap::clear);
    }

    /// The trace, if this clock event is earlier than one of its creator's before it.
    pub fn step(&mut self, position: Label, record: &Record) -> Option<Trace> {
        let time = record.tick()?.timestamp;
        let latest = self.0.as_mut()?.entry(record.creator).or_insert((time, position));
        if time >= latest.0 {
            *latest = (time, position);
            return None;
        }
        let what = format!(
            "expected no earlier than {}, {}, which it descends from, found {}: \
             an event poses as one of the two, or the clock of {} stepped back",
            latest.1,
            Date::exact(latest.0),
            Date::exact(time),
            record.creator,
        );
        let span = record.timestamp_span();
        Some(Trace { code: Code::BackwardClock, field: "timestamp", span, what })
    }
}

#[cfg(test)]
mod tests {
    use crate::loti::testing::*;
    use crate::loti::verify::Code::*;
    use crate::loti::verify::Verdict::{Unverified, Valid};
    use crate::loti::wire::{ReferenceBuf, WireHash};

    #[test]
    fn a_hash_of_another_length_leaves_either_kind_in_doubt() {
        let node = Author::new(0);
        let odd = ReferenceBuf { creator: node.id(), hash: WireHash(&[7; 31]).into() };
        let lower = node.tick(0, 1, &[]);
        let event = node.sign(content(b"deed"), vec![lower.name(), odd.clone()]);
        let proof = chain(&[&lower, &event, &node.tick(0, 2, &[&lower, &event])]);
        assert_eq!(judged(&proof), (Unverified, vec![HashLength, AmbiguousContent]));

        let event = node.event(b"deed", &[&lower]);
        let upper = node.sign(tick(0, 2), vec![event.name(), odd]);
        let proof = chain(&[&lower, &event, &upper]);
        assert_eq!(judged(&proof), (Unverified, vec![HashLength, AmbiguousKind]));
    }

    #[test]
    fn a_chain_number_has_32_bits() {
        let proof = |number| {
            let node = Author::new(0);
            let lower = node.tick(number, 1, &[]);
            let event = node.event(b"deed", &[&lower]);
            judged(&chain(&[&lower, &event, &node.tick(0, 2, &[&event])]))
        };
        assert_eq!(proof(u32::MAX.into()), (Valid, vec![]));
        assert_eq!(proof(1 << 32), (Unverified, vec![OutOfRange, AmbiguousKind]));
    }

    #[test]
    fn only_content_that_hashes_like_a_clock_event_is_in_doubt() {
        let verdict = |content: &[u8]| judged(&Author::new(0).proof(content, 1, 2));
        for size in [16, 64, 112] {
            assert_eq!(verdict(&vec![0; size]), (Unverified, vec![AmbiguousKind]));
            assert_eq!(verdict(&vec![0; size + 1]).0, Valid);
            assert_eq!(verdict(&[&[0, 0, 0, 1], &vec![0; size - 4][..]].concat()).0, Valid);
        }
    }

    #[test]
    fn only_the_reference_nodes_clock_must_not_run_backwards() {
        let clock = Author::new(0);
        let other = Author::new(1);
        let proof = |second: &Author, third: &Author| {
            let first = clock.tick(0, 10, &[]);
            let second = second.tick(1, 30, &[&first]);
            let third = third.tick(2, 20, &[&second]);
            let event = other.event(b"deed", &[]);
            let lower = other.tick(0, 40, &[&third]);
            let event = other.sign(event.body, vec![lower.name()]);
            chain(&[&first, &second, &third, &lower, &event, &clock.tick(0, 50, &[&event])])
        };
        assert_eq!(judged(&proof(&clock, &clock)), (Unverified, vec![BackwardClock]));
        assert_eq!(judged(&proof(&clock, &other)), (Valid, vec![]));
        let stepped_back = report(&proof(&other, &other));
        assert_eq!(stepped_back.verdict, Valid);
        let doubtful = stepped_back.chains[0].records.iter().map(|checks| checks.is_doubtful());
        assert!(doubtful.eq([false, false, true, false, false, false]));
    }

    #[test]
    fn a_clock_event_may_reference_many_of_its_creators_but_none_twice() {
        let node = Author::new(0);
        let fine = node.tick(0, 1, &[]);
        let coarse = node.tick(1, 1, &[]);
        let next = node.tick(0, 2, &[&fine]);
        let event = node.event(b"deed", &[&next, &coarse]);
        let proof = |references: &[&_]| {
            judged(&chain(&[&fine, &next, &event, &node.tick(1, 3, references)]))
        };
        assert_eq!(proof(&[&coarse, &fine, &next, &event]), (Valid, vec![]));
        assert_eq!(proof(&[&coarse, &event, &coarse]), (Unverified, vec![AmbiguousKind]));
    }

    #[test]
    fn an_event_that_poses_between_two_ticks_is_passed_over() {
        let node = Author::new(0);
        let fine = node.tick(0, 1, &[]);
        let coarse = node.tick(3, 1, &[]);
        let posing = node.tick(0, 2, &[&fine, &coarse]);
        let next = node.tick(0, 3, &[&fine, &posing]);
        let event = node.event(b"deed", &[&next]);
        let proof = chain(&[&posing, &next, &event, &node.tick(0, 4, &[&next, &event])]);
        assert_eq!(judged(&proof), (Unverified, vec![AmbiguousKind]));
    }
}
