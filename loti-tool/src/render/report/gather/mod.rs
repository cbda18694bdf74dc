//! Keeps a bounded choice of what the page shows, and counts the rest.

mod findings;
mod limits;
mod proofs;

pub use findings::Place;
pub use limits::{DISCOVERIES_PER_OUTCOME, MOST_COUNTED, MOST_FILES};

use anyhow::Result;
use findings::KeptFindings;
use loti_core::dissect::Heading;
use loti_core::evidence::Question;
use loti_core::inspect::{Inspected, Origin};
use loti_core::traffic::{Discovery, Statistics};
use loti_core::verify::{Finding, Verdict};
use loti_core::wire::Kind;
use proofs::KeptProofs;

use super::traffic::Traffic;
use crate::output::Out;
use crate::read::Consumer;
use crate::render::coverage::Coverage;
use crate::render::summary::Summary;

pub struct Gathered<'a> {
    /// The counts that `verify` would end with.
    pub summary: Summary,
    pub statistics: Statistics,
    pub coverage: Coverage,
    pub traffic: Traffic,
    pub verdicts: [u64; Verdict::ALL.len()],
    pub unselected: u64,
    pub findings: KeptFindings,
    pub proofs: KeptProofs<'a>,
}

impl<'a> Gathered<'a> {
    pub fn new(question: &'a Question) -> Self {
        let (summary, statistics, coverage, traffic, verdicts, unselected, findings) =
            Default::default();
        let proofs = KeptProofs::new(question);
        Self { summary, statistics, coverage, traffic, verdicts, unselected, findings, proofs }
    }

    pub fn shown(&self) -> u64 {
        self.verdicts.iter().sum()
    }

    pub fn has_traffic(&self) -> bool {
        self.shown() > (self.proofs.file_count + self.proofs.snapshots) as u64
    }
}

impl Consumer for Gathered<'_> {
    const LOTI_ONLY: bool = true;
    const CONCLUDES: bool = true;
    const NEEDS_CONTENT: bool = true;

    fn packet(&mut self, inspected: &Inspected, out: &mut Out) -> Result<()> {
        let (Some(loti), origin) = (inspected.loti(), inspected.origin) else { return Ok(()) };
        self.verdicts[loti.report.verdict as usize] += 1;
        self.summary.count_packet(inspected);
        self.coverage.see(inspected);
        let place = Place {
            origin,
            flow: inspected.packet.flow(),
            sender: Heading::sender_of(loti.parsed.bytes).filter(|_| !loti.parsed.is_file()),
            discovery: loti.context.query.discovery,
        };
        if loti.context.comparison.accuses {
            self.findings.suspect(place);
        }
        for finding in inspected.findings() {
            self.summary.count_finding(finding.code, 1);
            self.findings.add(place, finding);
        }
        if inspected.packet.is_file {
            self.proofs.add_file(inspected, &loti);
        } else if !loti.context.placement.is_repeat {
            if let Some((time, kind)) = origin.time.zip(Kind::of(loti.parsed.bytes)) {
                self.traffic.count(time, kind);
            }
            self.proofs.add_datagram(inspected, &loti);
        }
        self.statistics.packet(inspected, out)
    }

    fn late_finding(&mut self, origin: Origin, finding: &Finding, _: &mut Out) {
        self.summary.count_finding(finding.code, 1);
        self.findings.add_late(origin, finding);
    }

    fn withdrawn(&mut self, _: Origin, finding: &Finding, _: &mut Out) {
        self.summary.count_finding(finding.code, -1);
        self.findings.withdraw(finding);
    }

    fn unselected(&mut self, _: &Inspected) {
        self.unselected += 1;
    }

    fn discovery(&mut self, discovery: &Discovery, _: &mut Out) {
        self.statistics.count_discovery(discovery);
        let rank = self.statistics.outcomes[discovery.ending.outcome as usize];
        self.findings.add_discovery(discovery, rank);
    }
}
