//! Keeps a bounded choice of what the page shows.

use std::collections::BTreeMap;

use anyhow::Result;
use loti_core::internal::flow::Flow;
use loti_core::internal::loti::analysis::{Claim, Discovery, Incident, Outcome, Statistics, Trust};
use loti_core::internal::loti::dissect::Loti;
use loti_core::internal::origin::Origin;
use loti_core::internal::protocol::Inspected;
use loti_core::internal::text::Content;
use loti_core::verify::{Code, Finding, Verdict};
use loti_core::wire::{Chain, ChainBuf, Kind, Timestamp};

use crate::output::Out;
use crate::read::Consumer;

const FINDINGS_PER_CODE: usize = 20;
const DISCOVERIES_PER_OUTCOME: usize = 12;
const MOST_EVENTS: usize = 60;
/// Some of those that are kept may prove nothing in the end.
const MOST_KEPT: usize = 1024;
const MOST_RECORDS: usize = 17;
const MOST_BUCKETS: usize = 120;

/// Where a finding was made, and its message.
type Example = (Origin, Option<Flow>, String);

pub struct ProvenEvent {
    pub claim: Claim,
    pub content: String,
}

/// Datagrams of each type in equal spans of time, which widen as the capture grows.
pub struct Traffic {
    pub width: i64,
    pub buckets: BTreeMap<i64, [u64; Kind::ALL.len()]>,
}

#[derive(Default)]
pub struct Gathered {
    pub statistics: Statistics,
    pub verdicts: [u64; Verdict::ALL.len()],
    /// The times of the first and the last datagram.
    pub span: Option<[Timestamp; 2]>,
    /// Datagrams that the capture cut short, and those that the selectors left out.
    pub cut: u64,
    pub left_out: u64,
    pub files: u64,
    /// For each code: how many there were, and the first few.
    pub findings: BTreeMap<Code, (u64, Vec<Example>)>,
    pub discoveries: BTreeMap<Outcome, Vec<Discovery>>,
    /// For each clock, the longest sound chain that can be drawn.
    proofs: Vec<(Claim, ChainBuf)>,
    /// The first bounds of each event on each clock.
    events: Vec<ProvenEvent>,
    pub traffic: Traffic,
}

impl Default for Traffic {
    fn default() -> Self {
        Self { width: Timestamp::SECOND / 1000, buckets: BTreeMap::new() }
    }
}

impl Traffic {
    fn count(&mut self, time: Timestamp, kind: Kind) {
        self.buckets.entry(time.0.div_euclid(self.width)).or_default()[kind as usize] += 1;
        while self.span() > MOST_BUCKETS as u64 {
            // 1, 2, 10, 20, 100: each is a multiple of the last, so that buckets merge whole.
            let factor = if self.width / 10_i64.pow(self.width.ilog10()) == 1 { 2 } else { 5 };
            self.width *= factor;
            for (index, counts) in std::mem::take(&mut self.buckets) {
                let merged = self.buckets.entry(index.div_euclid(factor)).or_default();
                merged.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
            }
        }
    }

    /// The number of buckets from the first to the last, empty ones included.
    pub fn span(&self) -> u64 {
        self.buckets
            .keys()
            .next()
            .zip(self.buckets.keys().next_back())
            .map_or(0, |(first, last)| last.abs_diff(*first) + 1)
    }
}

/// Signed chains come first, then long ones.
fn worth(claim: &Claim, records: usize) -> (bool, usize) {
    (claim.is_signed, records)
}

impl Gathered {
    /// Whether the page tells of this clock's skew or fork, or anything else speaks against the claim.
    fn is_distrusted(claim: &Claim, trust: &Trust, incidents: &[&Incident]) -> bool {
        let is_against = |it: &&Incident| {
            matches!(it.cause, Code::ClockSkew | Code::Fork) && it.node == Some(claim.bounds.clock)
        };
        trust.objection(claim).is_some() || incidents.iter().any(is_against)
    }

    /// The chain to draw.
    pub fn proof(&self, trust: &Trust, incidents: &[&Incident]) -> Option<&(Claim, ChainBuf)> {
        let proven =
            self.proofs.iter().filter(|(claim, _)| !Self::is_distrusted(claim, trust, incidents));
        proven.rev().max_by_key(|(claim, chain)| worth(claim, chain.records().count()))
    }

    /// The first events, each with the first bounds that hold.
    pub fn events(&self, trust: &Trust, incidents: &[&Incident]) -> Vec<&ProvenEvent> {
        let mut shown = foldhash::HashSet::default();
        let proven =
            self.events.iter().filter(|event| !Self::is_distrusted(&event.claim, trust, incidents));
        proven.filter(|event| shown.insert(event.claim.event)).take(MOST_EVENTS).collect()
    }

    fn keep(&mut self, claim: Claim, chain: &Chain) {
        let clock = claim.bounds.clock;
        let kept = self.proofs.iter().position(|(kept, _)| kept.bounds.clock == clock);
        let is_better = match kept.map(|index| &self.proofs[index]) {
            Some((kept, drawn)) => {
                worth(&claim, chain.record_count()) > worth(kept, drawn.records().count())
            }
            None => self.proofs.len() < MOST_KEPT,
        };
        if is_better && chain.record_count() <= MOST_RECORDS {
            kept.map(|index| self.proofs.remove(index));
            self.proofs.push((claim, chain.to_buf()));
        }
        let is_known = |kept: &ProvenEvent| {
            (kept.claim.event, kept.claim.bounds.clock) == (claim.event, clock)
        };
        if self.events.len() < MOST_KEPT && !self.events.iter().any(is_known) {
            let content = Content::preview(chain.event.content(), 24).to_string();
            self.events.push(ProvenEvent { claim, content });
        }
    }

    fn finding(&mut self, origin: Origin, flow: Option<Flow>, finding: &Finding) {
        let (count, first) = self.findings.entry(finding.code).or_default();
        *count += 1;
        if first.len() < FINDINGS_PER_CODE {
            first.push((origin, flow, finding.message.chars().take(600).collect()));
        }
    }
}

impl Consumer for Gathered {
    const LOTI_ONLY: bool = true;
    const CONCLUDES: bool = true;

    fn packet(&mut self, inspected: &Inspected, out: &mut Out) -> Result<()> {
        let (Some(loti), origin) = (Loti::of(inspected), inspected.origin) else { return Ok(()) };
        self.verdicts[loti.report.verdict as usize] += 1;
        self.files += u64::from(inspected.packet.is_file);
        self.cut +=
            u64::from(inspected.packet.shortfall.is_some_and(|it| it.loss.is_the_captures()));
        if let Some(time) = origin.time {
            self.span = Some(
                self.span.map_or([time; 2], |[first, last]| [time.min(first), time.max(last)]),
            );
        }
        loti.report
            .findings
            .iter()
            .chain(&loti.links.findings)
            .for_each(|finding| self.finding(origin, inspected.packet.flow(), finding));
        if let Some((time, kind)) =
            origin.time.zip(Kind::of(loti.bytes)).filter(|_| !loti.links.repeat)
        {
            self.traffic.count(time, kind);
        }
        for (chain, report) in loti.parsed.chains().zip(&loti.report.chains) {
            Claim::of(&chain, report).into_iter().for_each(|claim| self.keep(claim, &chain));
        }
        self.statistics.packet(inspected, out)
    }

    fn late_finding(&mut self, origin: Origin, finding: &Finding, _: &mut Out) {
        self.finding(origin, None, finding);
    }

    fn unselected(&mut self, _: &Inspected) {
        self.left_out += 1;
    }

    fn discovery(&mut self, discovery: &Discovery, _: &mut Out) {
        self.statistics.count_discovery(discovery);
        let kept = self.discoveries.entry(discovery.ending.outcome).or_default();
        if kept.len() < DISCOVERIES_PER_OUTCOME {
            kept.push(discovery.clone());
        }
    }
}
