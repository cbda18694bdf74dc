//! How many of the named clocks agree about an event, where a question requires several.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;

use foldhash::HashMap;
use loti_proof::{Claim, Dated, Name, Sound, Wanted};

use super::inquiry::{Inquiry, disagreement};
use super::question::{Outcome, Reason, Refusal};
use super::store::Index;
use crate::base::text::Count;
use crate::loti::verify::Bounds;
use crate::loti::wire::{NodeId, Timestamp};

/// What the named clocks say of an event, or of all events with one content.
#[derive(Clone, Debug, Default)]
pub struct Support {
    /// The bounds on each clock that agrees with the others, the earliest upper bound first.
    pub agreeing: Vec<Bounds>,
    /// The bounds on each clock that contradicts those.
    pub dissenting: Vec<Bounds>,
    /// The earliest time that the required number of agreeing clocks support. `None` if too few do.
    pub existed_by: Option<Timestamp>,
}

/// The events with bounds on a named clock, in the groups that count together, and each event's group.
type Groups = (Vec<Vec<Index>>, HashMap<Name, usize>);

#[derive(Default)]
pub(super) struct Supports {
    groups: OnceCell<Groups>,
    known: RefCell<HashMap<usize, Support>>,
}

impl Support {
    /// `events` has, for each event, its bounds on each clock.
    fn of(events: impl Iterator<Item = Vec<Bounds>>, required: usize) -> Self {
        let (mut agreeing, mut dissenting) = (Vec::<Bounds>::new(), Vec::new());
        for all in events {
            // Those that end no earlier than one, and do not contradict that one, agree with each other.
            let sides_with =
                |first: &Bounds, it: &Bounds| it.upper >= first.upper && !it.contradict(first);
            // Of two camps of one size the later wins, since both camps support the later time.
            let weight = |first: &&Bounds| {
                (all.iter().filter(|it| sides_with(first, it)).count(), first.upper)
            };
            let Some(first) = all.iter().max_by_key(weight) else { continue };
            for bounds in &all {
                if sides_with(first, bounds) { &mut agreeing } else { &mut dissenting }
                    .push(*bounds);
            }
        }
        agreeing.sort_by_key(|it| (it.upper, it.clock));
        let mut counted = BTreeSet::new();
        agreeing.retain(|it| counted.insert(it.clock));
        dissenting.sort_by_key(|it| (it.upper, it.clock));
        let existed_by = agreeing.get(required.saturating_sub(1)).map(|it| it.upper);
        Self { agreeing, dissenting, existed_by }
    }
}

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

    /// The clock and the time that a summary may state for one file. Of an order proof's two events, that is the one with
    /// the content in question. Where several clocks are required, it is no earlier than the time that they support.
    pub fn existed_by(&self, outcome: &Outcome) -> Option<(NodeId, Timestamp)> {
        let (sound, claim) = match outcome {
            Ok(proven) => (proven.sound(), proven.claim()),
            Err(refusal) => refusal.nearest.as_ref().map(|it| (&it.0, &it.1))?,
        };
        let Claim::Dates(dates) = claim else { return None };
        let forms = self.question.content.as_slice();
        let is_meant = |it: &&Dated| {
            (forms.is_empty() || holds(sound, it, forms))
                && self.question.event.is_none_or(|hash| hash == it.event.1)
        };
        let Dated { event, bounds, .. } =
            dates.iter().filter(is_meant).max_by_key(|it| it.bounds.upper)?;
        let supported = self.support(*event).and_then(|it| it.existed_by);
        Some((bounds.clock, bounds.upper.max(supported.unwrap_or(bounds.upper))))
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Each clock's bounds are the second before its number of seconds.
    fn support(events: &[&[(u64, i64)]], required: usize) -> (Option<i64>, Vec<u64>) {
        let time = |seconds| Timestamp(seconds * Timestamp::SECOND);
        let bounds = |&(clock, upper): &(u64, i64)| Bounds {
            clock: clock.into(),
            lower: time(upper - 1),
            upper: time(upper),
        };
        let support =
            Support::of(events.iter().map(|all| all.iter().map(bounds).collect()), required);
        let dissenters = support.dissenting.iter().filter_map(|it| it.clock.number()).collect();
        (support.existed_by.map(|it| it.0 / Timestamp::SECOND), dissenters)
    }

    #[test]
    fn the_time_is_the_one_that_enough_agreeing_clocks_support() {
        assert_eq!(support(&[&[(1, 100), (2, 101), (3, 102)]], 2), (Some(101), vec![]));
        assert_eq!(support(&[&[(1, 10), (2, 101), (3, 102)]], 2), (Some(102), vec![1]));
        assert_eq!(support(&[&[(1, 100), (2, 101), (3, 900)]], 3), (None, vec![3]));
    }

    #[test]
    fn a_dispute_about_another_event_takes_nothing_from_clocks_that_agree() {
        assert_eq!(support(&[&[(1, 100), (2, 101)], &[(1, 200), (3, 900)]], 2).0, Some(101));
    }

    #[test]
    fn one_clock_cannot_backdate_or_count_twice() {
        assert_eq!(support(&[&[(1, 10), (2, 100)]], 1), (Some(100), vec![1]));
        assert_eq!(support(&[&[(1, 10)], &[(1, 20)]], 2), (None, vec![]));
        assert_eq!(support(&[&[(1, 10)], &[(2, 900)]], 2), (Some(900), vec![]));
    }
}
