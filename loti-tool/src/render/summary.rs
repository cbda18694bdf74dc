//! The counts with which `verify` ends, and the status that follows from them.

use std::collections::BTreeMap;

use loti_core::internal::text::Count;
use loti_core::verify::Verdict;
use serde::Serialize;
use serde_json::Value;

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
    /// Those of the unverified whose only doubt is that nothing is signed.
    pub unsigned: u64,
    pub unanswered: u64,
    #[serde(skip)]
    pub has_fatal: bool,
    pub unread_frames: u64,
    pub other_frames: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub unread_files: u64,
    #[serde(skip)]
    pub unverified_by_protocol: BTreeMap<[&'static str; 2], u64>,
    /// Those of the datagrams that are no packet at all.
    #[serde(skip)]
    pub junk: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub corroboration: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hints: Vec<Value>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Summary {
    pub fn count_of(&mut self, verdict: Verdict) -> &mut u64 {
        match verdict {
            Verdict::Valid => &mut self.valid,
            Verdict::Invalid => &mut self.invalid,
            Verdict::Malformed => &mut self.malformed,
            Verdict::Incomplete => &mut self.incomplete,
            _ => &mut self.unverified,
        }
    }

    pub fn status(&self, reading: &Reading, allow_unsigned: bool) -> Status {
        let waived = if allow_unsigned { self.unsigned } else { 0 };
        match reading.trouble {
            Some(trouble) => trouble,
            None if self.errors > 0
                || self.has_fatal
                || self.datagrams + self.proofs + self.records == self.junk =>
            {
                Status::Failed
            }
            None if self.incomplete + self.unverified - waived
                + self.unread_frames
                + self.unread_files
                > 0 =>
            {
                Status::Unchecked
            }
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
            Status::Failed if self.errors == 0 && !self.has_fatal => (BAD, "Nothing to verify"),
            Status::Failed => (BAD, "Failed"),
            Status::Unchecked => (DOUBTFUL, "Not everything could be checked"),
            _ => (BAD, "Not everything could be read"),
        };
        let errors = Count(self.errors, "error");
        let warnings = Count(self.warnings, "warning");
        out.line(format_args!("{}: {errors}, {warnings}", paint.paint(style, result)));
    }
}
