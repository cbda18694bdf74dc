//! The counts with which `verify` ends, and the status that follows from them.

use std::collections::{BTreeMap, BTreeSet};

use loti_core::bundle::Bundle;
use loti_core::evidence::{Evidence, Limit, Question, Refusal};
use loti_core::inspect::Inspected;
use loti_core::text::Count;
use loti_core::verify::{Code, Severity, Verdict};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::exit::Status;
use crate::output::{BAD, DOUBTFUL, GOOD, Out, verdict_style};
use crate::read::Reading;

#[derive(Default, Serialize)]
pub struct Summary {
    pub frames: u64,
    pub datagrams: u64,
    pub proofs: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub snapshots: u64,
    /// In the snapshots.
    #[serde(skip_serializing_if = "is_zero")]
    pub records: u64,
    pub errors: u64,
    pub warnings: u64,
    pub valid: u64,
    pub unverified: u64,
    pub invalid: u64,
    pub malformed: u64,
    pub incomplete: u64,
    /// The unverified packets whose only doubt is that nothing is signed.
    pub unsigned: u64,
    /// The unverified packets whose only doubt is a key that was not known.
    #[serde(skip)]
    pub lacking_keys: u64,
    pub unanswered: u64,
    /// The codes that fail the run, even as warnings, and how many findings had such a code.
    #[serde(skip)]
    pub fatal: Vec<Code>,
    #[serde(skip)]
    pub fatal_findings: u64,
    /// How many findings leave open whether there is an error.
    #[serde(skip)]
    pub doubts: u64,
    pub unread_frames: u64,
    pub other_frames: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub unread_files: u64,
    #[serde(skip)]
    pub unverified_by_protocol: BTreeMap<[&'static str; 2], u64>,
    /// How many of the counted datagrams are junk, and not packets at all.
    #[serde(skip)]
    pub junk: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Value>,
    /// The caps that were reached, and that may have hidden a finding.
    #[serde(serialize_with = "limits")]
    pub limits: Vec<Limit>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub corroboration: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hints: Vec<Value>,
}

fn limits<S: Serializer>(limits: &[Limit], serializer: S) -> Result<S::Ok, S::Error> {
    let each =
        limits.iter().map(|it| json!({"what": it.what, "most": it.most, "effect": it.effect}));
    serializer.collect_seq(each)
}

pub fn has_warning(codes: &[Code]) -> bool {
    codes.iter().any(|code| code.severity() == Severity::Warning)
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Summary {
    /// Counts the packet, but not its findings.
    pub fn count_packet(&mut self, inspected: &Inspected) {
        let file = inspected.packet.is_file.then(|| inspected.loti()).flatten();
        match file.map(|loti| loti.parsed.bundle()) {
            Some(Some(Bundle { claim: None, records, .. })) => {
                self.snapshots += 1;
                self.records += records.len() as u64;
            }
            Some(_) => self.proofs += 1,
            None => self.datagrams += 1,
        }
        *match inspected.verdict() {
            Verdict::Valid => &mut self.valid,
            Verdict::Invalid => &mut self.invalid,
            Verdict::Malformed => &mut self.malformed,
            Verdict::Incomplete => &mut self.incomplete,
            _ => {
                self.unsigned += u64::from(
                    inspected.dissection.loti().is_some_and(|it| it.report.is_merely_unsigned()),
                );
                let doubts = inspected.findings().filter(|it| it.code.verdict() != Verdict::Valid);
                let doubts: BTreeSet<_> = doubts.map(|it| it.code).collect();
                self.lacking_keys += u64::from(doubts.into_iter().eq([Code::UnknownKey]));
                if let Some(doubt) = inspected.protocol.unverified {
                    *self.unverified_by_protocol.entry(doubt).or_default() += 1;
                }
                &mut self.unverified
            }
        } += 1;
    }

    /// `change` is 1, or -1 for a finding that is withdrawn.
    pub fn count_finding(&mut self, code: Code, change: i64) {
        let is_error = code.severity() == Severity::Error;
        let counts = [
            (&mut self.errors, is_error),
            (&mut self.warnings, !is_error),
            (&mut self.unanswered, code == Code::Unanswered),
            (&mut self.junk, code == Code::Junk),
            (&mut self.doubts, code.leaves_doubt()),
            (&mut self.fatal_findings, self.fatal.contains(&code)),
        ];
        for (count, _) in counts.into_iter().filter(|(_, applies)| *applies) {
            *count = count.saturating_add_signed(change);
        }
    }

    /// `refusal` is the question's [failure](Question::failure), if it has one.
    pub fn status(
        &self,
        reading: &Reading,
        question: &Question,
        refusal: Option<&Refusal>,
    ) -> Status {
        let refused = refusal.map(Status::of_refusal);
        // A question is about the set of records, in which a later key counts too.
        let has_keys = question.is_asked() && reading.evidence().is_ok_and(Evidence::has_every_key);
        let waived = self.unsigned * u64::from(question.allow_unsigned)
            + self.lacking_keys * u64::from(has_keys);
        let unchecked = self.incomplete + self.unverified - waived
            + self.doubts
            + u64::from(reading.evidence().is_ok_and(Evidence::has_cut_file))
            + reading.unread
            + reading.unread_files;
        let is_empty = self.datagrams + self.proofs + self.records == self.junk;
        let warnings_fail = has_warning(&self.fatal);
        let is_limited = reading.limits.iter().any(|limit| limit.bars_passing(warnings_fail));
        match reading.trouble {
            Some(trouble) => trouble,
            None if self.errors + self.fatal_findings > 0 || is_empty => Status::Failed,
            None if let Some(status) = refused => status,
            None if unchecked > 0 || is_limited => Status::Unchecked,
            None => Status::Done,
        }
    }

    /// `sought` names the protocol that was looked for.
    pub fn write(&self, sought: &str, status: Status, allow_unsigned: bool, out: &mut Out) {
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
        let records = Count(self.records, "record");
        what.extend(
            (self.snapshots > 0)
                .then(|| format!("{records} in {}", Count(self.snapshots, "snapshot"))),
        );
        let counts = [self.valid, self.unverified, self.invalid, self.malformed, self.incomplete];
        let verdicts = Verdict::ALL.into_iter().zip(counts).filter(|(_, count)| *count > 0);
        let verdicts = verdicts.map(|(verdict, count)| {
            format!("{count} {}", paint.paint(verdict_style(verdict), verdict))
        });
        let verdicts: Vec<_> = verdicts.collect();
        if !verdicts.is_empty() {
            out.line(format_args!("{}: {}", what.join(" and "), verdicts.join(", ")));
        }
        let other = format!("Not {sought}");
        for (what, count, unit) in [
            (&other[..], self.other_frames, "frame"),
            ("Not read", self.unread_frames, "frame"),
            ("Not read", self.unread_files, "file"),
        ] {
            if count > 0 {
                out.line(format_args!("{what}: {}", Count(count, unit)));
            }
        }
        for limit in &self.limits {
            out.line(format_args!(
                "Past the limit of {} {}: {}",
                limit.most, limit.what, limit.effect
            ));
        }
        if self.unsigned > 0 && !allow_unsigned {
            out.line(format_args!(
                "Unsigned: {}. Hashes and links hold, but anyone could have made them; --allow-unsigned accepts that",
                self.unsigned,
            ));
        }
        for ([what, why], count) in &self.unverified_by_protocol {
            out.line(format_args!("{what}: {count}. {why}"));
        }
        if self.unanswered > 0 {
            let queries = Count(self.unanswered, "query");
            out.line(format_args!("{queries} went unanswered; `loti-tool health` tells what is broken, and `trace` where each stopped"));
        }
        let (style, result) = match status {
            Status::Done => (GOOD, "Passed"),
            Status::Failed if self.errors + self.fatal_findings == 0 => (BAD, "Nothing to verify"),
            Status::Failed => (BAD, "Failed"),
            Status::Unchecked => (DOUBTFUL, "Not everything could be checked"),
            _ => (BAD, "Not everything could be read"),
        };
        let errors = Count(self.errors, "error");
        let warnings = Count(self.warnings, "warning");
        out.line(format_args!("{}: {errors}, {warnings}", paint.paint(style, result)));
    }
}
