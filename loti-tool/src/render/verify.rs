//! The findings of `verify`, and its summary.

use anyhow::Result;
use loti_core::dissect::{Loti, timeline};
use loti_core::evidence::{Evidence, Question, Refusal};
use loti_core::inspect::{Inspected, Names, Origin};
use loti_core::json::{self, AsJson};
use loti_core::traffic::{Recurrences, Tally};
use loti_core::verify::{Code, Finding};
use serde::Serialize;
use serde_json::json;

use super::answer::{self, write_bounds};
use super::corroboration::ProofRecords;
use super::packets;
use super::summary::Summary;
use crate::exit::Status;
use crate::output::{self, BOLD, Out, verdict_style};
use crate::read::{Consumer, Pipeline, Reading};

const MOST_CORROBORATED: usize = 4096;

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
    proofs: Vec<ProofRecords>,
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
            && let Some(loti) = inspected.loti()
        {
            self.keep_for_corroboration(origin, &loti);
            if !self.json {
                let label = self.pipeline.inputs[origin.input as usize].label();
                let mut shown = inspected.clone();
                if self.pipeline.redacts {
                    shown.redact();
                }
                write_proof(&label, &shown, &self.pipeline.names, out);
            }
        }
        self.summary.count_packet(inspected);
        for finding in inspected.findings() {
            if self.recurrences.recurs(&inspected.packet, finding) && !self.json {
                self.summary.count_finding(finding.code, 1);
            } else {
                self.finding(Some(origin), finding, out);
            }
        }
        Ok(())
    }

    fn late_finding(&mut self, origin: Origin, finding: &Finding, out: &mut Out) {
        self.finding(Some(origin), finding, out);
    }

    fn withdrawn(&mut self, origin: Origin, finding: &Finding, _: &mut Out) {
        self.summary.count_finding(finding.code, -1);
        let (code, place) = (finding.code, self.place(Some(origin)));
        output::note(format_args!(
            "{place}the {code} that was reported here is withdrawn: the whole input does not show it"
        ));
    }
}

impl<'a> Verify<'a> {
    /// Findings with a `fatal` code fail the run, even as warnings.
    pub fn new(pipeline: &'a Pipeline, json: bool, fatal: Vec<Code>) -> Self {
        Self {
            pipeline,
            json,
            inputs: pipeline.names_of_several(json),
            proofs: Vec::new(),
            recurrences: Recurrences::default(),
            summary: Summary { fatal, ..Summary::default() },
        }
    }

    pub fn conclude(
        mut self,
        reading: &Reading,
        question: &Question,
        out: &mut Out,
    ) -> Result<Status> {
        let evidence = reading.evidence()?;
        self.summary.frames = reading.frames;
        self.summary.unread_frames = reading.unread;
        self.summary.other_frames = reading.other;
        self.summary.unread_files = reading.unread_files;
        self.summary.limits =
            reading.limits.iter().copied().filter(|it| it.bars_passing(true)).collect();
        self.sum_up_mistakes(out);
        self.corroborate(evidence, out);
        let inquiry = evidence.inquire(question);
        let answer = question.is_asked().then(|| inquiry.answer());
        let refusal = answer.as_ref().and_then(|it| question.failure(&it.outcome));
        match (&answer, self.json) {
            (Some(answer), true) => {
                self.summary.files = answer::files_json(&answer.files, self.pipeline);
                (self.summary.answer, self.summary.refusal) = answer::json(answer, question);
            }
            (Some(answer), false) => answer::write(answer, &inquiry, question, self.pipeline, out),
            (None, true) => {
                self.summary.files = answer::files_json(&inquiry.files(), self.pipeline)
            }
            (None, false) => {}
        }
        if let Some(finding) = refusal.and_then(Refusal::finding) {
            self.finding(None, &finding, out);
        }
        let status = self.summary.status(reading, question, refusal);
        if self.json {
            json::line(&mut out.buffer, &json!({"summary": self.summary}));
        } else {
            self.summary.write(
                self.pipeline.options.protocol.short_title,
                status,
                question.allow_unsigned,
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
        // A pipe of proofs may never end.
        if !self.inputs.is_empty()
            && !records.is_empty()
            && self.proofs.len() < self.inputs.len().max(MOST_CORROBORATED)
        {
            self.proofs.push(ProofRecords { input: origin.input, records });
        }
    }

    fn corroborate(&mut self, evidence: &Evidence, out: &mut Out) {
        for proof in self.proofs.iter().filter(|_| self.summary.datagrams > 0) {
            if self.json {
                self.summary.corroboration.push(proof.as_json(evidence, &self.inputs));
            } else {
                proof.write(evidence, &self.inputs, &self.pipeline.names, out);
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

    /// "b.pcap: frame 7: "
    fn place(&self, origin: Option<Origin>) -> String {
        let Some(Origin { input, frame, number, .. }) = origin else { return String::new() };
        let within = frame
            .map(|it| format!("frame {it}"))
            .or((number > 0).then(|| format!("datagram {number}")));
        self.inputs
            .get(input as usize)
            .into_iter()
            .chain(&within)
            .flat_map(|part| [part, ": "])
            .collect()
    }

    fn finding(&mut self, origin: Option<Origin>, finding: &Finding, out: &mut Out) {
        self.summary.count_finding(finding.code, 1);
        if self.json {
            let input = origin.and_then(|origin| self.inputs.get(origin.input as usize));
            let frame = origin.and_then(|origin| origin.frame);
            return json::line(
                &mut out.buffer,
                &FindingLine { input, frame, finding: AsJson(finding) },
            );
        }
        let place = out.painter.paint(BOLD, self.place(origin));
        out.line(format_args!("{place}{}", packets::finding(out.painter, finding)));
    }
}

fn write_proof(label: &str, proof: &Inspected, names: &Names, out: &mut Out) {
    let Some(loti) = proof.loti() else { return };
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
