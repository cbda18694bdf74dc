//! Which clocks agree about an event, and the time that enough of them support.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;

use foldhash::HashMap;
use loti_proof::Name;

use super::store::Index;
use crate::loti::verify::Bounds;
use crate::loti::wire::Timestamp;

/// What the named clocks say of an event, or of all events with one content.
#[derive(Clone, Debug, Default)]
pub struct Support {
    /// The bounds on each clock that agrees with the others, the earliest upper bound first.
    pub agreeing: Vec<Bounds>,
    /// The bounds on each clock that contradicts the agreeing clocks.
    pub dissenting: Vec<Bounds>,
    /// The earliest time that the required number of agreeing clocks support. `None` if too few do.
    pub existed_by: Option<Timestamp>,
}

/// The events with bounds on a named clock, in the groups that count together, and each event's group.
pub(super) type Groups = (Vec<Vec<Index>>, HashMap<Name, usize>);

#[derive(Default)]
pub(super) struct Supports {
    pub groups: OnceCell<Groups>,
    pub known: RefCell<HashMap<usize, Support>>,
}

impl Support {
    /// `events` has, for each event, its bounds on each clock.
    pub(super) fn of(events: impl Iterator<Item = Vec<Bounds>>, required: usize) -> Self {
        let (mut agreeing, mut dissenting) = (Vec::<Bounds>::new(), Vec::new());
        for all in events {
            // All bounds that end no earlier than `first`, and do not contradict `first`, agree with each other.
            let sides_with =
                |first: &Bounds, it: &Bounds| it.upper >= first.upper && !it.contradict(first);
            // If two camps have the same size, the later camp wins, since both camps support the later time.
            let weight = |first: &&Bounds| {
                (all.iter().filter(|it| sides_with(first, it)).count(), first.upper)
            };
            let Some(first) = all.iter().max_by_key(weight) else { continue };
            for bounds in &all {
                if sides_with(first, bounds) { &mut agreeing } else { &mut dissenting }
                    .push(*bounds);
            }
        }
        dissenting.sort_by_key(|it| (it.upper, it.clock));
        Self { dissenting, ..Self::count(agreeing, required) }
    }

    /// The bounds that date an event whose own proof has the bounds `own`. Those are the bounds of the last
    /// clock that is required, if that clock gives a later time.
    pub fn deciding(&self, own: Bounds) -> Bounds {
        let is_later = |it: &&Bounds| Some(it.upper) == self.existed_by && it.upper > own.upper;
        self.agreeing.iter().find(is_later).copied().unwrap_or(own)
    }

    /// Counts each clock once, by its earliest upper bound. The bounds must agree with each other.
    pub(super) fn count(mut agreeing: Vec<Bounds>, required: usize) -> Self {
        agreeing.sort_by_key(|it| (it.upper, it.clock));
        let mut counted = BTreeSet::new();
        agreeing.retain(|it| counted.insert(it.clock));
        let existed_by = agreeing.get(required.saturating_sub(1)).map(|it| it.upper);
        Self { agreeing, dissenting: Vec::new(), existed_by }
    }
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
