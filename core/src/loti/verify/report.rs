//! What the checks found.

use loti_proof::Bounds;
use loti_proof::checks::RecordReport;

use crate::base::finding::{Finding, Verdict, worst_verdict};
use crate::loti::parsed::Records;
use crate::loti::wire::NodeId;

/// All that the checks found in one datagram or proof file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The worst verdict that any check gave.
    pub verdict: Verdict,
    /// The findings, in the order in which they were found.
    pub findings: Vec<Finding>,
    /// One report for a response, one or two for a proof, and none otherwise.
    pub chains: Vec<ChainReport>,
}

/// What the checks found in one chain.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChainReport {
    /// The worst verdict that any check gave.
    pub verdict: Verdict,
    /// The only doubt is that no record is signed.
    pub merely_unsigned: bool,
    /// Absent if the chain is unsound. The bounds hold only if the verdict is valid.
    pub bounds: Option<Bounds>,
    /// One report for each record, in time order; empty if checks were switched off.
    pub records: Vec<RecordReport>,
    /// Some record may have been meant as another record, and the chain does not show which.
    pub(crate) shows_forgery: bool,
}

impl ChainReport {
    pub(super) const UNCHECKED: Self = Self {
        verdict: Verdict::Unverified,
        merely_unsigned: false,
        bounds: None,
        records: Vec::new(),
        shows_forgery: false,
    };

    /// For when the checks are switched off.
    pub(super) fn unchecked(records: Records, clock: NodeId) -> Self {
        let ends = [records.iter().next(), records.iter().next_back()];
        let [lower, upper] = ends.map(|end| Some(end?.1.tick()?.timestamp));
        let bounds = lower.zip(upper).map(|(lower, upper)| Bounds { clock, lower, upper });
        Self { bounds: bounds.filter(|bounds| bounds.lower <= bounds.upper), ..Self::UNCHECKED }
    }

    /// Whether every rule holds. The chain may still be unsigned.
    pub(crate) fn is_sound(&self) -> bool {
        self.verdict == Verdict::Valid || self.merely_unsigned
    }
}

impl Report {
    pub(crate) const UNCHECKED: Self =
        Self { verdict: Verdict::Unverified, findings: Vec::new(), chains: Vec::new() };

    #[inline]
    pub(crate) fn new(findings: Vec<Finding>, mut chains: Vec<ChainReport>) -> Self {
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

    /// Whether a test of a node may accept the datagram. Only a node without a key may leave its chain unsigned.
    pub fn is_correct(&self, allows_unsigned: bool) -> bool {
        self.verdict == Verdict::Valid || (allows_unsigned && self.is_merely_unsigned())
    }

    /// Whether all would be well, if only the chains were signed.
    pub fn is_merely_unsigned(&self) -> bool {
        self.verdict == Verdict::Unverified
            && !self.chains.is_empty()
            && self.chains.iter().all(ChainReport::is_sound)
    }
}
