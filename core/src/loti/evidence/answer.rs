//! The auditor's question: is this content proven, on a clock that I trust?

use std::cmp::Reverse;

use foldhash::HashSet;
use loti_proof::Dated;

use super::body::Evidence;
use super::bounds::Enclosed;
use super::inquiry::Inquiry;
use super::question::{Claims, Outcome, Question, Refusal};
use super::store::{Index, Seal};
use super::support::Support;
use crate::base::origin::Origin;
use crate::base::text::Count;

/// The whole answer to a question.
pub struct Answer {
    /// The best proof that the records give, or why they give none.
    pub outcome: Outcome,
    /// How many other events with the content in question also have bounds.
    pub others: usize,
    /// Each proof file with its own outcome, the failures first.
    pub files: Vec<(Origin, Outcome)>,
    /// The question names only clocks, so it is about every proof file.
    pub is_about_files: bool,
    /// What each named clock says of the proven event, if the question requires a number of them.
    pub support: Option<Support>,
}

impl Evidence {
    /// Gives the best proof of what is asked, or the reason why the inputs give none.
    ///
    /// For a question about content, the best proof is that with the earliest upper bound. Otherwise it
    /// is the narrowest proof. If the question names only clocks, every proof file must be proven on one
    /// of those clocks.
    pub fn ask(&self, question: &Question) -> Outcome {
        self.inquire(question).answer().outcome
    }
}

impl Inquiry<'_> {
    /// What [`Evidence::ask`] gives, and more.
    pub fn answer(&self) -> Answer {
        let (question, files) = (self.question, self.files());
        let is_about_files = question.is_asked() && !question.names_an_event() && !files.is_empty();
        let failures =
            files.iter().filter_map(|(origin, it)| Some((origin, question.failure(it)?)));
        let mut failures = failures.filter(|_| is_about_files);
        let (outcome, others) = match failures.next() {
            Some((_, refusal)) if refusal.reason.leaves_doubt() => (Err(refusal.clone()), 0),
            Some((origin, refusal)) => {
                let (input, all) =
                    (self.evidence.input_label(origin.input), Count(files.len(), "proof file"));
                let message = match 1 + failures.count() {
                    _ if files.len() == 1 => format!("{input}: {refusal}"),
                    1 => format!("1 of {all} is not proven. {input}: {refusal}"),
                    failed => format!("{failed} of {all} are not proven. {input}: {refusal}"),
                };
                (Err(Refusal::new(refusal.reason, message)), 0)
            }
            None => self.best(),
        };
        let outcome = self.evidence.if_complete(outcome);
        let proven = outcome.dates().first().filter(|_| outcome.is_ok());
        let support = proven.and_then(|it| self.support(it.event));
        Answer { outcome, others, files, is_about_files, support }
    }

    /// Each proof file with its own outcome, the failures first.
    pub fn files(&self) -> Vec<(Origin, Outcome)> {
        let files = self.evidence.held.files.iter();
        let mut files: Vec<_> = files.map(|(origin, file)| (*origin, self.judge(file))).collect();
        files.sort_by_key(|(origin, outcome)| {
            let failure = self.question.failure(outcome);
            (
                failure.is_none(),
                failure.map(|it| (it.reason.leaves_doubt(), it.reason)),
                origin.input,
            )
        });
        files
    }

    pub(super) fn is_wanted(&self, event: Index) -> bool {
        let (store, Question { event: hash, content, .. }) =
            (&self.evidence.graph().store, self.question);
        store[event].is_selected
            && hash.is_none_or(|hash| hash == store.name_of(event).1)
            && content.as_ref().is_none_or(|wanted| wanted.matches(store.content(event)))
    }

    fn best(&self) -> (Outcome, usize) {
        let graph = self.evidence.graph();
        let wanted: HashSet<_> = graph.store.events().filter(|it| self.is_wanted(*it)).collect();
        let is_wanted = |it: &Enclosed| wanted.contains(&it.event);
        let mut found: Vec<_> = match self.question.clocks.is_empty() {
            _ if wanted.is_empty() => Vec::new(),
            true => self
                .evidence
                .clocks()
                .flat_map(|it| self.enclosed_on(it))
                .filter(is_wanted)
                .collect(),
            false => self.named().values().flatten().copied().filter(is_wanted).collect(),
        };
        // A time that fewer than the required clocks support is not the answer.
        found.retain(|it| {
            let Dated { event, bounds, .. } = graph.dated(*it);
            self.support(event).and_then(|it| it.existed_by) <= Some(bounds.upper)
        });
        self.rank(&mut found);
        let Some(outcome) = self.first_proof(&found) else { return (Err(self.miss(&wanted)), 0) };
        let counts = |it: &Dated| self.question.content.is_some() && self.objection(it).is_none();
        let events = found.iter().map(|it| graph.dated(*it)).filter(counts).map(|it| it.event.1);
        (outcome, events.collect::<HashSet<_>>().len().saturating_sub(1))
    }

    /// Content existed by its earliest upper bound. For one event, the narrowest bounds say the most.
    pub(super) fn rank(&self, found: &mut [Enclosed]) {
        let graph = self.evidence.graph();
        found.sort_by_cached_key(|it| {
            let Dated { event: (creator, hash), bounds, .. } = graph.dated(*it);
            let width = self.question.content.is_none().then(|| bounds.width());
            let is_unsigned = graph.store[it.event].seal != Seal::Signed;
            (is_unsigned, width, bounds.upper, Reverse(bounds.lower), hash, creator, bounds.clock)
        });
    }

    /// The first candidate that is proven, or would be proven on a named clock. If there is none, the
    /// gravest refusal.
    pub(super) fn first_proof(&self, found: &[Enclosed]) -> Option<Outcome> {
        let mut gravest: Option<Refusal> = None;
        for &enclosed in found {
            let dated = self.evidence.graph().dated(enclosed);
            let clock = [dated.bounds.clock];
            let named = if self.question.clocks.is_empty() { &[][..] } else { &clock };
            // This spares the signature checks of what is refused anyway.
            let outcome = match self.objection(&dated) {
                Some(objection) => Err(objection),
                None => self.judge_on(&self.file(enclosed), named),
            };
            match outcome {
                Err(refusal) if refusal.nearest.is_none() => {
                    gravest = gravest.filter(|it| it.reason <= refusal.reason).or(Some(refusal));
                }
                outcome => return Some(outcome),
            }
        }
        gravest.map(Err)
    }
}
