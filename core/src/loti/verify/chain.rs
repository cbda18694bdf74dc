//! The rules that make a chain sound.

use std::fmt::Display;
use std::mem::replace;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::doubt::{Clocks, Trace};
use super::*;
use crate::base::finding::worst_verdict;
use crate::base::ids::{NodeId, PublicKey};
use crate::base::text::{Count, Date, Hex};
use crate::loti::wire::layout::{ID, KEYED_SIGNATURE, PREFIX, SIGNATURE};
use crate::loti::wire::{Chain, Place, Position, Record};

/// The node on whose clock a chain should be.
#[derive(Clone, Copy)]
pub(super) struct Anchor {
    pub node: NodeId,
    /// Its key, from a proof's header.
    pub key: Option<PublicKey>,
    /// Which chain of an order proof this is.
    pub number: Option<u8>,
}

impl Anchor {
    pub fn sender(node: NodeId) -> Self {
        Self { node, key: None, number: None }
    }
}

pub(super) fn check(
    verifier: &Verifier,
    chain: &Chain,
    anchor: Anchor,
    findings: &mut Vec<Finding>,
) -> ChainReport {
    let ends = (chain.lower.iter().next(), chain.upper.iter().last());
    let time = |end: Option<Record>| Some(end?.tick()?.timestamp);
    let bounds = time(ends.0).zip(time(ends.1));
    let bounds = bounds.map(|(lower, upper)| Bounds { clock: anchor.node, lower, upper });
    if !verifier.checks {
        let bounds = bounds.filter(|bounds| bounds.lower <= bounds.upper);
        let verdict = Verdict::Unverified;
        return ChainReport { verdict, merely_unsigned: false, bounds, records: Vec::new() };
    }

    let first_finding = findings.len();
    let is_signed = |record: &Record| !record.signature.is_empty();
    let signed = is_signed(&chain.event) || chain.records().any(|(_, record)| is_signed(&record));
    let mut rules = ChainCheck {
        verifier,
        chain,
        anchor,
        signed,
        findings,
        carried_keys: None,
        unknown_keys: HashSet::default(),
        has_short_signature: false,
    };
    rules.ends(ends, bounds);
    let in_order: Vec<_> = chain.records().collect();
    let mut previous = None;
    let mut records = Vec::with_capacity(in_order.len());
    for &(position, record) in &in_order {
        records.push(RecordReport {
            hash: rules.hash(position, &record),
            link: previous.map_or(Check::Absent, |before| rules.link(position, &record, before)),
            signature: rules.signature(position, &record),
            doubt: None,
        });
        previous = Some((position, record));
    }
    rules.doubts(&in_order, &mut records, bounds.is_some_and(|it| it.lower > it.upper));

    let found = worst_verdict(&findings[first_finding..]);
    ChainReport {
        verdict: if signed { found } else { found.max(Verdict::Unverified) },
        merely_unsigned: !signed && found == Verdict::Valid,
        bounds: bounds.filter(|_| found < Verdict::Invalid),
        records,
    }
}

struct ChainCheck<'r> {
    verifier: &'r Verifier<'r>,
    chain: &'r Chain<'r>,
    anchor: Anchor,
    signed: bool,
    findings: &'r mut Vec<Finding>,
    /// The keys in this chain's own signatures, gathered when a 64-byte one needs them.
    carried_keys: Option<HashMap<NodeId, PublicKey>>,
    unknown_keys: HashSet<NodeId>,
    has_short_signature: bool,
}

impl ChainCheck<'_> {
    #[cold]
    fn fault(
        &mut self,
        code: Code,
        (record, field): (Option<Position>, &'static str),
        span: Range<usize>,
        what: impl Display,
    ) -> Check {
        let place = Place {
            chain: self.anchor.number,
            record: record.map(Position::place),
            element: None,
            field,
        };
        self.findings.push(Finding::at(code, place, span, what));
        Check::Fails
    }

    fn ends(&mut self, (first, last): (Option<Record>, Option<Record>), bounds: Option<Bounds>) {
        let chain = self.chain;
        let node = self.anchor.node;
        let last_position = Position::Upper(chain.upper.len().saturating_sub(1));
        for (name, list, position, end) in [
            ("lower", chain.lower, Position::Lower(0), first),
            ("upper", chain.upper, last_position, last),
        ] {
            match end {
                None => {
                    let what = "expected at least one clock event, found none";
                    self.fault(Code::EmptyBound, (None, name), list.span(), what);
                }
                Some(end) if end.creator != node => {
                    let what = format!("expected the reference node {node}, found {}", end.creator);
                    let span = end.offset..end.offset + ID;
                    self.fault(Code::WrongEndpoint, (Some(position), "creator"), span, what);
                }
                Some(_) => {}
            }
        }
        if let (Some(last), Some(bounds)) = (last, bounds)
            && bounds.lower > bounds.upper
        {
            let lower = Date::exact(bounds.lower);
            let upper = Date::exact(bounds.upper);
            let what = format!("expected no earlier than lower[0], {lower}, found {upper}");

            let place = (Some(last_position), "timestamp");
            self.fault(Code::InvertedInterval, place, last.timestamp_span(), what);
        }
    }

    fn hash(&mut self, position: Position, record: &Record) -> Check {
        let computed = record.compute_hash();
        if record.hash.0 == computed.0 {
            return Check::Holds;
        }
        let what = format!("expected {computed}, which its fields give, found {}", record.hash);
        self.fault(Code::HashMismatch, (Some(position), "hash"), record.hash_span(), what)
    }

    fn link(&mut self, position: Position, record: &Record, before: (Position, Record)) -> Check {
        let before_position = before.0;
        let wanted = before.1.name();
        if record.references.iter().any(|reference| reference == wanted) {
            return Check::Holds;
        }
        let found = match record.references.iter().find(|other| other.creator == wanted.creator) {
            Some(other) => format!("{} for that creator", other.hash),
            None => format!("{} to others", Count(record.references.len(), "reference")),
        };
        let what = format!(
            "expected {before_position}, which is {} by {}, found {found}",
            wanted.hash, wanted.creator,
        );
        self.fault(Code::BrokenLink, (Some(position), "references"), record.references.span(), what)
    }

    fn signature(&mut self, position: Position, record: &Record) -> Check {
        let place = (Some(position), "signature");
        let span = record.signature_span();
        let prefix = span.start - PREFIX..span.start;
        let signature = match (record.signature.len(), record.signature.first_chunk()) {
            (0, _) if !self.signed => return Check::Absent,
            (0, _) => {
                let what = "expected a signature, as other records have, found none";
                return self.fault(Code::MissingSignature, place, prefix, what);
            }
            (SIGNATURE | KEYED_SIGNATURE, Some(signature)) => signature,
            (length, _) => {
                let what = format!("expected 0, 64 or 96 bytes, found {length}");
                return self.fault(Code::BadSignature, place, span, what);
            }
        };
        let Some(key) = record.key().or_else(|| self.key_of(record.creator)) else {
            if self.unknown_keys.insert(record.creator) {
                let what = format!(
                    "expected to know the key of {}, found a 64-byte signature without it",
                    record.creator,
                );
                self.fault(Code::UnknownKey, place, span, what);
            }
            return Check::Unknown;
        };
        if record.key().is_none() && !replace(&mut self.has_short_signature, true) {
            let what = "expected 96 bytes, with the signer's key, found 64. The key is known here, \
                        but the reference implementation will refuse this proof";
            self.fault(Code::ShortSignature, place, span.clone(), what);
        }
        let mut check = Check::Holds;
        let signer = key.fingerprint();
        let key_start = span.start + SIGNATURE;
        if signer != record.creator {
            let what = format!("expected the key of {}, found that of {signer}", record.creator);
            check = self.fault(Code::WrongSigner, place, key_start..span.end, what);
        }
        if !self.verifier.cache.holds(&key, record.hash, signature) {
            let what = format!(
                "expected a signature of {} by {signer}, found {}…, which is not one",
                record.hash,
                Hex(&signature[..8]),
            );
            check = self.fault(Code::BadSignature, place, span.start..key_start, what);
        }
        check
    }

    fn key_of(&mut self, node: NodeId) -> Option<PublicKey> {
        let chain = self.chain;
        let carried = self.carried_keys.get_or_insert_with(|| {
            let keys =
                chain.records().filter_map(|(_, record)| record.key()).chain(self.anchor.key);
            keys.map(|key| (key.fingerprint(), key)).collect()
        });
        carried.get(&node).copied().or_else(|| self.verifier.keys.get(node, self.verifier.step))
    }

    /// Marks the doubtful records. A step back of another node's clock leaves the bounds true.
    fn doubts(
        &mut self,
        records: &[(Position, Record)],
        reports: &mut [RecordReport],
        is_inverted: bool,
    ) {
        // `inverted-interval` says as much already.
        let mut is_told = is_inverted;
        let mut clocks = Clocks::default();
        for (index, (position, record)) in records.iter().enumerate() {
            let is_linked = |at: usize| {
                let report = reports.get(at);
                report.is_some_and(|it| it.hash == Check::Holds && it.link == Check::Holds)
            };
            if !is_linked(index) {
                clocks.break_run();
            }
            let next = records.get(index + 1).filter(|_| is_linked(index + 1));
            let report = &mut reports[index];
            let trace = if let Some(trace) = doubt::in_shape(record) {
                report.doubt = Some(Doubt::Shape);
                Some(trace)
            } else if report.hash == Check::Fails || report.signature == Check::Fails {
                None
            } else if let Some(trace) = next.and_then(|(_, next)| doubt::passed_over(record, next))
            {
                report.doubt = Some(Doubt::History);
                Some(trace)
            } else if let Some(trace) = clocks.step(*position, record) {
                report.doubt = Some(Doubt::History);
                let is_news = record.creator == self.anchor.node && !replace(&mut is_told, true);
                is_news.then_some(trace)
            } else {
                None
            };
            if let Some(Trace { code, field, span, what }) = trace {
                self.fault(code, (Some(*position), field), span, what);
            }
        }
    }
}
