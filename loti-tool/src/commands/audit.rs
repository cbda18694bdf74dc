//! The auditor's question: is this content proven, on a clock that I trust?

use std::path::PathBuf;

use anyhow::{Context, Result};
use loti_core::dissect::Loti;
use loti_core::limits;
use loti_core::text::{Content, Count};
use loti_core::verify::{Bounds, ChainReport, Code, Finding, Verdict};
use loti_core::wire::{Chain, Digest, NodeId};

use crate::system::read_at_most;

#[derive(clap::Args)]
#[command(next_help_heading = "The auditor's question")]
pub struct AuditArgs {
    /// Fail unless a sound chain is on the clock of this node, or of any that is given so
    #[arg(long = "reference", value_name = "ID", value_delimiter = ',')]
    clocks: Vec<NodeId>,

    /// Fail unless such a chain proves the event with this hash
    #[arg(long, value_name = "HASH")]
    expect_event: Option<Digest>,

    /// Fail unless such a chain proves an event with exactly this file's bytes
    #[arg(long, value_name = "FILE")]
    content: Option<PathBuf>,
}

pub struct Audit {
    clocks: Vec<NodeId>,
    event: Option<Digest>,
    content: Option<Vec<u8>>,
    allow_unsigned: bool,
    /// The narrowest bounds that answer the question, and their event.
    answer: Option<Answer>,
    /// How many of the conditions the closest other chain met, and what it lacked.
    nearest_miss: Option<(u8, String)>,
}

pub struct Answer {
    pub event: Digest,
    pub bounds: Bounds,
    pub signed: bool,
}

impl Audit {
    /// `None` if no question was asked.
    pub fn new(args: AuditArgs, allow_unsigned: bool) -> Result<Option<Self>> {
        let read =
            |path: PathBuf| read_at_most(&path, limits::PROOF_BYTES.most).context("--content");
        let (clocks, event, content) =
            (args.clocks, args.expect_event, args.content.map(read).transpose()?);
        let asked = !clocks.is_empty() || event.is_some() || content.is_some();
        Ok(asked.then_some(Self {
            clocks,
            event,
            content,
            allow_unsigned,
            answer: None,
            nearest_miss: None,
        }))
    }

    pub fn trusts_any_clock(&self) -> bool {
        self.clocks.is_empty()
    }

    pub fn consider(&mut self, loti: &Loti) {
        for (chain, report) in loti.parsed.chains().zip(&loti.report.chains) {
            match self.judge(&chain, report) {
                Ok(answer) => {
                    let rank = |answer: &Answer| (!answer.signed, answer.bounds.width());
                    if self.answer.as_ref().is_none_or(|best| rank(&answer) < rank(best)) {
                        self.answer = Some(answer);
                    }
                }
                Err(miss) => {
                    if self.nearest_miss.as_ref().is_none_or(|nearest| miss.0 > nearest.0) {
                        self.nearest_miss = Some(miss);
                    }
                }
            }
        }
    }

    fn judge(&self, chain: &Chain, report: &ChainReport) -> Result<Answer, (u8, String)> {
        let (hash, content) = (chain.event.hash, chain.event.content());
        if let Some(wanted) = self.event.filter(|wanted| hash.digest() != Some(*wanted)) {
            return Err((
                0,
                format!("expected the event {wanted}, found only others, such as {hash}"),
            ));
        }
        if let Some(wanted) = self.content.as_deref().filter(|wanted| *wanted != content) {
            // `echo` and most editors end a file with a line break that was never published.
            if wanted.trim_ascii() == content.trim_ascii() {
                let (wanted, found) = (Count(wanted.len(), "byte"), content.len());
                return Err((
                    2,
                    format!(
                        "expected the file's {wanted}, found {found} in event {hash}, which differ only \
                     in white space at the start or end, such as a final line break",
                    ),
                ));
            }
            let (wanted, found) = (Content::preview(wanted, 40), Content::preview(content, 40));
            return Err((
                1,
                format!("expected the content {wanted}, found only others, such as {found}"),
            ));
        }
        let signed = report.verdict == Verdict::Valid;
        let sound = signed || (self.allow_unsigned && report.merely_unsigned);
        let (Some(bounds), Some(event), true) = (report.bounds, hash.digest(), sound) else {
            let found = if report.merely_unsigned {
                "unsigned (see --allow-unsigned)"
            } else {
                report.verdict.name()
            };
            return Err((
                3,
                format!("expected a sound chain for event {hash}, found one that is {found}"),
            ));
        };
        if !self.clocks.is_empty() && !self.clocks.contains(&bounds.clock) {
            let clock = bounds.clock;
            return Err((
                4,
                format!(
                    "expected a clock named with --reference, found event {hash} on that of {clock}"
                ),
            ));
        }
        Ok(Answer { event, bounds, signed })
    }

    pub fn finish(self) -> Result<Answer, Finding> {
        let miss =
            self.nearest_miss.map_or("expected a chain, found none".into(), |(_, miss)| miss);
        self.answer.ok_or_else(|| Finding::new(Code::NotProven, miss))
    }
}
