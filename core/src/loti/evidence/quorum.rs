//! Checks bounds against a question that requires several of the named clocks.

use foldhash::HashMap;
use loti_proof::{Dated, Name, Sound, Wanted};

use super::inquiry::{Inquiry, disagreement};
use super::question::{Claims, Outcome, Reason, Refusal};
use super::store::Index;
use super::support::{Groups, Support};
use crate::base::text::Count;
use crate::loti::verify::Bounds;
use crate::loti::wire::{NodeId, Timestamp};

impl Inquiry<'_> {
    /// `None` unless the question requires a number of clocks.
    pub fn support(&self, event: Name) -> Option<Support> {
        if self.question.required == 0 {
            return None;
        }
        let (groups, places) = self.supports.groups.get_or_init(|| self.groups());
        let Some(&place) = places.get(&event) else { return Some(Support::default()) };
        let count = || {
            Support::of(
                groups[place].iter().map(|it| self.standing_bounds(*it)),
                self.question.required,
            )
        };
        Some(self.supports.known.borrow_mut().entry(place).or_insert_with(count).clone())
    }

    /// The clock and the time that a summary may state for one file. For an order proof, the time is
    /// that of the event with the content in question, or else of the later event. If several clocks are
    /// required, the time is no earlier than the time that they support.
    pub fn existed_by(&self, outcome: &Outcome) -> Option<(NodeId, Timestamp)> {
        let (sound, _) = outcome.claimed()?;
        let forms = self.question.content.as_slice();
        let is_meant = |it: &&Dated| {
            (forms.is_empty() || holds(sound, it, forms))
                && self.question.event.is_none_or(|hash| hash == it.event.1)
        };
        let Dated { event, bounds, .. } =
            outcome.dates().iter().filter(is_meant).max_by_key(|it| it.bounds.upper)?;
        let Bounds { clock, upper, .. } =
            self.support(*event).map_or(*bounds, |it| it.deciding(*bounds));
        Some((clock, upper))
    }

    fn groups(&self) -> Groups {
        let store = &self.evidence.graph().store;
        let mut groups = HashMap::<_, Vec<_>>::default();
        for &event in self.named().keys() {
            let key = if self.is_about_content {
                Ok(store.content(event))
            } else {
                Err(store.name_of(event))
            };
            groups.entry(key).or_default().push(event);
        }
        let groups: Vec<_> = groups.into_values().collect();
        let places = groups
            .iter()
            .enumerate()
            .flat_map(|(place, all)| all.iter().map(move |it| (store.name_of(*it), place)));
        let places = places.collect();
        (groups, places)
    }

    /// The event's bounds on each named clock, where `loti-proof` accepts their chain and nothing refutes it.
    fn standing_bounds(&self, event: Index) -> Vec<Bounds> {
        let evidence = self.evidence;
        let stands = |enclosed: &_| {
            let (dated, sound) =
                (evidence.graph().dated(*enclosed), evidence.check(&self.file(*enclosed)).ok()?);
            let holds = (sound.is_signed() || self.question.allow_unsigned)
                && sound.dates_on(dated.bounds.clock).is_some();
            let objection = evidence
                .objection(&dated)
                .or_else(|| evidence.against_records(&sound))
                .or_else(|| self.any_skew(&dated));
            (holds && objection.is_none()).then_some(dated.bounds)
        };
        self.named()[&event].iter().filter_map(stands).collect()
    }

    /// Why these bounds do not count, if the question requires a number of clocks.
    pub(super) fn lack_of_support(&self, dated: &Dated) -> Option<Refusal> {
        let Support { agreeing, dissenting, existed_by } = self.support(dated.event)?;
        // A clock may agree about one event of the content, and dissent about another.
        let Bounds { clock, lower, upper } = dated.bounds;
        let is_meant = |it: &Bounds| it.clock == clock && lower <= it.lower && it.upper <= upper;
        let own = dissenting.iter().find(|it| is_meant(it) && !agreeing.iter().any(is_meant));
        let dissent = own.or(dissenting.first().filter(|_| existed_by.is_none()));
        if let Some(it) = dissent {
            let other = agreeing.iter().chain(&dissenting).find(|other| other.contradict(it));
            return Some(disagreement([*it, *other.unwrap_or(&dated.bounds)]));
        }
        existed_by.is_none().then(|| too_few(agreeing.len(), self.question.required))
    }
}

/// Whether the dated event of this file holds the content, in any of its forms.
pub(super) fn holds(sound: &Sound, dated: &Dated, forms: &[Wanted]) -> bool {
    let mut events = sound
        .records()
        .into_iter()
        .filter(|it| it.tick().is_none() && it.hash.0 == dated.event.1.0);
    events.any(|event| forms.iter().any(|form| form.matches(event.content())))
}

pub(super) fn too_few(found: usize, required: usize) -> Refusal {
    let message =
        format!("it is proven on {}, and {required} must agree", Count(found, "named clock"));
    Refusal::new(Reason::TooFewClocks, message)
}
