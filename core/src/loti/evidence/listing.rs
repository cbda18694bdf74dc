//! Each event with its bounds on every clock, and whether the clocks agree.

use loti_proof::Name;

use super::bounds::Enclosed;
use super::inquiry::Inquiry;
use super::store::{Index, Rebuilt, Seal};
use crate::base::limits::{self, Limit};
use crate::base::text::{Date, redact};
use crate::loti::dissect::private_to;
use crate::loti::verify::{Bounds, Code, Finding};
use crate::loti::wire::Record;

/// One event, with what the records say about its time.
pub struct Listed {
    event: Rebuilt,
    /// Whether the event is signed. Anyone could have made an unsigned event.
    pub is_signed: bool,
    /// The bounds on each clock, and whether they are proven.
    pub bounds: Vec<(Bounds, bool)>,
    /// Findings that clocks disagree, or that say why the bounds on a named clock are not proven.
    pub findings: Vec<Finding>,
}

impl Inquiry<'_> {
    /// The events that the question is about and that are `picked`, in time order. If the question names
    /// clocks, only the events that a named clock bounds.
    pub fn list(
        &self,
        picked: impl Fn(Name) -> bool,
    ) -> Result<impl Iterator<Item = Listed>, Limit> {
        let (graph, named) = (self.evidence.graph(), &self.question.clocks);
        let store = &graph.store;
        let mut places = vec![None; store.len()];
        let mut events: Vec<(Index, Vec<[Index; 2]>)> = Vec::new();
        for event in store.events().filter(|it| self.is_wanted(*it) && picked(store.name_of(*it))) {
            if store[event].supports && self.admits(event) {
                places[event.at()] = Some(events.len() as u32);
                events.push((event, Vec::new()));
            }
        }
        let mut count = 0;
        for clock in self.clocks_to_search() {
            for Enclosed { event, ends } in self.enclosed_on(clock) {
                let Some(place) = places[event.at()] else { continue };
                events[place as usize].1.push(ends);
                count += 1;
            }
            if count > limits::LISTED_BOUNDS.most {
                return Err(limits::LISTED_BOUNDS);
            }
        }
        events.retain(|(_, ends)| named.is_empty() || !ends.is_empty());
        events.sort_by_cached_key(|&(event, ref all)| {
            let bounds = all.iter().map(|&ends| graph.bounds(Enclosed { event, ends }));
            let narrowest = bounds.min_by_key(Bounds::width).map(|it| [it.lower, it.upper]);
            (narrowest.is_none(), narrowest, store.name_of(event).1)
        });
        Ok(events.into_iter().map(|(event, ends)| self.listed(event, ends)))
    }

    fn listed(&self, event: Index, all_ends: Vec<[Index; 2]>) -> Listed {
        let graph = self.evidence.graph();
        let mut refusals: Vec<_> = self.evidence.against_record(event).into_iter().collect();
        let mut judge = |ends| {
            let enclosed = Enclosed { event, ends };
            let outcome =
                (!self.question.clocks.is_empty()).then(|| self.first_proof(&[enclosed])).flatten();
            let outcome = outcome.map(|it| self.evidence.if_complete(it));
            let is_proven = matches!(outcome, Some(Ok(_)));
            refusals.extend(outcome.and_then(Result::err).filter(|it| !self.question.accepts(it)));
            (graph.bounds(enclosed), is_proven)
        };
        let bounds: Vec<_> = all_ends.into_iter().map(&mut judge).collect();
        refusals.dedup_by(|a, b| a.message == b.message);
        let refusals = refusals.into_iter().map(|it| Finding::new(Code::NotProven, it.message));
        let findings = disagreement(&bounds).into_iter().chain(refusals).collect();
        let mut record = graph.store.rebuilt(event);
        for span in private_to(&record.view()).into_iter().filter(|_| self.question.redacts) {
            redact(&mut record.bytes[span]);
        }
        Listed {
            event: record,
            is_signed: graph.store[event].seal == Seal::Signed,
            bounds,
            findings,
        }
    }
}

fn disagreement(bounds: &[(Bounds, bool)]) -> Option<Finding> {
    let (early, _) = bounds.iter().min_by_key(|(it, _)| it.upper)?;
    let (late, _) =
        bounds.iter().max_by_key(|(it, _)| it.lower).filter(|(it, _)| it.lower > early.upper)?;
    let message = format!(
        "the clock of {} puts the event before {}, and the clock of {} puts it after {}",
        early.clock,
        Date::millis(early.upper),
        late.clock,
        Date::millis(late.lower),
    );
    Some(Finding::new(Code::ClocksDisagree, message))
}

impl Listed {
    /// The event. Its content is overwritten if the question redacts.
    pub fn event(&self) -> Record<'_> {
        self.event.view()
    }

    /// The most clocks that have a moment in common: how many they are, and their narrowest bounds.
    pub fn agreement(&self) -> Option<(usize, (Bounds, bool))> {
        let mut edges: Vec<_> =
            self.bounds.iter().flat_map(|(it, _)| [(it.lower, false), (it.upper, true)]).collect();
        edges.sort_unstable();
        let open = edges.iter().scan(0, |open, &(time, is_end)| {
            *open = if is_end { *open - 1 } else { *open + 1 };
            Some((*open, time))
        });
        let (count, moment) = open.max()?;
        let agreeing = self.bounds.iter().filter(|(it, _)| (it.lower..=it.upper).contains(&moment));
        Some((count, *agreeing.min_by_key(|(it, is_proven)| (!is_proven, it.width()))?))
    }
}
