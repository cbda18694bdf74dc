//! The checks on each of a list of records.

use std::fmt::Display;
use std::mem::replace;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::doubt::{self, Clocks, Doubt, Trace};
use super::mistake::Mistake;
use super::report::{ChainReport, Check, RecordReport};
use super::verifier::Verifier;
use crate::base::finding::{Code, Finding, Verdict, worst_verdict};
use crate::base::ids::{NodeId, PublicKey};
use crate::base::text::{Count, Hex};
use crate::loti::wire::bounds::Bounds;
use crate::loti::wire::layout::{KEYED_SIGNATURE, PREFIX, SIGNATURE};
use crate::loti::wire::{Label, Place, Record};

/// What a file or a datagram says of its records.
#[derive(Clone, Copy, Default)]
pub(super) struct Anchor {
    /// The node on whose clock they should be.
    pub node: Option<NodeId>,
    /// Its key, from a proof's header.
    pub key: Option<PublicKey>,
    /// Which chain of an order proof they are.
    pub number: Option<u8>,
    pub must_be_signed: bool,
}

pub(super) struct RecordChecks<'r> {
    verifier: &'r Verifier<'r>,
    records: &'r [(Label, Record<'r>)],
    anchor: Anchor,
    signed: bool,
    findings: &'r mut Vec<Finding>,
    first_finding: usize,
    /// The keys in these records' own signatures, gathered when a 64-byte one needs them.
    carried_keys: Option<HashMap<NodeId, PublicKey>>,
    unknown_keys: HashSet<NodeId>,
    has_short_signature: bool,
}

impl<'r> RecordChecks<'r> {
    pub fn new(
        verifier: &'r Verifier,
        records: &'r [(Label, Record)],
        anchor: Anchor,
        findings: &'r mut Vec<Finding>,
    ) -> Self {
        Self {
            verifier,
            records,
            anchor,
            signed: anchor.must_be_signed || records.iter().any(|(_, it)| !it.signature.is_empty()),
            first_finding: findings.len(),
            findings,
            carried_keys: None,
            unknown_keys: HashSet::default(),
            has_short_signature: false,
        }
    }

    /// With `are_linked`, each record must reference the one before.
    pub fn finish(mut self, are_linked: bool, bounds: Option<Bounds>) -> ChainReport {
        let mut previous = None;
        let mut records = Vec::with_capacity(self.records.len());
        let mut batch = self.verifier.batch.and_then(|batch| batch.lock().ok());
        for entry @ (label, record) in self.records {
            let holds =
                batch.as_mut().is_some_and(|it| it.vouches_for(record, self.verifier.cache));
            records.push(RecordReport {
                hash: if holds { Check::Holds } else { self.hash(*label, record) },
                link: previous.map_or(Check::Absent, |before| self.link(*label, record, before)),
                signature: if holds { Check::Holds } else { self.signature(*label, record) },
                doubt: None,
            });
            previous = are_linked.then_some(entry);
        }
        self.doubts(self.records, &mut records, bounds.is_some_and(|it| it.lower > it.upper));
        let found = worst_verdict(&self.findings[self.first_finding..]);
        ChainReport {
            verdict: if self.signed { found } else { found.max(Verdict::Unverified) },
            merely_unsigned: !self.signed && found == Verdict::Valid,
            bounds: bounds.filter(|_| found < Verdict::Invalid),
            records,
        }
    }

    #[cold]
    pub fn fault(
        &mut self,
        code: Code,
        (record, field): (Option<Label>, &'static str),
        span: Range<usize>,
        what: impl Display,
    ) -> Check {
        let record = record.map(|Label(name, index)| (name, index));
        let place = Place { chain: self.anchor.number, record, element: None, field };
        self.findings.push(Finding::at(code, place, span, what));
        Check::Fails
    }

    fn hash(&mut self, position: Label, record: &Record) -> Check {
        let computed = record.compute_hash();
        if record.hash.0 == computed.0 {
            return Check::Holds;
        }
        let what = format!("expected {computed}, which its fields give, found {}", record.hash);
        self.fault(Code::HashMismatch, (Some(position), "hash"), record.hash_span(), what);
        self.explain_last(Mistake::in_hash(record))
    }

    fn explain_last(&mut self, mistake: Option<Mistake>) -> Check {
        if let Some((mistake, finding)) = mistake.zip(self.findings.last_mut()) {
            mistake.explain(finding);
        }
        Check::Fails
    }

    fn link(&mut self, position: Label, record: &Record, before: &(Label, Record)) -> Check {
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

    fn signature(&mut self, position: Label, record: &Record) -> Check {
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
        let cache = self.verifier.cache;
        let mut of_id = None;
        if signer != record.creator {
            let what = format!("expected the key of {}, found that of {signer}", record.creator);
            self.fault(Code::WrongSigner, place, key_start..span.end, what);
            of_id = Mistake::in_id(record, key, cache);
            check = self.explain_last(of_id);
        }
        if !cache.holds(&key, record.hash.0, signature) {
            let what = format!(
                "expected a signature of {} by {signer}, found {}…, which is not one",
                record.hash,
                Hex(&signature[..8]),
            );
            self.fault(Code::BadSignature, place, span.start..key_start, what);
            let swapped = of_id.filter(|it| *it == Mistake::KeyFirst);
            check =
                self.explain_last(swapped.or_else(|| Mistake::in_signature(record, key, cache)));
        }
        check
    }

    fn key_of(&mut self, node: NodeId) -> Option<PublicKey> {
        let records = self.records;
        let carried = self.carried_keys.get_or_insert_with(|| {
            let keys = records.iter().filter_map(|(_, record)| record.key()).chain(self.anchor.key);
            keys.map(|key| (key.fingerprint(), key)).collect()
        });
        carried.get(&node).copied().or_else(|| self.verifier.keys.get(node, self.verifier.step))
    }

    /// Marks the doubtful records. A step back of another node's clock leaves the bounds true.
    fn doubts(
        &mut self,
        records: &[(Label, Record)],
        reports: &mut [RecordReport],
        is_inverted: bool,
    ) {
        // `inverted-interval` says as much already.
        let mut is_told = is_inverted;
        let mut clocks = Clocks::of(records);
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
                let is_news =
                    Some(record.creator) == self.anchor.node && !replace(&mut is_told, true);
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
