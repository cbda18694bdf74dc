//! Compares a record that fails its checks with an earlier, sound copy of that record.

use super::body::Evidence;
use super::store::{Index, Seal};
use crate::base::finding::{Code, Finding};
use crate::base::origin::Origin;
use crate::loti::dissect::Alteration;
use crate::loti::parsed::Parsed;
use crate::loti::verify::{Check, RecordReport, Report};
use crate::loti::wire::{Record, RecordBuf};

impl Evidence {
    /// Has each finding about an altered record name what has changed.
    #[cold]
    pub(crate) fn name_alterations(
        &self,
        origin: Origin,
        parsed: Parsed,
        report: &mut Report,
    ) -> Vec<Alteration> {
        let mut altered = Vec::new();
        let Report { findings, chains, .. } = report;
        // Findings are in the order of the records that they are about.
        let mut findings = findings
            .iter_mut()
            .filter(|it| matches!(it.code, Code::HashMismatch | Code::BadSignature))
            .peekable();
        for ((_, record), checks) in
            parsed.lists().zip(&*chains).flat_map(|(list, it)| list.iter().zip(&it.records))
        {
            let is_its = |it: &&mut Finding| {
                it.span.as_ref().is_some_and(|span| record.span().contains(&span.start))
            };
            let own: Vec<_> = std::iter::from_fn(|| findings.next_if(is_its)).collect();
            let Some(finding) = own.into_iter().next().filter(|it| it.hint.is_none()) else {
                continue;
            };
            let Some((original, fields)) = self.original_of(&record, checks) else { continue };
            let spot = self.graph().store[original].spot;
            let (fields, place) = (fields.join(" and "), self.place(spot, Some(origin.input)));
            finding.message += &format!(". Its {fields} changed after {place}");
            let frame = spot.frame().filter(|_| spot.input == origin.input);
            altered.extend(frame.map(|frame| Alteration { offset: record.offset, frame, fields }));
        }
        altered
    }

    /// The sound record that this record was made from, and the fields in which the two differ.
    fn original_of(
        &self,
        record: &Record,
        checks: &RecordReport,
    ) -> Option<(Index, Vec<&'static str>)> {
        let graph = self.graph();
        if checks.hash == Check::Holds {
            let original =
                graph.store.index_of(record).filter(|it| graph.store[*it].seal == Seal::Signed)?;
            return Some((original, vec!["signature"]));
        }
        let by_fields = || graph.sound(record.compute_hash().by(record.creator), Seal::Unsigned);
        let original = graph.sound(record.name(), Seal::Unsigned).or_else(by_fields)?;
        Some((original, differences(&graph.store.record(original), &record.to_buf())))
            .filter(|it| !it.1.is_empty())
    }
}

fn differences(old: &RecordBuf, new: &RecordBuf) -> Vec<&'static str> {
    let [old_tick, new_tick] = [old, new].map(RecordBuf::tick);
    let fields = [
        ("hash", old.hash != new.hash),
        ("content", old.content() != new.content()),
        ("chain", old_tick.map(|it| it.chain) != new_tick.map(|it| it.chain)),
        ("timestamp", old_tick.map(|it| it.timestamp) != new_tick.map(|it| it.timestamp)),
        ("salt", old.salt != new.salt),
        ("references", old.references != new.references),
    ];
    fields.into_iter().filter(|(_, differs)| *differs).map(|(name, _)| name).collect()
}
