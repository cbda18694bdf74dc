//! The one gate between a sound file and "Proven".

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;

use foldhash::HashMap;
use loti_proof::{Claim, Dated, Name, Proven, Sound};

use super::body::Evidence;
use super::bounds::{Enclosed, Strictness, Sweep};
use super::objections::about;
use super::question::{Claims, Question, Reason, Refusal};
use super::skew::Skews;
use super::store::{Index, Seal};
use super::support::Supports;
use crate::base::text::{Date, Span};
use crate::loti::proof;
use crate::loti::verify::Bounds;
use crate::loti::wire::NodeId;

/// One question, put to all the evidence.
pub struct Inquiry<'e> {
    pub(super) evidence: &'e Evidence,
    pub(super) question: &'e Question,
    sweep: OnceCell<RefCell<Sweep<'e>>>,
    named: OnceCell<HashMap<Index, Vec<Enclosed>>>,
    disagreements: OnceCell<HashMap<Name, [Bounds; 2]>>,
    skews: OnceCell<Skews>,
    pub(super) supports: Supports,
    /// Whether events with one content count together toward the required clocks.
    pub(super) is_about_content: bool,
}

impl Evidence {
    /// Prepares to answer a question, in whole or file by file.
    pub fn inquire<'e>(&'e self, question: &'e Question) -> Inquiry<'e> {
        let (sweep, named, disagreements, skews, supports) = Default::default();
        let is_about_content = question.content.is_some() && question.event.is_none();
        Inquiry {
            evidence: self,
            question,
            sweep,
            named,
            disagreements,
            skews,
            supports,
            is_about_content,
        }
    }
}

impl<'e> Inquiry<'e> {
    pub(super) fn sweep(&self) -> &RefCell<Sweep<'e>> {
        self.sweep
            .get_or_init(|| RefCell::new(Sweep::new(self.evidence.graph(), Strictness::Strict)))
    }

    /// Every event that the clock bounds. There are none if the clock may have forked.
    pub(super) fn enclosed_on(&self, clock: NodeId) -> Vec<Enclosed> {
        let graph = self.evidence.graph();
        let is_trusted = self.evidence.distrust(clock).is_none();
        let mut all = if is_trusted {
            self.sweep().borrow_mut().on(clock, self.least_seal())
        } else {
            Vec::new()
        };
        all.retain(|it| graph.bounds(*it).width() >= 0);
        all
    }

    pub(super) fn file(&self, enclosed: Enclosed) -> Vec<u8> {
        self.sweep().borrow().file(enclosed)
    }

    pub(super) fn least_seal(&self) -> Seal {
        if self.question.allow_unsigned { Seal::Unsigned } else { Seal::Signed }
    }

    /// Whether the record is signed, or the question allows unsigned records.
    pub(super) fn admits(&self, record: Index) -> bool {
        self.question.allow_unsigned || self.evidence.graph().store[record].seal == Seal::Signed
    }

    /// The named clocks that the inputs hold or, if no clock is named, all clocks that the inputs hold.
    pub(super) fn clocks_to_search(&self) -> impl Iterator<Item = NodeId> {
        let named = &self.question.clocks;
        self.evidence.clocks().filter(|it| named.is_empty() || named.contains(it))
    }

    fn named_clocks(&self) -> BTreeSet<NodeId> {
        self.question.clocks.iter().copied().collect()
    }

    /// For each event, its tightest bounds on each named clock.
    pub(super) fn named(&self) -> &HashMap<Index, Vec<Enclosed>> {
        self.named.get_or_init(|| {
            let mut named = HashMap::<_, Vec<_>>::default();
            for enclosed in
                self.named_clocks().into_iter().flat_map(|clock| self.enclosed_on(clock))
            {
                named.entry(enclosed.event).or_default().push(enclosed);
            }
            named
        })
    }

    /// Why these bounds are not proven, even if their chain is sound.
    pub fn objection(&self, dated: &Dated) -> Option<Refusal> {
        let refuted = self.evidence.objection(dated);
        if self.question.required > 0 {
            return refuted
                .or_else(|| self.any_skew(dated))
                .or_else(|| self.lack_of_support(dated));
        }
        let disagreement = || self.disagreements().get(&dated.event).copied().map(disagreement);
        refuted.or_else(disagreement).or_else(|| self.any_skew(dated))
    }

    pub(super) fn any_skew(&self, dated: &Dated) -> Option<Refusal> {
        // Wider bounds do not take an event out of the time in which its clock was wrong.
        let of_tightest = || {
            let (graph, (creator, hash)) = (self.evidence.graph(), dated.event);
            let readings = graph.store.readings(graph.store.find(hash.by(creator))?);
            let all = readings
                .filter_map(|it| self.named().get(&it))
                .flatten()
                .map(|it| graph.dated(*it));
            all.filter(|it| it.bounds.clock == dated.bounds.clock).find_map(|it| self.skew(&it))
        };
        self.skew(dated).or_else(of_tightest)
    }

    /// The events that two named clocks put too far apart. Bounds that are skewed or disputed count
    /// here too, so that neither a capture nor a second reading can turn this refusal into a proof.
    fn disagreements(&self) -> &HashMap<Name, [Bounds; 2]> {
        self.disagreements.get_or_init(|| {
            let (graph, clocks) = (self.evidence.graph(), self.named_clocks());
            let mut extremes = HashMap::<_, [Bounds; 2]>::default();
            if clocks.len() < 2 {
                return extremes;
            }
            let mut lenient = Sweep::new(graph, Strictness::Lenient);
            let unforked = clocks.into_iter().filter(|it| self.evidence.distrust(*it).is_none());
            let found = unforked.flat_map(|clock| lenient.on(clock, self.least_seal()));
            let found =
                found.chain(self.named().values().flatten().copied()).map(|it| graph.dated(it));
            for Dated { event, bounds, .. } in found.filter(|it| it.bounds.width() >= 0) {
                let [early, late] = extremes.entry(event).or_insert([bounds; 2]);
                *early = std::cmp::min_by_key(*early, bounds, |it| it.upper);
                *late = std::cmp::max_by_key(*late, bounds, |it| it.lower);
            }
            extremes.retain(|_, [early, late]| early.contradict(late));
            extremes
        })
    }

    fn skew(&self, dated @ Dated { bounds, ends, .. }: &Dated) -> Option<Refusal> {
        let (evidence, clock) = (self.evidence, bounds.clock);
        let skews = self.skews.get_or_init(|| evidence.skews());
        let against = |(time, end): (_, &loti_proof::Digest)| {
            skews.against(clock, time, evidence.graph().sound(end.by(clock), Seal::Broken))
        };
        let timing = [bounds.lower, bounds.upper].into_iter().zip(ends).find_map(against)?;
        let message = format!(
            "{} shows that clock to be {} {} at the time. A capture's times are not signed: to rely \
             on the clock alone, leave {} out",
            evidence.place(timing.seen.into(), None),
            Span(timing.offset.saturating_abs()),
            if timing.offset > 0 { "ahead" } else { "behind" },
            evidence.input_label(timing.seen.input),
        );
        Some(about(dated, Refusal::new(Reason::ClockSkew, message)))
    }

    /// Whether this one proof file or evidence file answers the question, beside all other inputs.
    /// The file must be among the inputs.
    pub fn judge(&self, file: &[u8]) -> Result<Proven, Refusal> {
        match self.judge_on(file, &self.question.clocks) {
            // No further input would mend the file.
            Err(refusal)
                if refusal.reason == Reason::Unsound && self.evidence.limits().next().is_none() =>
            {
                Err(refusal)
            }
            outcome => self.evidence.if_complete(outcome),
        }
    }

    /// Like [`Self::judge`], but assumes that the inputs were all read and that no record has been forgotten.
    pub(super) fn judge_on(&self, file: &[u8], named: &[NodeId]) -> Result<Proven, Refusal> {
        let (evidence, question) = (self.evidence, self.question);
        let sound = evidence.check(file)?;
        if sound.records().iter().any(|record| evidence.graph().store.index_of(record).is_none()) {
            return Err(Refusal::new(
                Reason::Unread,
                "the file is not among the inputs, so nothing was compared with it",
            ));
        }
        let mut events = sound.records().into_iter().filter(|it| it.tick().is_none());
        if let Some(hash) = question.event.filter(|hash| !events.any(|it| it.hash.0 == hash.0)) {
            return Err(Refusal::new(
                Reason::NoEvent,
                format!("the file does not hold the event {hash}"),
            ));
        }
        let own = proof::parse(file).ok().map(|proof| proof.reference);
        let (mut clear, mut objections) = (Vec::new(), Vec::new());
        for &clock in if named.is_empty() { own.as_slice() } else { named } {
            let Some(dates) = sound.dates_on(clock) else { continue };
            match dates.iter().find_map(|dated| self.objection(dated)) {
                Some(objection) => objections.push(objection),
                None => clear.push(clock),
            }
        }
        if !clear.is_empty() {
            objections.clear();
        }
        objections.extend(evidence.against_records(&sound));
        let clocks = if clear.is_empty() || named.is_empty() { named } else { &clear };
        let outcome = sound.prove(clocks, question.content.as_ref());
        let outcome = outcome.map_err(|refusal| self.word(refusal, sound, own));
        let Some((_, claim)) = outcome.claimed() else { return outcome };
        objections.extend(evidence.against_claim(claim));
        objections.into_iter().min_by_key(|it| it.reason).map_or(outcome, Err)
    }

    fn word(&self, refusal: loti_proof::Refusal, sound: Sound, own: Option<NodeId>) -> Refusal {
        use loti_proof::Refusal::*;
        let lacks_clock =
            |claim: &Claim| self.question.clocks.is_empty() && matches!(claim, Claim::Dates(_));
        let (reason, message, claim) = match refusal {
            ClocksDisagree(both) => return disagreement(both),
            OtherContent => return Refusal::new(Reason::OtherContent, self.lacks_content(&sound)),
            OtherClock => {
                let own = own.map_or(String::new(), |own| format!(": it is on the clock of {own}"));
                return Refusal::new(Reason::OtherClock, format!("{refusal}{own}"));
            }
            Unsigned(claim) if !(self.question.allow_unsigned && lacks_clock(&claim)) => {
                (Reason::Unsigned, self.unsigned(), claim)
            }
            Unsigned(claim) | NoClockNamed(claim) => {
                let message = format!(
                    "no clock was named as trusted, and anyone can run a clock and set it to any time. \
                     The bounds are on the clock of {}",
                    own.unwrap_or_default()
                );
                (Reason::NoClock, message, claim)
            }
            Malformed(_) | Faulty(_) => return Refusal::new(Reason::Unsound, refusal),
        };
        Refusal { nearest: Some(Box::new((sound, claim))), ..Refusal::new(reason, message) }
    }

    pub(super) fn unsigned(&self) -> String {
        let remedy = self.evidence.remedies.allow_unsigned;
        format!("the records are unsigned, so anyone could have made them (see {remedy})")
    }
}

pub(super) fn disagreement(mut both: [Bounds; 2]) -> Refusal {
    both.sort_by_key(|bounds| bounds.upper);
    let [early, late] = both.map(|Bounds { clock, lower, upper }| {
        format!(
            "the clock of {clock} puts the event between {} and {}",
            Date::millis(lower),
            Date::millis(upper)
        )
    });
    let message =
        format!("two named clocks contradict each other about the event: {early}, and {late}");
    Refusal::new(Reason::ClocksDisagree, message)
}
