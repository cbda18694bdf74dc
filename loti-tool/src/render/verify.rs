//! The findings of `verify`, and its answer to an auditor.

use anyhow::Result;
use loti_core::internal::ids::Names;
use loti_core::internal::json::{self, AsJson};
use loti_core::internal::limits;
use loti_core::internal::loti::BoundsJson;
use loti_core::internal::loti::analysis::{Analysis, Claim, Recurrences, Tally};
use loti_core::internal::loti::bundle::Bundle;
use loti_core::internal::loti::dissect::{Checked, Loti, timeline};
use loti_core::internal::loti::evidence::{Answer, Audit};
use loti_core::internal::origin::Origin;
use loti_core::internal::protocol::Inspected;
use loti_core::internal::text::{Count, Date, Span};
use loti_core::verify::{Bounds, Code, Finding, Severity, Verdict};
use serde::Serialize;
use serde_json::json;

use super::corroboration::ProofRecords;
use super::packets;
use super::summary::Summary;
use crate::exit::Status;
use crate::output::{self, BAD, BOLD, GOOD, Out, verdict_style};
use crate::read::{Consumer, Pipeline, Reading};

#[derive(Serialize)]
struct FindingLine<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<&'a String>,
    frame: Option<u64>,
    #[serde(flatten)]
    finding: AsJson<&'a Finding>,
}

pub struct Verify<'a> {
    pipeline: &'a Pipeline,
    json: bool,
    /// Empty if there is just one input.
    inputs: Vec<String>,
    /// They fail the run, even as warnings.
    fatal: Vec<Code>,
    audit: Option<Audit>,
    proofs: Vec<ProofRecords>,
    proof_records: usize,
    recurrences: Recurrences,
    summary: Summary,
}

impl Consumer for Verify<'_> {
    const SHOWS_FINDINGS: bool = true;
    const CONCLUDES: bool = true;
    const NEEDS_CONTENT: bool = true;

    fn packet(&mut self, inspected: &Inspected, out: &mut Out) -> Result<()> {
        let origin = inspected.origin;
        if inspected.packet.is_file
            && let Some(loti) = Loti::of(inspected)
        {
            match loti.parsed.bundle() {
                Some(Bundle { claim: None, records, .. }) => {
                    self.summary.snapshots += 1;
                    self.summary.records += records.len() as u64;
                }
                _ => self.summary.proofs += 1,
            }
            self.keep_for_corroboration(origin, &loti);
            if !self.json {
                let label = self.pipeline.inputs[origin.input as usize].label();
                let mut shown = inspected.clone();
                if self.pipeline.redacts {
                    shown.redact();
                }
                write_proof(&label, &shown, &self.pipeline.names, out);
            }
        } else {
            self.summary.datagrams += 1;
        }
        *self.summary.count_of(inspected.verdict()) += 1;
        for finding in inspected.findings() {
            self.summary.junk += u64::from(finding.code == Code::Junk);
            if self.recurrences.recurs(inspected, finding) && !self.json {
                self.count(finding);
            } else {
                self.finding(Some(origin), finding, out);
            }
        }
        if let Some(audit) = &mut self.audit
            && let Some(loti) = Loti::of(inspected)
        {
            audit.consider(&loti);
        }
        if inspected.verdict() == Verdict::Unverified {
            let is_unsigned =
                Checked::of(inspected).is_some_and(|it| it.report.is_merely_unsigned());
            self.summary.unsigned += u64::from(is_unsigned);
            if let Some(doubt) = inspected.protocol.unverified {
                *self.summary.unverified_by_protocol.entry(doubt).or_default() += 1;
            }
        }
        Ok(())
    }

    fn late_finding(&mut self, origin: Origin, finding: &Finding, out: &mut Out) {
        self.finding(Some(origin), finding, out);
    }
}

impl<'a> Verify<'a> {
    pub fn new(pipeline: &'a Pipeline, json: bool, fatal: Vec<Code>, audit: Option<Audit>) -> Self {
        Self {
            pipeline,
            json,
            inputs: pipeline.names_of_several(json),
            fatal,
            audit,
            proofs: Vec::new(),
            proof_records: 0,
            recurrences: Recurrences::default(),
            summary: Summary::default(),
        }
    }

    pub fn conclude(
        mut self,
        reading: &Reading,
        allow_unsigned: bool,
        out: &mut Out,
    ) -> Result<Status> {
        self.summary.frames = reading.frames;
        self.summary.unread_frames = reading.unread;
        self.summary.other_frames = reading.other;
        self.summary.unread_files = reading.unread_files;
        self.sum_up_mistakes(out);
        self.corroborate(reading.analysis()?, out);
        self.answer_auditor(reading.analysis()?, out);
        let status = self.summary.status(reading, allow_unsigned);
        if self.json {
            json::line(&mut out.buffer, &json!({"summary": self.summary}));
        } else {
            self.summary.write(
                self.pipeline.options.protocol.short_title,
                status,
                allow_unsigned,
                out,
            );
        }
        Ok(status)
    }

    fn keep_for_corroboration(&mut self, origin: Origin, loti: &Loti) {
        let records = loti.parsed.chains().flat_map(|chain| chain.records());
        let records: Vec<_> = records
            .map(|(at, record)| {
                (at, record.name().to_buf(), record.tick().map(|tick| tick.timestamp))
            })
            .collect();
        self.proof_records += records.len();
        if !self.inputs.is_empty()
            && !records.is_empty()
            && self.proof_records <= limits::PROOF_RECORDS.most
        {
            self.proofs.push(ProofRecords { input: origin.input, records });
        }
    }

    fn corroborate(&mut self, analysis: &Analysis, out: &mut Out) {
        for proof in self.proofs.iter().filter(|_| self.summary.datagrams > 0) {
            if self.json {
                self.summary.corroboration.push(proof.as_json(analysis, &self.inputs));
            } else {
                proof.write(analysis, &self.inputs, &self.pipeline.names, out);
            }
        }
    }

    fn sum_up_mistakes(&mut self, out: &mut Out) {
        for (sender, hint, Tally { findings: count, told, .. }) in self.recurrences.iter() {
            if self.json {
                self.summary
                    .hints
                    .push(json!({"sender": sender.to_string(), "hint": hint, "findings": count}));
            } else if count > told {
                let shown = if told == 1 { "is" } else { "and the first error are" };
                let sender = self.pipeline.names.full(sender);
                out.line(format_args!(
                    "From {sender}: {hint} explains {count} findings, of which the first {shown} shown"
                ));
            }
        }
    }

    fn count(&mut self, finding: &Finding) {
        match finding.code.severity() {
            Severity::Error => self.summary.errors += 1,
            _ => self.summary.warnings += 1,
        }
        self.summary.unanswered += u64::from(finding.code == Code::Unanswered);
        self.summary.has_fatal |= self.fatal.contains(&finding.code);
    }

    fn finding(&mut self, origin: Option<Origin>, finding: &Finding, out: &mut Out) {
        self.count(finding);
        let input = origin.and_then(|origin| self.inputs.get(origin.input as usize));
        let frame = origin.and_then(|origin| origin.frame);
        if self.json {
            return json::line(
                &mut out.buffer,
                &FindingLine { input, frame, finding: AsJson(finding) },
            );
        }
        let place = match (frame, origin.map_or(0, |origin| origin.number)) {
            (Some(frame), _) => Some(format!("frame {frame}")),
            (None, 0) => None,
            (None, count) => Some(format!("datagram {count}")),
        };
        let place: String = input.into_iter().chain(&place).flat_map(|part| [part, ": "]).collect();
        out.line(format_args!(
            "{}{}",
            out.painter.paint(BOLD, place),
            packets::finding(out.painter, finding)
        ));
    }

    fn answer_auditor(&mut self, analysis: &Analysis, out: &mut Out) {
        let Some(audit) = self.audit.take() else { return };
        audit.pool.reached.into_iter().for_each(output::note_limit);
        let any_clock = audit.trusts_any_clock();
        let Answer { claim, others } = match audit.finish(&analysis.trust()) {
            Ok(answer) => answer,
            Err(finding) => {
                if !self.json {
                    let heading = out.painter.paint(BAD, "Not proven");
                    out.line(format_args!(
                        "{heading}: no chain answers the question, even if one is valid"
                    ));
                }
                return self.finding(None, &finding, out);
            }
        };
        let Claim { event, bounds, is_signed, .. } = claim;
        let proven = BoundsJson(bounds, is_signed);
        self.summary.answer =
            Some(json!({"event": event.to_string(), "bounds": proven, "others": others}));
        if !self.json {
            let heading = if is_signed { "Proven" } else { "Linked, but unsigned" };
            out.line(format_args!("{}: event {event}", out.painter.paint(GOOD, heading)));
            write_bounds(bounds, &self.pipeline.names, out);
            if others > 0 {
                let others = Count(others, "other event");
                out.line(format_args!("  with {others} of this content, none proven earlier"));
            }
        }
        if any_clock {
            output::warning(
                "anyone can wrap an event in a clock of their own. Name the clocks that you trust with --reference",
            );
        }
    }
}

fn write_proof(label: &str, proof: &Inspected, names: &Names, out: &mut Out) {
    let Some(loti) = Loti::of(proof) else { return };
    let paint = out.painter;
    let mut summary = String::new();
    proof.summarise(names, &mut summary);
    let verdict = paint.paint(verdict_style(proof.verdict()), proof.verdict());
    out.line(format_args!("{}: {verdict} {summary}", paint.paint(BOLD, label)));
    if loti.parsed.bundle().is_some_and(|bundle| bundle.claim.is_none()) {
        return;
    }
    for (records, report) in loti.parsed.records().iter().zip(&loti.report.chains) {
        for (_, event) in records.iter().filter(|(label, _)| label.1.is_none()) {
            out.line(format_args!("  event {}", event.hash));
        }
        for line in timeline(records, report, names) {
            out.line(format_args!("    {}", packets::marked(paint, &line)));
        }
        if let Some(bounds) = report.bounds {
            write_bounds(bounds, names, out);
        }
    }
}

pub fn write_bounds(bounds: Bounds, names: &Names, out: &mut Out) {
    out.line(format_args!("  after  {}", Date::exact(bounds.lower)));
    out.line(format_args!(
        "  before {} ({} later)",
        Date::exact(bounds.upper),
        Span(bounds.width())
    ));
    out.line(format_args!("  on the clock of {}", names.full(bounds.clock)));
}
