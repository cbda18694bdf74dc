//! Puts the faults that `loti-proof` finds into words, each with its place and any known mistake.

use std::ops::Range;

use loti_proof::checks::{Checked, Fault};
use loti_proof::doubt::{SWALLOWED_REFERENCE, Trace};

use super::cache::Cache;
use super::mistake::Mistake;
use super::report::ChainReport;
use crate::base::finding::{Code, Finding, Verdict, worst_verdict};
use crate::base::text::{Count, Date, Hex};
use crate::loti::proof::Proof;
use crate::loti::wire::layout::{ID, NUMBER, PREFIX, SIGNATURE};
use crate::loti::wire::{Chain, Label, Place, PublicKey, Record, WireHash};

/// The records that were checked together.
#[derive(Clone, Copy)]
pub(super) enum List<'a> {
    /// A chain. In an order proof it has a number.
    Chain(&'a Chain<'a>, Option<u8>),
    Bundle(&'a [(Label, Record<'a>)]),
}

/// A finding's code, the field at fault, its bytes, and what is wrong with it.
type Words = (Code, &'static str, Range<usize>, String);

/// Adds a finding for each fault.
#[inline]
pub(super) fn report(
    Checked { records, faults, is_signed, bounds }: Checked,
    list: List,
    cache: &Cache,
    findings: &mut Vec<Finding>,
) -> ChainReport {
    let known = findings.len();
    if !faults.is_empty() {
        findings.extend(all_findings(&faults, list, cache));
    }
    let found = worst_verdict(&findings[known..]);
    let shows_forgery =
        |(_, fault): &_| matches!(fault, Fault::Trace(_) | Fault::InvertedInterval(_));
    ChainReport {
        verdict: if is_signed { found } else { found.max(Verdict::Unverified) },
        merely_unsigned: !is_signed && found == Verdict::Valid,
        bounds: bounds.filter(|_| found < Verdict::Invalid),
        records,
        shows_forgery: faults.iter().any(shows_forgery),
    }
}

#[cold]
fn all_findings(faults: &[(Option<usize>, Fault)], list: List, cache: &Cache) -> Vec<Finding> {
    let (records, chain) = match list {
        List::Chain(chain, number) => (&chain.labelled(<[_]>::to_vec)[..], number),
        List::Bundle(records) => (records, None),
    };
    let mut findings = Vec::new();
    let mut is_key_first = None;
    for &(at, fault) in faults {
        let (code, field, span, what) = match at {
            Some(at) => of_record(fault, records, at),
            None => of_list(fault, list),
        };
        let place = Place { chain, record: at.map(|at| records[at].0), element: None, field };
        let finding = findings.push_mut(Finding::at(code, place, span, what));
        let mistake = at.and_then(|at| match fault {
            Fault::HashMismatch => Mistake::in_hash(&records[at].1),
            Fault::WrongSigner(key) => Mistake::in_id(&records[at].1, key, cache),
            Fault::BadSignature(_) if is_key_first == Some(at) => Some(Mistake::KeyFirst),
            Fault::BadSignature(key) => Mistake::in_signature(&records[at].1, key, cache),
            _ => None,
        });
        is_key_first = at.filter(|_| mistake == Some(Mistake::KeyFirst));
        if let Some(mistake) = mistake {
            mistake.explain(finding);
        }
    }
    findings
}

/// A hash of another length is not quoted, since it may have taken in published content.
fn quoted(hash: WireHash) -> String {
    hash.digest()
        .map_or_else(|| format!("a hash of {}", Count(hash.0.len(), "byte")), |it| it.to_string())
}

fn of_list(fault: Fault, list: List) -> Words {
    match (fault, list) {
        (Fault::EmptyBound(side), List::Chain(chain, _)) => {
            let span = if side == "lower" { chain.lower.span() } else { chain.upper.span() };
            (Code::EmptyBound, side, span, "expected at least one clock event, found none".into())
        }
        (Fault::FalseClaim(expected), _) => {
            (Code::FalseClaim, "claim", 0..0, format!("expected {expected}, found otherwise"))
        }
        _ => {
            let what = "expected clock events that no event could pose as, found one that references \
                        several of its creator's records and no neighbor's, as an event does. No \
                        further record in the file settles that";
            (Code::AmbiguousKind, "claim", 0..0, what.into())
        }
    }
}

fn of_record(fault: Fault, records: &[(Label, Record)], at: usize) -> Words {
    let record = &records[at].1;
    let (creator, signature) = (record.creator, record.signature_span());
    let key_start = signature.start + SIGNATURE;
    let of_signature = |code, span, what: &str| (code, "signature", span, what.into());
    match fault {
        Fault::WrongEndpoint(clock) => {
            let what = format!("expected the reference node {clock}, found {creator}");
            (Code::WrongEndpoint, "creator", record.offset..record.offset + ID, what)
        }
        Fault::InvertedInterval(bounds) => {
            let [lower, upper] = [bounds.lower, bounds.upper].map(Date::exact);
            let what = format!("expected no earlier than lower[0], {lower}, found {upper}");
            (Code::InvertedInterval, "timestamp", record.timestamp_span(), what)
        }
        Fault::BrokenLink => {
            let (before, wanted) = (records[at - 1].0, records[at - 1].1.name());
            let found = match record.references.iter().find(|it| it.creator == wanted.creator) {
                Some(other) => format!("{} for that creator", quoted(other.hash)),
                None => format!("{} to others", Count(record.references.len(), "reference")),
            };
            let (hash, by) = (quoted(wanted.hash), wanted.creator);
            let what = format!("expected {before}, which is {hash} by {by}, found {found}");
            (Code::BrokenLink, "references", record.references.span(), what)
        }
        Fault::MissingSignature => of_signature(
            Code::MissingSignature,
            signature.start - PREFIX..signature.start,
            "expected a signature, as other records have, found none",
        ),
        Fault::SignatureLength => {
            let what = format!("expected 0, 64 or 96 bytes, found {}", signature.len());
            of_signature(Code::BadSignature, signature, &what)
        }
        Fault::UnknownKey => of_signature(
            Code::UnknownKey,
            signature,
            &format!("expected to know the key of {creator}, found a 64-byte signature without it"),
        ),
        Fault::ShortSignature => of_signature(
            Code::ShortSignature,
            signature,
            "expected 96 bytes, with the signer's key, found 64. The key is known here, \
             but the reference implementation will refuse this proof",
        ),
        Fault::WrongSigner(key) => {
            let what =
                format!("expected the key of {creator}, found the key of {}", key.fingerprint());
            of_signature(Code::WrongSigner, key_start..signature.end, &what)
        }
        Fault::BadSignature(key) => {
            let (hash, signer, start) =
                (quoted(record.hash), key.fingerprint(), Hex(&record.signature[..8]));
            let what = format!(
                "expected a signature of {hash} by {signer}, found {start}…, which fails the check"
            );
            of_signature(Code::BadSignature, signature.start..key_start, &what)
        }
        Fault::Trace(trace) => of_trace(trace, record, records),
        _ => {
            let (computed, found) = (record.compute_hash(), quoted(record.hash));
            let what = format!("expected {computed}, which its fields give, found {found}");
            (Code::HashMismatch, "hash", record.hash_span(), what)
        }
    }
}

fn of_trace(trace: Trace, record: &Record, records: &[(Label, Record)]) -> Words {
    let (creator, references) = (record.creator, record.references.span());
    let of_either_kind = |field, span, what: &str| match record.tick() {
        Some(_) => (
            Code::AmbiguousKind,
            field,
            span,
            format!("{what}: this clock event may be an event that poses"),
        ),
        None => {
            (Code::AmbiguousContent, field, span, format!("{what}: the content may end elsewhere"))
        }
    };
    match trace {
        Trace::HashLength => {
            let what = format!("expected 32 bytes, found {}", Count(record.hash.0.len(), "byte"));
            of_either_kind("hash", record.hash_span(), &what)
        }
        Trace::ReferenceLength => of_either_kind(
            "references",
            references,
            "expected hashes of 32 bytes, found another length, and no length is signed",
        ),
        Trace::RepeatedReference => of_either_kind(
            "references",
            references,
            "expected each reference once, found a reference twice, which no node writes",
        ),
        Trace::PassedOver => of_either_kind(
            "references",
            references,
            "expected the next clock event of the chain to reference this record, found that it references this record's predecessor",
        ),
        Trace::ChainNumber(_) => {
            let start = record.hash_span().end;
            let what = "expected a chain that a node can run, found 2^32 or more: \
                        the start of an event's content may pose as chain and timestamp";
            (Code::AmbiguousKind, "chain", start..start + NUMBER, what.into())
        }
        Trace::PosesAsTick => {
            let what = format!(
                "expected content, found {} bytes that start with four zeros, as a clock event's do: \
                 this event and a clock event can each pass for the other",
                record.content().len(),
            );
            (Code::AmbiguousKind, "data", record.content_span(), what)
        }
        Trace::ForeignReference(_) => {
            let what = format!(
                "expected only its creator {creator}, found another id: \
                 the content's end may have been moved into the references",
            );
            (Code::AmbiguousContent, "references", references, what)
        }
        Trace::SwallowedReference => {
            let what = format!(
                "expected content, found its creator's id {creator} 40 bytes before the end: \
                 a reference may have been moved into the content",
            );
            let start = record.content_span().end - SWALLOWED_REFERENCE;
            (Code::AmbiguousContent, "data", start..start + ID, what)
        }
        Trace::Backward(ancestor, later) => {
            let what = format!(
                "expected no earlier than {}, {}, which it descends from, found {}: \
                 an event poses as one of the two, or the clock of {creator} stepped back",
                records[ancestor].0,
                Date::exact(later),
                Date::exact(record.tick().map_or(later, |tick| tick.timestamp)),
            );
            (Code::BackwardClock, "timestamp", record.timestamp_span(), what)
        }
    }
}

/// For a fault of the file around the chains.
pub(super) fn of_proof(fault: Fault, proof: &Proof) -> Finding {
    if let (Fault::WrongOrder(order), Some((chain, claimed))) = (fault, proof.second) {
        let at = chain.span().end;
        let what = format!("expected {}, which the bounds give, found {claimed}", order as i8);
        return Finding::at(Code::WrongOrder, "order", at..at + 1, what);
    }
    let (reference, length) = (proof.reference, proof.public_key.len());
    let what = match proof.public_key.try_into().map(PublicKey) {
        Ok(key) => {
            format!("expected the key of {reference}, found the key of {}", key.fingerprint())
        }
        Err(_) => format!("expected 0 or 32 bytes, found {length}"),
    };
    let start = loti_proof::proof::KEY_OFFSET;
    Finding::at(Code::WrongSigner, "public_key", start..start + length, what)
}
