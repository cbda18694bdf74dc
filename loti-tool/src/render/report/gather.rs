//! Keeps a bounded choice of what the page shows, and counts the rest.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use loti_core::dissect::Loti;
use loti_core::evidence::{Dated, Question};
use loti_core::inspect::{Flow, Inspected, Origin};
use loti_core::snapshot;
use loti_core::text::Content;
use loti_core::traffic::{Discovery, Outcome, Statistics};
use loti_core::verify::{Code, Finding, Verdict};
use loti_core::wire::{Chain, Digest, Kind, NodeId, Record};

use super::traffic::Traffic;
use crate::output::Out;
use crate::read::Consumer;
use crate::render::coverage::Coverage;
use crate::render::summary::Summary;

const FINDINGS_PER_CODE: usize = 10;
/// Beside those that a finding links to.
pub const DISCOVERIES_PER_OUTCOME: usize = 3;
pub const MOST_FILES: usize = 20;
/// Some of those that are kept may prove nothing in the end.
const MOST_KEPT: usize = 1024;
pub const MOST_COUNTED: usize = 1 << 18;

/// The packet that a finding is about.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub origin: Origin,
    pub flow: Option<Flow>,
    pub sender: Option<NodeId>,
    pub discovery: Option<u32>,
}

/// An event of a sound response.
pub struct BoundedEvent {
    pub claim: Dated,
    pub is_signed: bool,
    pub content: String,
}

pub struct Gathered<'a> {
    question: &'a Question,
    /// The counts that `verify` would end with.
    pub summary: Summary,
    pub statistics: Statistics,
    pub coverage: Coverage,
    pub traffic: Traffic,
    pub verdicts: [u64; Verdict::ALL.len()],
    pub unselected: u64,
    /// For each code: how many there were, and the first few.
    pub findings: BTreeMap<Code, (u64, Vec<(Place, String)>)>,
    pub discoveries: BTreeMap<u32, Discovery>,
    /// The first proofs and evidence files that may answer the question, and the first that do not.
    pub files: [Vec<Inspected>; 2],
    pub file_count: usize,
    pub snapshots: usize,
    /// For each clock, the best response that may answer the question.
    pub responses: BTreeMap<NodeId, (Worth, Inspected)>,
    /// The first bounds of each event on each clock.
    pub events: Vec<BoundedEvent>,
    /// Every event that came with a sound chain, up to [`MOST_COUNTED`].
    pub all_events: foldhash::HashSet<Digest>,
    linked: BTreeSet<u32>,
    /// Packets about which a finding may still come.
    suspects: BTreeMap<(u32, Option<u64>, u32), Place>,
    /// The start of the discovery that ended last, whose finding comes next.
    just_ended: Option<Place>,
}

/// Signed chains come first, then long ones.
type Worth = (bool, usize);

fn key(origin: Origin) -> (u32, Option<u64>, u32) {
    (origin.input, origin.frame, origin.number)
}

/// Whether the packet has the content and a record of a named clock. That only earns it a place on the page.
fn may_answer(Question { clocks, content, .. }: &Question, packet: &Loti) -> bool {
    let records = packet.parsed.records();
    let any = |test: &dyn Fn(&Record) -> bool| records.iter().flatten().any(|(_, it)| test(it));
    (clocks.is_empty() || any(&|it| clocks.contains(&it.creator)))
        && content.as_ref().is_none_or(|wanted| any(&|it| wanted.matches(it.content())))
}

impl<'a> Gathered<'a> {
    pub fn new(question: &'a Question) -> Self {
        let (statistics, coverage, traffic, verdicts, unselected, findings, discoveries) =
            Default::default();
        let (files, file_count, snapshots, responses, events, all_events, linked, suspects) =
            Default::default();
        Self {
            question,
            summary: Summary::default(),
            statistics,
            coverage,
            traffic,
            verdicts,
            unselected,
            findings,
            discoveries,
            files,
            file_count,
            snapshots,
            responses,
            events,
            all_events,
            linked,
            suspects,
            just_ended: None,
        }
    }

    pub fn shown(&self) -> u64 {
        self.verdicts.iter().sum()
    }

    pub fn has_traffic(&self) -> bool {
        self.shown() > (self.file_count + self.snapshots) as u64
    }

    fn keep_response(
        &mut self,
        claim: Dated,
        is_signed: bool,
        chain: &Chain,
        inspected: &Inspected,
    ) {
        let (clock, worth) = (claim.bounds.clock, (is_signed, chain.record_count()));
        let kept = self.responses.get(&clock);
        let is_better = kept.map_or(self.responses.len() < MOST_KEPT, |(other, _)| worth > *other);
        if is_better && inspected.loti().is_some_and(|it| may_answer(self.question, &it)) {
            let mut copy = inspected.clone();
            // A slice would hold on to a whole chunk of the input.
            copy.packet.payload = copy.packet.payload.to_vec().into();
            self.responses.insert(clock, (worth, copy));
        }
        if self.all_events.len() < MOST_COUNTED {
            self.all_events.insert(claim.event.1);
        }
        let is_known = |kept: &BoundedEvent| {
            (kept.claim.event, kept.claim.bounds.clock) == (claim.event, clock)
        };
        if self.events.len() < MOST_KEPT && !self.events.iter().any(is_known) {
            let content = Content::preview(chain.event.content(), 24).to_string();
            self.events.push(BoundedEvent { claim, is_signed, content });
        }
    }

    fn finding(&mut self, place: Place, finding: &Finding) {
        self.summary.count_finding(finding.code, 1);
        let (count, first) = self.findings.entry(finding.code).or_default();
        *count += 1;
        if first.len() < FINDINGS_PER_CODE {
            first.push((place, finding.message.clone()));
            self.linked.extend(place.discovery);
        }
    }
}

impl Consumer for Gathered<'_> {
    const LOTI_ONLY: bool = true;
    const CONCLUDES: bool = true;
    const NEEDS_CONTENT: bool = true;

    fn packet(&mut self, inspected: &Inspected, out: &mut Out) -> Result<()> {
        let (Some(loti), origin) = (inspected.loti(), inspected.origin) else { return Ok(()) };
        let is_file = inspected.packet.is_file;
        self.verdicts[loti.report.verdict as usize] += 1;
        self.summary.count_packet(inspected);
        self.coverage.see(inspected);
        let place = Place {
            origin,
            flow: inspected.packet.flow(),
            sender: loti.parsed.heading().sender,
            discovery: loti.context.query.discovery,
        };
        if loti.context.comparison.accuses && self.suspects.len() < MOST_COUNTED {
            self.suspects.insert(key(origin), place);
            self.linked.extend(place.discovery.filter(|_| self.suspects.len() < MOST_KEPT / 4));
        }
        for finding in inspected.findings() {
            self.finding(place, finding);
        }
        if is_file && loti.parsed.bytes.starts_with(snapshot::MAGIC) {
            self.snapshots += 1;
        } else if is_file {
            self.file_count += 1;
            let files = &mut self.files[usize::from(!may_answer(self.question, &loti))];
            files.extend((files.len() < MOST_FILES).then(|| inspected.clone()));
        } else if !loti.context.placement.is_repeat {
            origin
                .time
                .zip(Kind::of(loti.parsed.bytes))
                .into_iter()
                .for_each(|(time, kind)| self.traffic.count(time, kind));
            for (chain, report) in loti.parsed.chains().zip(&loti.report.chains) {
                let is_signed = report.verdict == Verdict::Valid;
                let bounds = report.bounds.filter(|_| is_signed || report.merely_unsigned);
                if let Some(claim) = bounds.and_then(|it| Dated::of(&chain, it.clock)) {
                    self.keep_response(claim, is_signed, &chain, inspected);
                }
            }
        }
        self.statistics.packet(inspected, out)
    }

    fn late_finding(&mut self, origin: Origin, finding: &Finding, _: &mut Out) {
        let place = match finding.code {
            Code::Unanswered => self.just_ended,
            _ => self.suspects.get(&key(origin)).copied(),
        };
        self.finding(place.unwrap_or(Place { origin, ..Place::default() }), finding);
    }

    fn withdrawn(&mut self, _: Origin, finding: &Finding, _: &mut Out) {
        self.summary.count_finding(finding.code, -1);
        if let Some((count, first)) = self.findings.get_mut(&finding.code) {
            first.retain(|(_, message)| *message != finding.message);
            *count = count.saturating_sub(1);
        }
        self.findings.retain(|_, (count, _)| *count > 0);
    }

    fn unselected(&mut self, _: &Inspected) {
        self.unselected += 1;
    }

    fn discovery(&mut self, discovery: &Discovery, _: &mut Out) {
        let (number, outcome) = (discovery.number, discovery.ending.outcome);
        self.statistics.count_discovery(discovery);
        let most = if outcome == Outcome::Unanswered {
            FINDINGS_PER_CODE
        } else {
            DISCOVERIES_PER_OUTCOME
        };
        if self.statistics.outcomes[outcome as usize] <= most as u64
            || self.linked.contains(&number)
        {
            self.discoveries.insert(number, discovery.clone());
        }
        self.just_ended = discovery.hops.first().map(|hop| Place {
            origin: discovery.began(),
            flow: hop.flow,
            sender: hop.from,
            discovery: Some(number),
        });
    }
}
