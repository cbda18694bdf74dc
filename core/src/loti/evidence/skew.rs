//! Compares signed timestamps with the captures' clocks.

use std::collections::BTreeMap;
use std::fmt::Display;

use foldhash::{HashMap, HashSet};
use loti_proof::TOLERATED_SKEW;

use super::addresses::{AddressIndex, Ownership};
use super::announcements::Announcements;
use super::graph::Graph;
use super::offsets::{Measured, Network, Offsets};
use super::store::Index;
use crate::base::origin::Origin;
use crate::base::text::{Date, Span};
use crate::loti::wire::{NodeId, Timestamp};

/// What gives the capture's time for a clock event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    /// The clock event's notification, which anyone can send late.
    Announced(AddressIndex),
    /// A response that holds the clock event, which nobody can send early.
    Captured,
}

/// A clock event, and when a capture saw it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Timing {
    pub tick: Index,
    pub moment: Moment,
    pub seen: Origin,
    /// By how many nanoseconds the clock event's timestamp is ahead of the capture's time.
    pub offset: i64,
}

impl Timing {
    #[inline(always)]
    pub fn new(graph: &Graph, tick: Index, moment: Moment, seen: Origin) -> Option<Self> {
        Some(Self { tick, moment, seen, offset: graph.store[tick].time()?.since(seen.time?) })
    }

    pub fn time(&self) -> Timestamp {
        self.seen.time.unwrap_or_default()
    }

    /// Whether the clock is wrong, given that a right clock would have the offset `expected`.
    #[inline(always)]
    pub fn is_off(&self, expected: i64) -> bool {
        let ahead = self.offset.saturating_sub(expected);
        ahead > TOLERATED_SKEW || (self.moment != Moment::Captured && ahead < -TOLERATED_SKEW)
    }

    /// How surely the timing is the node's own doing, and not an impostor's.
    pub fn weight(&self, graph: &Graph, announcements: &Announcements) -> Ownership {
        let (tick, (node, hash)) = (self.tick, graph.store.name_of(self.tick));
        let ownership =
            |address| announcements.addresses.ownership((self.seen.capture, node), address);
        // Anyone can announce a hash again, but nobody can announce it before it is made.
        let is_replay = || {
            let mut all =
                announcements.of(hash.by(node)).filter(|(_, it)| it.capture == self.seen.capture);
            all.any(|(address, it)| {
                it.time < self.seen.time && ownership(address) == Ownership::Echoed
            })
        };
        let poses = || graph.is_shown_to_pose(tick) || graph.later_ancestor(tick).is_some();
        match self.moment {
            _ if !graph.store[tick].is_authentic() => Ownership::Foreign,
            _ if self.is_suspect(announcements) && graph.may_be_event(tick) && poses() => {
                Ownership::Foreign
            }
            Moment::Announced(_) if is_replay() => Ownership::Foreign,
            Moment::Announced(address) => ownership(address),
            Moment::Captured => Ownership::Echoed,
        }
    }

    pub fn is_excused(&self, graph: &Graph, announcements: &Announcements) -> bool {
        let (node, is_early) = (graph.store.name_of(self.tick).0, self.moment == Moment::Captured);
        announcements.excuses.cover(node, self.seen, self.offset, is_early)
    }

    /// The timing as it would be if the capture's clock had never stepped.
    pub fn without_steps(self, announcements: &Announcements) -> Self {
        let error = announcements.excuses.error_at(self.seen);
        let seen = Origin { time: self.seen.time.map(|time| time.plus(error)), ..self.seen };
        Self { seen, offset: self.offset.saturating_sub(error), ..self }
    }

    /// Whether the clock may be wrong. A step of the capture's clock must not hide that.
    #[inline(always)]
    pub fn is_suspect(&self, announcements: &Announcements) -> bool {
        self.is_off(0) || self.is_off(announcements.excuses.error_at(self.seen))
    }

    /// `place` names the announcement.
    pub fn explain(&self, node: NodeId, place: impl Display) -> String {
        let by = Span(self.offset.saturating_abs());
        let [seen, signed] = [self.time(), self.time().plus(self.offset)].map(Date::millis);
        match self.moment {
            Moment::Captured => format!(
                "the clock of node {node} is at least {by} ahead: \
                 expected no later than {seen}, when it was captured, found {signed}"
            ),
            Moment::Announced(_) => format!(
                "the clock of node {node} is {by} {}: \
                 expected {seen}, when it was announced ({place}), found {signed}",
                if self.offset > 0 { "ahead" } else { "behind" },
            ),
        }
    }
}

/// When a capture shows a clock to be wrong, by that clock's own timestamps.
struct Period {
    span: [Timestamp; 2],
    witness: Timing,
}

/// What the captures show of each clock.
#[derive(Default)]
pub(super) struct Skews {
    periods: HashMap<NodeId, Vec<Period>>,
    /// For each capture: the clock events that were announced on time.
    on_time: HashSet<(u32, Index)>,
}

impl Skews {
    /// `suspects` are all timings that are off.
    pub fn new(graph: &Graph, announcements: &Announcements, suspects: &[Timing]) -> Self {
        let mut captures = BTreeMap::<_, Vec<_>>::new();
        for timing in suspects
            .iter()
            .filter(|it| it.is_off(0) && it.weight(graph, announcements) > Ownership::Foreign)
        {
            captures.entry(timing.seen.capture).or_default().push(*timing);
        }
        if captures.is_empty() {
            return Self::default();
        }
        for tick in graph.store.all() {
            let (creator, hash) = graph.store.name_of(tick);
            for (source, seen) in announcements.of(hash.by(creator)) {
                let timing = Timing::new(graph, tick, Moment::Announced(source), seen);
                let timing = timing.filter(|it| {
                    !it.is_off(0) && it.weight(graph, announcements) >= Ownership::Likely
                });
                if let Some(timings) = captures.get_mut(&seen.capture) {
                    timings.extend(timing);
                }
            }
        }
        let (mut skews, network) = (Self::default(), Network::new(graph));
        for (capture, timings) in captures {
            skews.add_capture(graph, announcements, &network, capture, timings);
        }
        skews
    }

    fn add_capture(
        &mut self,
        graph: &Graph,
        announcements: &Announcements,
        network: &Network,
        capture: u32,
        mut timings: Vec<Timing>,
    ) {
        let node = |timing: &Timing| graph.store.name_of(timing.tick).0;
        // An announcement gives the exact offset. A response gives only a lower bound on the offset.
        let announced = timings.iter().filter(|it| it.moment != Moment::Captured);
        let announced: HashSet<_> = announced.map(|it| it.tick).collect();
        timings.retain(|it| it.moment != Moment::Captured || !announced.contains(&it.tick));
        // Anyone can send a response, so responses count here only where there is no announcement.
        let votes =
            timings.iter().filter(|it| announced.is_empty() || it.moment != Moment::Captured);
        let measured =
            |it: &Timing| Measured { clock: node(it), time: it.time(), offset: it.offset };
        let offsets = Offsets::new(votes.map(measured).collect());
        timings.sort_by_cached_key(|it| (node(it), it.time(), it.offset));
        for timings in timings.chunk_by(|a, b| node(a) == node(b)) {
            let clock = node(&timings[0]);
            let excused = offsets.of_the_capture(clock, network);
            let is_wrong =
                |it: &Timing| it.is_off(0) && excused.iter().all(|offset| it.is_off(*offset));
            let heard = announcements.addresses.gossip((capture, clock));
            let mut since = heard.map(|[first, _]| first);
            let mut runs = timings.chunk_by(|a, b| is_wrong(a) == is_wrong(b)).peekable();
            while let Some(run @ [first, ..]) = runs.next() {
                let last = run[run.len() - 1];
                if !is_wrong(first) {
                    self.on_time.extend(run.iter().map(|it| (capture, it.tick)));
                    since = Some(last.time());
                    continue;
                }
                // The clock may have gone wrong, and come right, at any time between two timings.
                let until = runs.peek().map(|next| next[0].time()).or(heard.map(|[_, last]| last));
                let edges =
                    [since.map(|it| it.plus(first.offset)), until.map(|it| it.plus(last.offset))];
                let times = run.iter().map(|it| graph.store[it.tick].time()).chain(edges).flatten();
                let span = [times.clone().min(), times.max()].map(Option::unwrap_or_default);
                self.periods.entry(clock).or_default().push(Period { span, witness: *first });
            }
        }
    }

    /// A timing which shows that the clock was wrong at about the time of this clock event.
    pub fn against(&self, clock: NodeId, time: Timestamp, tick: Option<Index>) -> Option<&Timing> {
        let holds = |Period { span: [first, last], witness }: &&Period| {
            (*first..=*last).contains(&time)
                && tick.is_none_or(|tick| !self.on_time.contains(&(witness.seen.capture, tick)))
        };
        self.periods.get(&clock)?.iter().find(holds).map(|period| &period.witness)
    }

    pub fn is_against(&self, clock: NodeId) -> bool {
        self.periods.contains_key(&clock)
    }
}
