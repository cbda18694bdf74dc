//! Whether a sound chain is still a proof, beside all else that the inputs hold.

use std::cell::RefCell;
use std::fmt;

use foldhash::HashMap;

use super::accusations::{Accusation, Grounds};
use super::lineage::Ancestors;
use super::records::Records;
use crate::base::limits;
use crate::base::text::{Brief, Date};
use crate::loti::verify::{Bounds, ChainReport, Verdict, may_be_event};
use crate::loti::wire::{Chain, Digest, NodeId, Record, Reference, Timestamp};

/// What a sound chain says: that an event lies between two clock events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    pub event: Digest,
    pub bounds: Bounds,
    /// Otherwise no record is signed, and anyone could have made the chain.
    pub is_signed: bool,
    /// The clock events that give the lower and the upper bound.
    ends: [Digest; 2],
    /// Whether the upper end may be an event.
    may_pose: bool,
}

impl Claim {
    /// `None` unless the chain is valid, or its only doubt is that nothing is signed.
    pub fn of(chain: &Chain, report: &ChainReport) -> Option<Self> {
        let is_signed = report.verdict == Verdict::Valid;
        let bounds = report.bounds.filter(|_| is_signed || report.merely_unsigned)?;
        let ends = [chain.lower.iter().next()?, chain.upper.iter().last()?];
        Self::between(&chain.event, ends, bounds, is_signed)
    }

    pub(crate) fn between(
        event: &Record,
        [first, last]: [Record; 2],
        bounds: Bounds,
        is_signed: bool,
    ) -> Option<Self> {
        let ends = [first.hash.digest()?, last.hash.digest()?];
        Some(Self {
            event: event.hash.digest()?,
            bounds,
            is_signed,
            ends,
            may_pose: may_be_event(&last),
        })
    }

    pub(crate) fn ends(&self) -> [Digest; 2] {
        self.ends
    }
}

/// Why a claim is not proven.
#[derive(Clone, Debug)]
pub enum Objection<'a> {
    Forked(&'a Accusation),
    /// An end of the chain was shown as a published event.
    Poses(Digest),
    /// The upper end descends from a clock event with this later time.
    RunsBackwards(Digest, Timestamp),
    TooManyAccusations,
}

impl fmt::Display for Objection<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Forked(Accusation { origin, finding, .. }) => {
                let frame =
                    origin.frame.map_or(String::new(), |frame| format!("frame {frame} of "));
                let input = origin.input + 1;
                write!(f, "the clock has a fork, in {frame}input {input}, {}", finding.message)
            }
            Self::Poses(hash) => write!(
                f,
                "its clock event {} is also shown as an event that the node published",
                Brief(&hash.0),
            ),
            Self::RunsBackwards(hash, later) => write!(
                f,
                "its clock event {} descends from one of {}, which is later",
                Brief(&hash.0),
                Date::millis(*later),
            ),
            Self::TooManyAccusations => limits::ACCUSATIONS.fmt(f),
        }
    }
}

/// The clocks and clock events that cannot be relied on, by all that was seen so far.
pub struct Trust<'a> {
    records: &'a Records,
    /// Of the clocks that were asked about.
    forks: RefCell<HashMap<NodeId, Option<usize>>>,
}

impl<'a> Trust<'a> {
    pub(super) fn new(records: &'a Records) -> Self {
        Self { records, forks: RefCell::default() }
    }

    /// `None` if nothing speaks against the clock as a whole.
    pub fn distrust(&self, clock: NodeId) -> Option<Objection<'a>> {
        let fork =
            *self.forks.borrow_mut().entry(clock).or_insert_with(|| self.records.fork_of(clock));
        let is_unsure = self.records.has_unkept_accusations();
        fork.map(|place| Objection::Forked(self.records.accusations.get(place)))
            .or(is_unsure.then_some(Objection::TooManyAccusations))
    }

    /// Whether it is one of the two clock events that show its creator's fork.
    pub(crate) fn convicts(&self, tick: Reference) -> bool {
        matches!(
            self.distrust(tick.creator),
            Some(Objection::Forked(Accusation { grounds: Grounds::Fork(fork), .. }))
                if fork.rivals.contains(&self.records.lineage.key(tick))
        )
    }

    /// Whether a clock event is also shown as a published event.
    pub(crate) fn was_published(&self, creator: NodeId, hash: Digest) -> bool {
        self.records.posers.get(&(creator, hash)).is_some()
    }

    /// `None` if nothing speaks against the claim.
    pub fn objection(&self, claim: &Claim) -> Option<Objection<'a>> {
        let (clock, [_, upper]) = (claim.bounds.clock, claim.ends);
        let poser = claim.ends.into_iter().find(|end| self.was_published(clock, *end));
        if let Some(objection) = self.distrust(clock).or(poser.map(Objection::Poses)) {
            return Some(objection);
        }
        // A lower end that is too early is still a true bound.
        let lineage = &self.records.lineage;
        let key = claim.may_pose.then(|| lineage.key(upper.by(clock)))?;
        let later = lineage.later_ancestor(key, Ancestors::InValidChains)?;
        Some(Objection::RunsBackwards(upper, later.timestamp))
    }
}
