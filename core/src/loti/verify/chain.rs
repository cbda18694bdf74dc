//! The rules that make a chain sound.

use super::mistake::Mistake;
use super::records::{Anchor, RecordChecks};
use super::report::ChainReport;
use super::verifier::Verifier;
use crate::base::finding::{Code, Finding};
use crate::base::ids::NodeId;
use crate::base::text::Date;
use crate::loti::wire::bounds::Bounds;
use crate::loti::wire::layout::ID;
use crate::loti::wire::{Chain, PerRecord, Record};

/// `anchor` says all but the node, which is `clock`.
pub(super) fn check(
    verifier: &Verifier,
    chain: &Chain,
    (clock, anchor): (NodeId, Anchor),
    findings: &mut Vec<Finding>,
) -> ChainReport {
    let bounds_of = |[lower, upper]: [Option<Record>; 2]| {
        Some(Bounds { clock, lower: lower?.tick()?.timestamp, upper: upper?.tick()?.timestamp })
    };
    if !verifier.checks {
        let bounds = bounds_of([chain.lower.iter().next(), chain.upper.iter().last()]);
        return ChainReport::unchecked(bounds.filter(|bounds| bounds.lower <= bounds.upper));
    }
    // Filled in place, since `labelled` would allocate for every response.
    let mut records = PerRecord::new();
    chain.each_record(|position, record| records.push((position.label(), record)));
    let ends =
        [records.first(), records.last()].map(|end| end.filter(|(_, it)| it.tick().is_some()));
    let bounds = bounds_of(ends.map(|end| Some(end?.1)));
    let known = findings.len();
    let mut checks =
        RecordChecks::new(verifier, &records, Anchor { node: Some(clock), ..anchor }, findings);
    for (name, list, end) in [("lower", chain.lower, ends[0]), ("upper", chain.upper, ends[1])] {
        match end {
            None => {
                let what = "expected at least one clock event, found none";
                checks.fault(Code::EmptyBound, (None, name), list.span(), what);
            }
            Some(&(label, end)) if end.creator != clock => {
                let what = format!("expected the reference node {clock}, found {}", end.creator);
                let span = end.offset..end.offset + ID;
                checks.fault(Code::WrongEndpoint, (Some(label), "creator"), span, what);
            }
            Some(_) => {}
        }
    }
    if let (Some(&(label, last)), Some(bounds)) = (ends[1], bounds)
        && bounds.lower > bounds.upper
    {
        let lower = Date::exact(bounds.lower);
        let upper = Date::exact(bounds.upper);
        let what = format!("expected no earlier than lower[0], {lower}, found {upper}");
        checks.fault(
            Code::InvertedInterval,
            (Some(label), "timestamp"),
            last.timestamp_span(),
            what,
        );
    }
    let report = checks.finish(true, bounds);
    if findings[known..].iter().any(|finding| finding.code == Code::BrokenLink) {
        Mistake::explain_order(chain, clock, &mut findings[known..]);
    }
    report
}
