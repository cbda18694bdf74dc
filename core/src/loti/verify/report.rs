//! What the checks found.

use super::doubt::Doubt;
use crate::base::finding::{Finding, Verdict, worst_verdict};
use crate::base::reader::ParseError;
use crate::loti::wire::bounds::Bounds;

/// All that the checks found in one datagram or proof file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The worst that any check gave.
    pub verdict: Verdict,
    /// In the order in which they were found.
    pub findings: Vec<Finding>,
    /// One for a response, one or two for a proof, none otherwise.
    pub chains: Vec<ChainReport>,
}

/// What the checks found in one chain.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChainReport {
    /// The worst that any check gave.
    pub verdict: Verdict,
    /// The only doubt is that no record is signed.
    pub merely_unsigned: bool,
    /// Absent if the chain is unsound. Proven only if the verdict is valid.
    pub bounds: Option<Bounds>,
    /// One for each record, in time order; empty if checks were switched off.
    pub records: Vec<RecordReport>,
}

/// The outcome of each check on one record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordReport {
    /// Whether the record's fields give its hash.
    pub hash: Check,
    /// To the record before it.
    pub link: Check,
    /// Whether its creator's key signed that hash.
    pub signature: Check,
    pub(crate) doubt: Option<Doubt>,
}

/// The outcome of one check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Check {
    /// It was checked, and is right.
    Holds,
    /// It was checked, and is wrong.
    Fails,
    /// There is nothing to check: no signature, or no record before the first.
    Absent,
    /// The key is not known.
    Unknown,
}

impl RecordReport {
    /// Whether the record is certainly its creator's own word.
    pub fn is_authentic(&self) -> bool {
        self.is_signed() && !self.is_doubtful()
    }

    /// Whether the signed bytes may have been meant as another record: the record has a shape that
    /// no honest one has, or is earlier than one of its creator's before it in the chain.
    pub fn is_doubtful(&self) -> bool {
        self.doubt.is_some()
    }

    pub(crate) fn is_signed(&self) -> bool {
        self.hash == Check::Holds && self.signature == Check::Holds
    }
}

impl ChainReport {
    /// For when the checks are switched off.
    pub(super) fn unchecked(bounds: Option<Bounds>) -> Self {
        Self { verdict: Verdict::Unverified, merely_unsigned: false, bounds, records: Vec::new() }
    }
}

impl Report {
    #[doc(hidden)]
    pub fn new(findings: Vec<Finding>, mut chains: Vec<ChainReport>) -> Self {
        let of_chains = chains.iter().map(|chain| chain.verdict);
        let verdict = of_chains.fold(worst_verdict(&findings), Verdict::max);
        // No part of an unsound proof file may pass for proven.
        for chain in chains.iter_mut().filter(|_| verdict >= Verdict::Invalid) {
            (chain.verdict, chain.bounds, chain.merely_unsigned) = (verdict, None, false);
        }
        Self { verdict, findings, chains }
    }

    /// The report on a datagram of which a capture lacks some bytes, for the reason given.
    pub fn incomplete(captured: usize, reason: String) -> Self {
        Self::new(vec![Finding::incomplete(captured, reason)], Vec::new())
    }

    /// Whether all would be well, if only the chains were signed.
    pub fn is_merely_unsigned(&self) -> bool {
        let sound = |chain: &ChainReport| chain.merely_unsigned || chain.verdict == Verdict::Valid;
        self.verdict == Verdict::Unverified
            && !self.chains.is_empty()
            && self.chains.iter().all(sound)
    }

    pub(crate) fn malformed(mut findings: Vec<Finding>, error: ParseError, length: usize) -> Self {
        findings.push(error.finding(length));
        Self::new(findings, Vec::new())
    }
}
