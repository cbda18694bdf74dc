//! Keeps a bounded choice of what the page shows.

use std::collections::BTreeMap;

use anyhow::Result;
use loti_core::analysis::{Census, Discovery, Origin, Outcome};
use loti_core::text::Content;
use loti_core::verify::{Bounds, Code, Finding, Verdict};
use loti_core::wire::{ChainBuf, Digest, Kind, Timestamp};

use crate::output::Out;
use crate::pipeline::Consumer;
use crate::protocol::Examined;

const FINDINGS_PER_CODE: usize = 20;
const DISCOVERIES_PER_OUTCOME: usize = 12;
const MOST_EVENTS: usize = 60;
const MOST_RECORDS: usize = 17;
const MOST_BUCKETS: usize = 120;

pub struct ProvenEvent {
    pub hash: Digest,
    pub content: String,
    pub bounds: Bounds,
    pub signed: bool,
}

/// Datagrams of each type in equal spans of time, which widen as the capture grows.
pub struct Traffic {
    pub width: i64,
    pub buckets: BTreeMap<i64, [u64; Kind::ALL.len()]>,
}

#[derive(Default)]
pub struct Gathered {
    pub census: Census,
    pub verdicts: [u64; Verdict::ALL.len()],
    /// For each code: how many there were, and the first few.
    pub findings: BTreeMap<Code, (u64, Vec<(Origin, String)>)>,
    pub discoveries: BTreeMap<Outcome, Vec<Discovery>>,
    /// The longest sound chain that can be drawn, and whether it is signed.
    pub proof: Option<(ChainBuf, bool)>,
    pub events: Vec<ProvenEvent>,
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

impl Gathered {
    fn finding(&mut self, origin: Origin, finding: &Finding) {
        let (count, first) = self.findings.entry(finding.code).or_default();
        *count += 1;
        if first.len() < FINDINGS_PER_CODE {
            first.push((origin, finding.message.chars().take(600).collect()));
        }
    }
}

impl Consumer for Gathered {
    const LOTI_ONLY: bool = true;

    fn packet(&mut self, examined: &Examined, out: &mut Out) -> Result<()> {
        let (Some(loti), origin) = (examined.loti(), examined.origin) else { return Ok(()) };
        self.verdicts[loti.report.verdict as usize] += 1;
        loti.report
            .findings
            .iter()
            .chain(&loti.links.findings)
            .for_each(|finding| self.finding(origin, finding));
        if let Some((time, kind)) =
            origin.time.zip(Kind::of(loti.bytes)).filter(|_| !loti.links.repeat)
        {
            self.traffic.count(time, kind);
        }
        for (chain, report) in loti.parsed.chains().zip(&loti.report.chains) {
            let signed = report.verdict == Verdict::Valid;
            let sound = report.bounds.filter(|_| signed || report.merely_unsigned);
            let Some((bounds, hash)) = sound.zip(chain.event.hash.digest()) else { continue };
            let drawn = self
                .proof
                .as_ref()
                .map_or((false, 0), |(best, signed)| (*signed, best.records().count()));
            if chain.record_count() <= MOST_RECORDS && (signed, chain.record_count()) > drawn {
                self.proof = Some((chain.to_buf(), signed));
            }
            if self.events.len() < MOST_EVENTS && self.events.iter().all(|event| event.hash != hash)
            {
                self.events.push(ProvenEvent {
                    hash,
                    content: Content::preview(chain.event.content(), 24).to_string(),
                    bounds,
                    signed,
                });
            }
        }
        self.census.packet(examined, out)
    }

    fn discovery(&mut self, discovery: &Discovery, _: &mut Out) {
        self.census.count_discovery(discovery);
        discovery
            .ending
            .finding(discovery)
            .iter()
            .for_each(|finding| self.finding(discovery.began(), finding));
        let kept = self.discoveries.entry(discovery.ending.outcome).or_default();
        if kept.len() < DISCOVERIES_PER_OUTCOME {
            kept.push(discovery.clone());
        }
    }
}
