//! What a cut says about each frame, in a packet comment.

use std::fmt::Write;

use anyhow::Result;
use foldhash::HashMap;
use loti_core::inspect::{FrameId, Origin};
use loti_core::verify::{Code, Finding, Verdict};

use crate::spool::{Spool, Stretch};

/// How each comment of ours starts.
pub const MARK: &str = "LOTI verdict: ";
/// A comment has all codes, and at most this many messages.
const MOST_MESSAGES: usize = 32;

/// The messages wait in a temporary file, since they can be larger than the capture.
pub struct Comments {
    spool: Spool,
    findings: HashMap<FrameId, Vec<(Code, Option<Stretch>)>>,
    /// The verdicts other than `valid`.
    verdicts: HashMap<FrameId, Verdict>,
}

impl Comments {
    pub fn new(spool: Spool) -> Self {
        Self { spool, findings: HashMap::default(), verdicts: HashMap::default() }
    }

    /// A frame with several datagrams gets the worst.
    pub fn note_verdict(&mut self, origin: Origin, verdict: Verdict) {
        if let Some(frame) = origin.frame_id().filter(|_| verdict != Verdict::Valid) {
            let worst = self.verdicts.entry(frame).or_insert(verdict);
            *worst = verdict.max(*worst);
        }
    }

    pub fn add(&mut self, origin: Origin, finding: &Finding) -> Result<()> {
        let Some(frame) = origin.frame_id() else { return Ok(()) };
        let findings = self.findings.entry(frame).or_default();
        if findings.len() < MOST_MESSAGES {
            findings.push((finding.code, Some(self.spool.append(finding.message.as_bytes())?)));
        } else if findings.iter().all(|(code, _)| *code != finding.code) {
            findings.push((finding.code, None));
        }
        Ok(())
    }

    /// If the cut `is_renumbered`, the comment says what the numbers in its messages refer to.
    pub fn on(&self, frame: FrameId, is_renumbered: bool) -> Result<Option<String>> {
        let Some(findings) = self.findings.get(&frame) else { return Ok(None) };
        let verdict = self.verdicts.get(&frame).copied().unwrap_or(Verdict::Valid);
        let mut codes: Vec<_> = findings.iter().map(|(code, _)| code.name()).collect();
        codes.sort_unstable();
        codes.dedup();
        let mut comment = format!("{MARK}{verdict} [{}]", codes.join(", "));
        for (code, message) in findings.iter().filter_map(|(code, it)| Some((code, (*it)?))) {
            let message = String::from_utf8(self.spool.get(message)?)?;
            write!(comment, "\n{}[{code}]: {message}", code.severity().name())?;
        }
        if is_renumbered {
            write!(
                comment,
                "\nNumbers of frames and queries are those of the uncut capture, where this is frame {}.",
                frame.frame
            )?;
        }
        Ok(Some(comment))
    }
}
