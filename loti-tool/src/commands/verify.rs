//! `verify`

use std::path::PathBuf;

use anyhow::{Context, Result};
use loti_core::analysis::{Analysis, Answer, Audit, Claim, Demand, Origin};
use loti_core::dissect::{Dissection, Loti, Parsed, timeline};
use loti_core::limits;
use loti_core::text::{Count, Date, Names, Span};
use loti_core::verify::{Bounds, Code, Finding, Severity, Verdict};
use loti_core::wire::{Digest, NodeId};
use serde::Serialize;
use serde_json::{Value, json};

use super::corroborate::ProofRecords;
use super::show;
use crate::cli::Status;
use crate::json::{self, FindingJson};
use crate::output::{self, BAD, BOLD, DOUBTFUL, GOOD, Out, verdict_style};
use crate::pipeline::{Consumer, InputArgs, Outcome, Pipeline};
use crate::protocol::Examined;
use crate::system::read_at_most;

/// Check every hash, link and signature; print the findings, then a summary
#[derive(clap::Args)]
#[command(after_help = "\
Exit status:
  0  everything was checked, and no error was found
  1  an error was found, or there was nothing to verify
  2  bad usage, or an input could not be read to its end
  3  no error was found, but something went unchecked

Examples:
  loti-tool verify capture.pcap
  loti-tool verify deed.loti --content deed.txt --reference d120421216bfee813d946ef9ea8e6d41")]
pub struct Args {
    /// Write JSON Lines
    #[arg(long)]
    json: bool,

    /// Accept chains in which no record is signed, if their hashes and links hold
    #[arg(long)]
    allow_unsigned: bool,

    #[command(flatten)]
    input: InputArgs,

    #[command(flatten)]
    audit: AuditArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The auditor's question")]
struct AuditArgs {
    /// Fail unless a sound chain is on the clock of this node, or of any that is given so
    #[arg(long = "reference", value_name = "ID", value_delimiter = ',')]
    clocks: Vec<NodeId>,

    /// Fail unless such a chain proves the event with this hash
    #[arg(long, value_name = "HASH")]
    expect_event: Option<Digest>,

    /// Fail unless such a chain proves an event with exactly this file's bytes; the earliest counts
    #[arg(long, value_name = "FILE")]
    content: Option<PathBuf>,
}

impl AuditArgs {
    /// `None` if no question was asked.
    fn audit(self, allow_unsigned: bool) -> Result<Option<Audit>> {
        let Self { clocks, expect_event: event, content } = self;
        let read = |path: PathBuf| read_at_most(&path, limits::PROOF_BYTES.most);
        let content = content.map(read).transpose().context("--content")?;
        let is_asked = !clocks.is_empty() || event.is_some() || content.is_some();
        Ok(is_asked.then(|| Audit::new(Demand { clocks, event, content, allow_unsigned })))
    }
}

#[derive(Default, Serialize)]
struct Summary {
    frames: u64,
    datagrams: u64,
    proofs: u64,
    errors: u64,
    warnings: u64,
    valid: u64,
    unverified: u64,
    invalid: u64,
    malformed: u64,
    incomplete: u64,
    /// Those of the unverified whose only doubt is that nothing is signed.
    unsigned: u64,
    unread_frames: u64,
    #[serde(skip)]
    without_crcs: u64,
    /// Those of the datagrams that are no packet at all.
    #[serde(skip)]
    junk: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    answer: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    corroboration: Vec<Value>,
}

#[derive(Serialize)]
struct FindingLine<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<&'a String>,
    frame: Option<u64>,
    #[serde(flatten)]
    finding: FindingJson<'a>,
}

struct Verify<'a> {
    pipeline: &'a Pipeline,
    json: bool,
    /// Empty if there is just one input.
    inputs: Vec<String>,
    /// How many datagrams each input has given, to name those that have no frame.
    counts: Vec<u64>,
    audit: Option<Audit>,
    proofs: Vec<ProofRecords>,
    proof_records: usize,
    summary: Summary,
}

pub fn run(args: Args) -> Result<Status> {
    let pipeline = Pipeline::new(args.input)?;
    let mut verify = Verify {
        pipeline: &pipeline,
        json: args.json,
        inputs: pipeline.names_of_several(args.json),
        counts: vec![0; pipeline.inputs.len()],
        audit: args.audit.audit(args.allow_unsigned)?,
        proofs: Vec::new(),
        proof_records: 0,
        summary: Summary::default(),
    };
    let out = &mut Out::new();
    let outcome = pipeline.run(&mut verify, out)?;
    (verify.summary.frames, verify.summary.unread_frames) = (outcome.frames, outcome.unread);
    verify.corroborate(&outcome.analysis, out);
    verify.answer_auditor(&outcome.analysis, out);
    let summary = &verify.summary;
    let status = summary.status(&outcome, args.allow_unsigned);
    if args.json {
        json::line(&mut out.buffer, &std::collections::BTreeMap::from([("summary", summary)]));
    } else {
        summary.write(status, args.allow_unsigned, out);
    }
    out.flush()?;
    Ok(status)
}

impl Consumer for Verify<'_> {
    const SHOWS_FINDINGS: bool = true;
    const CONCLUDES: bool = true;

    fn packet(&mut self, examined: &Examined, out: &mut Out) -> Result<()> {
        let (shown, origin) = (examined.dissection(), examined.origin);
        if let Some(loti @ Loti { parsed: Parsed::Proof(_), .. }) = examined.loti() {
            self.summary.proofs += 1;
            self.keep_for_corroboration(origin, loti);
            if !self.json {
                let label = self.pipeline.inputs[origin.input as usize].label();
                write_proof(&label, loti, &self.pipeline.names, out);
            }
        } else {
            self.summary.datagrams += 1;
            self.counts[origin.input as usize] += 1;
        }
        *self.summary.count_of(shown.verdict()) += 1;
        for finding in shown.findings().into_iter().flatten() {
            self.summary.junk += u64::from(finding.code == Code::Junk);
            self.finding(Some(origin), self.counts[origin.input as usize], finding, out);
        }
        if let Some(loti) = examined.loti() {
            self.summary.unsigned += u64::from(loti.report.is_merely_unsigned());
            self.audit.iter_mut().for_each(|audit| audit.consider(loti));
        } else {
            self.summary.without_crcs += u64::from(shown.verdict() == Verdict::Unverified);
        }
        Ok(())
    }

    fn late_finding(&mut self, origin: Origin, finding: &Finding, out: &mut Out) {
        self.finding(Some(origin), 0, finding, out);
    }
}

impl Verify<'_> {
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

    /// `count` is the number of its datagram in an input without frames, or 0.
    fn finding(&mut self, origin: Option<Origin>, count: u64, finding: &Finding, out: &mut Out) {
        match finding.code.severity() {
            Severity::Error => self.summary.errors += 1,
            _ => self.summary.warnings += 1,
        }
        let input = origin.and_then(|origin| self.inputs.get(origin.input as usize));
        let frame = origin.and_then(|origin| origin.frame);
        if self.json {
            return json::line(
                &mut out.buffer,
                &FindingLine { input, frame, finding: FindingJson(finding) },
            );
        }
        let place = match (frame, count) {
            (Some(frame), _) => Some(format!("frame {frame}")),
            (None, 0) => None,
            (None, count) => Some(format!("datagram {count}")),
        };
        let place: String = input.into_iter().chain(&place).flat_map(|part| [part, ": "]).collect();
        out.line(format_args!(
            "{}{}",
            out.painter.paint(BOLD, place),
            show::finding(out.painter, finding)
        ));
    }

    fn answer_auditor(&mut self, analysis: &Analysis, out: &mut Out) {
        let Some(audit) = self.audit.take() else { return };
        let any_clock = audit.trusts_any_clock();
        let Answer { claim, others } = match audit.finish(&analysis.trust()) {
            Ok(answer) => answer,
            Err(finding) => return self.finding(None, 0, &finding, out),
        };
        let Claim { event, bounds, is_signed, .. } = claim;
        let proven = json::bounds(bounds, is_signed);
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

fn write_proof(label: &str, loti: &Loti, names: &Names, out: &mut Out) {
    let (paint, mut summary) = (out.painter, String::new());
    loti.summarise(names, &mut summary);
    let verdict = paint.paint(verdict_style(loti.verdict()), loti.verdict());
    out.line(format_args!("{}: {verdict} {summary}", paint.paint(BOLD, label)));
    for (chain, report) in loti.parsed.chains().zip(&loti.report.chains) {
        out.line(format_args!("  event {}", chain.event.hash));
        for (_, line) in timeline(&chain, report, names) {
            out.line(format_args!("    {}", show::marked(paint, &line)));
        }
        if let Some(bounds) = report.bounds {
            write_bounds(bounds, names, out);
        }
    }
}

fn write_bounds(bounds: Bounds, names: &Names, out: &mut Out) {
    out.line(format_args!("  after  {}", Date::exact(bounds.lower)));
    out.line(format_args!(
        "  before {} ({} later)",
        Date::exact(bounds.upper),
        Span(bounds.width())
    ));
    out.line(format_args!("  on the clock of {}", names.full(bounds.clock)));
}

impl Summary {
    fn count_of(&mut self, verdict: Verdict) -> &mut u64 {
        match verdict {
            Verdict::Valid => &mut self.valid,
            Verdict::Invalid => &mut self.invalid,
            Verdict::Malformed => &mut self.malformed,
            Verdict::Incomplete => &mut self.incomplete,
            _ => &mut self.unverified,
        }
    }

    fn status(&self, outcome: &Outcome, allow_unsigned: bool) -> Status {
        let waived = if allow_unsigned { self.unsigned } else { 0 };
        match outcome.trouble {
            Some(trouble) => trouble,
            None if self.errors > 0 || self.datagrams + self.proofs == self.junk => Status::Failed,
            None if self.incomplete + self.unverified - waived + self.unread_frames > 0 => {
                Status::Unchecked
            }
            None => Status::Done,
        }
    }

    fn write(&self, status: Status, allow_unsigned: bool, out: &mut Out) {
        let paint = out.painter;
        let mut what = Vec::new();
        match (self.datagrams, self.frames) {
            (0, 0) => {}
            (datagrams, 0) => what.push(Count(datagrams, "datagram").to_string()),
            (datagrams, frames) => {
                what.push(format!("{} in {}", Count(datagrams, "datagram"), Count(frames, "frame")))
            }
        }
        what.extend((self.proofs > 0).then(|| Count(self.proofs, "proof").to_string()));
        let counts = [self.valid, self.unverified, self.invalid, self.malformed, self.incomplete];
        let verdicts = Verdict::ALL.into_iter().zip(counts).filter(|(_, count)| *count > 0);
        let verdicts = verdicts.map(|(verdict, count)| {
            format!("{count} {}", paint.paint(verdict_style(verdict), verdict))
        });
        let verdicts: Vec<_> = verdicts.collect();
        if !verdicts.is_empty() {
            out.line(format_args!("{}: {}", what.join(" and "), verdicts.join(", ")));
        }
        if self.unsigned > 0 && !allow_unsigned {
            out.line(format_args!(
                "Unsigned: {}. Hashes and links hold, but anyone could have made them; --allow-unsigned accepts that",
                self.unsigned,
            ));
        }
        if self.without_crcs > 0 {
            out.line(format_args!(
                "Without CRCs: {}. They were switched off, so damage would not show",
                self.without_crcs
            ));
        }
        let (style, result) = match status {
            Status::Done => (GOOD, "Passed"),
            Status::Failed if self.errors == 0 => (BAD, "Nothing to verify"),
            Status::Failed => (BAD, "Failed"),
            Status::Unchecked => (DOUBTFUL, "Not everything could be checked"),
            _ => (BAD, "Not everything could be read"),
        };
        let (errors, warnings) = (Count(self.errors, "error"), Count(self.warnings, "warning"));
        out.line(format_args!("{}: {errors}, {warnings}", paint.paint(style, result)));
    }
}
