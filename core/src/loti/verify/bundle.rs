//! Checks every record of a snapshot or an evidence file, and what the latter claims.

use super::doubt::{references_only_own, succession};
use super::records::{Anchor, RecordChecks};
use super::report::{ChainReport, Report};
use super::shape;
use super::verifier::Verifier;
use crate::base::finding::Code;
use crate::base::ids::NodeId;
use crate::base::text::Count;
use crate::loti::bundle::{self, Bundle, Name, Statement};
use crate::loti::wire::{Label, Record};

impl Verifier<'_> {
    /// The report has all the records as one chain, without bounds.
    pub(crate) fn bundle(&self, file: &[u8]) -> Report {
        let Bundle { claim, records, trailing } = match bundle::parse(file) {
            Ok(bundle) => bundle,
            Err(error) => return Report::malformed(Vec::new(), error, file.len()),
        };
        if !self.checks {
            return Report::new(Vec::new(), vec![ChainReport::unchecked(None)]);
        }
        let mut findings = Vec::new();
        let must_be_signed = matches!(claim, Some((_, true) | (Statement::Fork(_), _)));
        let anchor = Anchor { must_be_signed, ..Anchor::default() };
        let mut checks = RecordChecks::new(self, &records, anchor, &mut findings);
        let flaw = claim.and_then(|(statement, is_signed)| match statement {
            _ if !is_signed && records.iter().any(|(_, it)| !it.signature.is_empty()) => {
                Some((Code::FalseClaim, "expected no signatures, found some".into()))
            }
            Statement::Order { earlier, later } => order_flaw([earlier, later], &records),
            Statement::Fork(node) => fork_flaw(node, &records),
        });
        if let Some((code, what)) = flaw {
            checks.fault(code, (None, "claim"), 0..0, what);
        }
        let report = checks.finish(matches!(claim, Some((Statement::Order { .. }, _))), None);
        shape::check_end(file, trailing, &mut findings);
        Report::new(findings, vec![report])
    }
}

fn order_flaw(ends: [Name; 2], records: &[(Label, Record)]) -> Option<(Code, String)> {
    let [(_, first), .., (_, last)] = records else {
        let found = Count(records.len(), "record");
        return Some((Code::FalseClaim, format!("expected at least both events, found {found}")));
    };
    ends.into_iter().zip([(first, "first"), (last, "last")]).find_map(
        |((creator, hash), (end, which))| {
            let kind = if end.tick().is_some() { "clock event" } else { "event" };
            let what = format!(
                "expected the event {hash} by {creator} {which}, found the {kind} {} by {}",
                end.hash, end.creator,
            );
            (end.name() != hash.by(creator) || end.tick().is_some())
                .then_some((Code::FalseClaim, what))
        },
    )
}

fn fork_flaw(node: NodeId, records: &[(Label, Record)]) -> Option<(Code, String)> {
    let [(_, a), (_, b)] = records else {
        let found = Count(records.len(), "record");
        return Some((Code::FalseClaim, format!("expected two clock events, found {found}")));
    };
    let references =
        |later: &Record, earlier: &Record| later.references.iter().any(|it| it == earlier.name());
    let is_like_event = |tick: &Record| tick.references.len() > 1 && references_only_own(tick);
    let (code, what) = if a.creator != node || b.creator != node {
        (Code::FalseClaim, "expected two records of the node that it names, found another's")
    } else if a.hash == b.hash {
        (Code::FalseClaim, "expected two clock events, found one twice")
    } else if succession(a).is_none() || succession(a) != succession(b) {
        (
            Code::FalseClaim,
            "expected two clock events with one chain and one predecessor, found others",
        )
    } else if references(a, b) || references(b, a) {
        (Code::FalseClaim, "expected two stories, found that one record references the other")
    } else if is_like_event(a) || is_like_event(b) {
        let what = "expected clock events that no event could pose as, found one that references \
                    several of its creator's records and no neighbor's, as an event does";
        (Code::AmbiguousKind, what)
    } else {
        return None;
    };
    Some((code, what.into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loti::testing::Author;
    use crate::loti::verify::{Cache, Keys, Verdict};
    use crate::loti::wire::RecordBuf;

    fn verdict(statement: Statement, records: &[&RecordBuf]) -> Verdict {
        let records: Vec<_> = records.iter().copied().cloned().collect();
        let file = bundle::encode_evidence(statement, true, &records);
        Verifier::new(&Keys::default(), &Cache::default()).bundle(&file).verdict
    }

    #[test]
    fn an_order_needs_every_link_between_the_two_events() {
        let node = Author::new(0);
        let a = node.event(b"a", &[]);
        let tick = node.tick(0, 1, &[&a]);
        let b = node.event(b"b", &[&tick]);
        let [earlier, later] = [&a, &b].map(|it| (it.creator, it.compute_hash()));
        let order = Statement::Order { earlier, later };
        assert_eq!(verdict(order, &[&a, &tick, &b]), Verdict::Valid);
        for records in [&[&a, &b][..], &[&a, &tick], &[&tick, &b], &[&a], &[]] {
            assert_eq!(verdict(order, records), Verdict::Invalid);
        }
        let reversed = Statement::Order { earlier: later, later: earlier };
        assert_eq!(verdict(reversed, &[&a, &tick, &b]), Verdict::Invalid);
        assert_eq!(verdict(Statement::Order { earlier, later: earlier }, &[&a]), Verdict::Invalid);
    }

    #[test]
    fn a_fork_needs_two_stories_that_no_event_could_pose_as() {
        let node = Author::new(0);
        let fork = Statement::Fork(node.id());
        let [start, coarse] = [0, 3].map(|chain| node.tick(chain, 1, &[]));
        let a = node.tick(0, 2, &[&start]);
        assert_eq!(verdict(fork, &[&a, &node.tick(0, 3, &[&start])]), Verdict::Valid);
        assert_eq!(verdict(fork, &[&a, &node.tick(0, 3, &[&start, &coarse])]), Verdict::Unverified);
        for other in [
            a.clone(),
            node.tick(0, 3, &[&a]),
            node.tick(1, 3, &[&start]),
            node.tick(0, 3, &[&start, &a]),
            Author::new(1).tick(0, 3, &[&start]),
        ] {
            assert_eq!(verdict(fork, &[&a, &other]), Verdict::Invalid);
        }
    }
}
