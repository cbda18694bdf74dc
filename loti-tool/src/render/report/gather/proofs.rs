//! The proofs and the responses that the page shows.

use std::collections::BTreeMap;

use loti_core::dissect::Loti;
use loti_core::evidence::{Dated, Question};
use loti_core::inspect::Inspected;
use loti_core::snapshot;
use loti_core::text::Content;
use loti_core::verify::Verdict;
use loti_core::wire::{Chain, Digest, NodeId, Record};

use super::limits::{MOST_COUNTED, MOST_FILES, MOST_KEPT};

/// An event of a sound response.
pub struct BoundedEvent {
    pub claim: Dated,
    pub is_signed: bool,
    pub content: String,
}

/// Signed chains come first, then long chains.
type Worth = (bool, usize);

pub struct KeptProofs<'a> {
    question: &'a Question,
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
}

/// Whether the packet has the content and a record of a named clock. That only earns it a place on the page.
fn may_answer(Question { clocks, content, .. }: &Question, packet: &Loti) -> bool {
    let records = packet.parsed.records();
    let any = |test: &dyn Fn(&Record) -> bool| records.iter().flatten().any(|(_, it)| test(it));
    (clocks.is_empty() || any(&|it| clocks.contains(&it.creator)))
        && content.as_ref().is_none_or(|wanted| any(&|it| wanted.matches(it.content())))
}

impl<'a> KeptProofs<'a> {
    pub fn new(question: &'a Question) -> Self {
        let (files, file_count, snapshots, responses, events, all_events) = Default::default();
        Self { question, files, file_count, snapshots, responses, events, all_events }
    }

    pub fn add_file(&mut self, inspected: &Inspected, loti: &Loti) {
        if loti.parsed.bytes.starts_with(snapshot::MAGIC) {
            self.snapshots += 1;
            return;
        }
        self.file_count += 1;
        let files = &mut self.files[usize::from(!may_answer(self.question, loti))];
        files.extend((files.len() < MOST_FILES).then(|| inspected.clone()));
    }

    pub fn add_datagram(&mut self, inspected: &Inspected, loti: &Loti) {
        for (chain, report) in loti.parsed.chains().zip(&loti.report.chains) {
            let is_signed = report.verdict == Verdict::Valid;
            let bounds = report.bounds.filter(|_| is_signed || report.merely_unsigned);
            if let Some(claim) = bounds.and_then(|it| Dated::of(&chain, it.clock)) {
                self.keep_response(claim, is_signed, &chain, inspected);
            }
        }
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
}
