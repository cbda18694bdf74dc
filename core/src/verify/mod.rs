//! Verdicts and findings for one datagram or proof file. Pure: keys and cache are arguments.

mod cache;
mod chain;
mod doubt;
mod keys;
mod shape;
mod signature;

pub use crate::finding::{Code, Finding, Severity, Verdict};
pub use cache::Cache;
pub(crate) use doubt::{
    Doubt, HASHED_REFERENCE, HASHED_TICK, can_pose_as_tick, ends_like_reference,
    references_only_own,
};
pub use keys::Keys;

use crate::proof::{self, Order, Proof};
use crate::reader::Reader;
use crate::wire::{self, Chain, NodeId, ParseError, Problem, PublicKey, Timestamp};
use shape::Oddities;

/// All that the checks found in one datagram or proof file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    /// One for a response, one or two for a proof, none otherwise.
    pub chains: Vec<ChainReport>,
}

/// What the checks found in one chain.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChainReport {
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
    pub hash: Check,
    /// To the record before it.
    pub link: Check,
    pub signature: Check,
    pub(crate) doubt: Option<Doubt>,
}

/// The outcome of one check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Check {
    Holds,
    Fails,
    /// There is nothing to check: no signature, or no record before the first.
    Absent,
    /// The key is not known.
    Unknown,
}

/// When an event happened, on one node's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub clock: NodeId,
    pub lower: Timestamp,
    pub upper: Timestamp,
}

impl Bounds {
    /// Nanoseconds from the lower bound to the upper, saturating.
    pub fn width(&self) -> i64 {
        self.upper.since(self.lower)
    }

    /// How this event stands to another on the same clock. Intervals that touch give no order.
    pub fn order(&self, other: &Self) -> Order {
        match (self.upper < other.lower, other.upper < self.lower) {
            (true, _) => Order::Before,
            (_, true) => Order::After,
            _ => Order::Undetermined,
        }
    }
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
        let finding =
            Finding { code: Code::Incomplete, message: reason, span: Some(captured..captured) };
        Self::new(vec![finding], Vec::new())
    }

    /// Whether all would be well, if only the chains were signed.
    pub fn is_merely_unsigned(&self) -> bool {
        let sound = |chain: &ChainReport| chain.merely_unsigned || chain.verdict == Verdict::Valid;
        self.verdict == Verdict::Unverified
            && !self.chains.is_empty()
            && self.chains.iter().all(sound)
    }

    pub(crate) fn malformed(mut findings: Vec<Finding>, error: ParseError, length: usize) -> Self {
        let (code, end) = match error.problem {
            Problem::Unknown { .. } => (Code::UnknownType, error.offset + 1),
            _ => (Code::Truncated, length),
        };
        findings.push(Finding { code, message: error.to_string(), span: Some(error.offset..end) });
        Self::new(findings, Vec::new())
    }
}

fn worst_verdict(findings: &[Finding]) -> Verdict {
    findings.iter().map(|finding| finding.code.verdict()).fold(Verdict::Valid, Verdict::max)
}

/// Checks datagrams and proof files.
#[derive(Clone, Copy, Debug)]
pub struct Verifier<'v> {
    keys: &'v Keys,
    cache: &'v Cache,
    step: u64,
    checks: bool,
}

impl<'v> Verifier<'v> {
    pub fn new(keys: &'v Keys, cache: &'v Cache) -> Self {
        Self { keys, cache, step: u64::MAX, checks: true }
    }

    /// Uses only the keys that were learned up to `step`. See [`Keys::learn`].
    pub fn as_of(self, step: u64) -> Self {
        Self { step, ..self }
    }

    /// With `false`, checks structure only, and every chain is unverified.
    pub fn with_checks(self, checks: bool) -> Self {
        Self { checks, ..self }
    }

    /// Checks one UDP payload. A response's reference node is its sender.
    pub fn datagram(&self, payload: &[u8]) -> Report {
        let mut reader = Reader::new(payload, Oddities::default());
        let parsed = wire::parse::datagram(&mut reader);
        let mut findings = reader.observer.findings;
        let datagram = match parsed {
            Ok(datagram) => datagram,
            Err(error) => return Report::malformed(findings, error, payload.len()),
        };
        shape::check_request(&datagram, &mut findings);
        let chain = datagram.chain().map(|chain| {
            chain::check(self, chain, chain::Anchor::sender(datagram.sender), &mut findings)
        });
        shape::check_end(payload, datagram.trailing, &mut findings);
        Report::new(findings, chain.map_or_else(Vec::new, |chain| vec![chain]))
    }

    /// Checks a proof file.
    pub fn proof(&self, file: &[u8]) -> Report {
        let mut reader = Reader::new(file, Oddities::default());
        let parsed = proof::proof(&mut reader);
        let mut findings = reader.observer.findings;
        let proof = match parsed {
            Ok(proof) => proof,
            Err(error) => return Report::malformed(findings, error, file.len()),
        };
        let key = self.checks.then(|| reference_key(&proof, &mut findings)).flatten();
        let check = |(index, chain): (u8, Chain)| {
            let number = proof.second.map(|_| index);
            let anchor = chain::Anchor { node: proof.reference, key, number };
            chain::check(self, &chain, anchor, &mut findings)
        };
        let chains: Vec<_> = (0..).zip(proof.chains()).map(check).collect();
        if self.checks {
            check_order(&proof, &chains, &mut findings);
        }
        shape::check_end(file, proof.trailing, &mut findings);
        Report::new(findings, chains)
    }
}

/// The key in a proof's header, if it is the reference node's.
fn reference_key(proof: &Proof, findings: &mut Vec<Finding>) -> Option<PublicKey> {
    let what = match proof.public_key.try_into().map(PublicKey) {
        Ok(key) if key.fingerprint() == proof.reference => return Some(key),
        Ok(key) => {
            format!("expected the key of {}, found that of {}", proof.reference, key.fingerprint())
        }
        Err(_) if proof.public_key.is_empty() => return None,
        Err(_) => format!("expected 0 or 32 bytes, found {}", proof.public_key.len()),
    };
    let span = proof::KEY_OFFSET..proof::KEY_OFFSET + proof.public_key.len();
    findings.push(Finding::at(Code::WrongSigner, "public_key", span, what));
    None
}

fn check_order(proof: &Proof, chains: &[ChainReport], findings: &mut Vec<Finding>) {
    if let (Some((chain, claimed)), [first, second]) = (proof.second, chains)
        && let (Some(first), Some(second)) = (first.bounds, second.bounds)
        && first.order(&second) as i8 != claimed
    {
        let (at, order) = (chain.span().end, first.order(&second) as i8);
        let what = format_args!("expected {order}, which the bounds give, found {claimed}");
        findings.push(Finding::at(Code::WrongOrder, "order", at..at + 1, what));
    }
}
