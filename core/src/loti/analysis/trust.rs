//! Whether a sound chain is still a proof, beside all else that the inputs hold.

use std::cell::RefCell;
use std::fmt;

use foldhash::HashMap;

use super::accusations::Accusation;
use super::lineage::Ancestors;
use super::records::Records;
use crate::base::limits;
use crate::base::text::{Brief, Date};
use crate::loti::verify::{Bounds, ChainReport, Verdict};
use crate::loti::wire::{Chain, Digest, NodeId, Timestamp};

/// What a sound chain says: that an event lies between two clock events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    pub event: Digest,
    pub bounds: Bounds,
    /// Otherwise no record is signed, and anyone could have made the chain.
    pub is_signed: bool,
    /// The clock events that give the lower and the upper bound.
    ends: [Digest; 2],
    /// An event's references end with its creator's, so an upper end whose do not is no event.
    may_pose: bool,
}

impl Claim {
    /// `None` unless the chain is valid, or its only doubt is that nothing is signed.
    pub fn of(chain: &Chain, report: &ChainReport) -> Option<Self> {
        let is_signed = report.verdict == Verdict::Valid;
        let bounds = report.bounds.filter(|_| is_signed || report.merely_unsigned)?;
        let first = chain.lower.iter().next()?;
        let last = chain.upper.iter().last()?;
        Some(Self {
            event: chain.event.hash.digest()?,
            bounds,
            is_signed,
            ends: [first.hash.digest()?, last.hash.digest()?],
            may_pose: last.references.iter().last()?.creator == last.creator,
        })
    }

    pub(super) fn ends(&self) -> [Digest; 2] {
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
    forks: RefCell<HashMap<NodeId, Option<&'a Accusation>>>,
}

impl<'a> Trust<'a> {
    pub(super) fn new(records: &'a Records) -> Self {
        Self { records, forks: RefCell::default() }
    }

    /// `None` if nothing speaks against the claim.
    pub fn objection(&self, claim: &Claim) -> Option<Objection<'a>> {
        let (clock, [_, upper]) = (claim.bounds.clock, claim.ends);
        let was_published = |end: &Digest| self.records.posers.get(&(clock, *end)).is_some();
        let fork =
            *self.forks.borrow_mut().entry(clock).or_insert_with(|| self.records.fork_of(clock));
        if let Some(fork) = fork {
            return Some(Objection::Forked(fork));
        } else if self.records.has_unkept_accusations() {
            return Some(Objection::TooManyAccusations);
        } else if let Some(end) = claim.ends.into_iter().find(was_published) {
            return Some(Objection::Poses(end));
        }
        // A lower end that is too early is still a true bound.
        let lineage = &self.records.lineage;
        let key = claim.may_pose.then(|| lineage.key(upper.by(clock)))?;
        let later = lineage.later_ancestor(key, Ancestors::InValidChains)?;
        Some(Objection::RunsBackwards(upper, later.timestamp))
    }
}
