//! Compares signed timestamps with the captures' clocks.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use foldhash::{HashMap, HashSet};
use loti_proof::TOLERATED_SKEW;

use super::addresses::SentFrom;
use super::announcements::Announcements;
use super::graph::Graph;
use super::store::Index;
use crate::base::origin::Origin;
use crate::base::text::{Date, Span};
use crate::loti::wire::{NodeId, Timestamp};

/// With so many clocks off by one amount, the capture's own clock is taken to be wrong.
const LEAST_AGREEING: usize = 3;

/// What gives the capture's time for a clock event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    /// Its notification, which anyone can send late.
    Announced(SentFrom),
    /// A response that holds it, which nobody can send early.
    Captured,
}

/// A clock event, and when a capture saw it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Timing {
    pub tick: Index,
    pub moment: Moment,
    pub seen: Origin,
    /// By how many nanoseconds its timestamp is ahead of the capture's time.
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

    /// Whether the clock is wrong, if a right one would have the offset `expected`.
    #[inline(always)]
    pub fn is_off(&self, expected: i64) -> bool {
        let ahead = self.offset.saturating_sub(expected);
        ahead > TOLERATED_SKEW || (self.moment != Moment::Captured && ahead < -TOLERATED_SKEW)
    }

    /// Whether it can be held for or against the node.
    pub fn counts(&self, graph: &Graph, announcements: &Announcements) -> bool {
        let (tick, node) = (self.tick, graph.store.name_of(self.tick).0);
        let is_own = match self.moment {
            Moment::Announced(source) => {
                announcements.addresses.is_own(self.seen.capture, node, source)
            }
            Moment::Captured => true,
        };
        let poses = || graph.taken_for_event(tick).or_else(|| graph.later_ancestor(tick)).is_some();
        is_own
            && graph.store[tick].is_authentic()
            && !(self.is_off(0) && graph.may_be_event(tick) && poses())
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
    /// By capture: the clock events that it saw announced on time.
    on_time: HashSet<(u32, Index)>,
}

impl Skews {
    /// `suspects` are all timings that are off.
    pub fn new(graph: &Graph, announcements: &Announcements, suspects: &[Timing]) -> Self {
        let mut captures = BTreeMap::<_, Vec<_>>::new();
        for timing in suspects.iter().filter(|it| it.counts(graph, announcements)) {
            captures.entry(timing.seen.capture).or_default().push(*timing);
        }
        if captures.is_empty() {
            return Self::default();
        }
        for tick in graph.store.all() {
            let (creator, hash) = graph.store.name_of(tick);
            for (source, seen) in announcements.of(hash.by(creator)) {
                let timing = Timing::new(graph, tick, Moment::Announced(source), seen);
                let timing = timing.filter(|it| !it.is_off(0) && it.counts(graph, announcements));
                if let Some(timings) = captures.get_mut(&seen.capture) {
                    timings.extend(timing);
                }
            }
        }
        let mut skews = Self::default();
        for (capture, timings) in captures {
            skews.add_capture(graph, announcements, capture, timings);
        }
        skews
    }

    fn add_capture(
        &mut self,
        graph: &Graph,
        announcements: &Announcements,
        capture: u32,
        mut timings: Vec<Timing>,
    ) {
        let node = |timing: &Timing| graph.store.name_of(timing.tick).0;
        // An announcement gives the offset itself, and a response only a least one.
        let announced = timings.iter().filter(|it| it.moment != Moment::Captured);
        let announced: HashSet<_> = announced.map(|it| it.tick).collect();
        timings.retain(|it| it.moment != Moment::Captured || !announced.contains(&it.tick));
        let common = common_offsets(&timings, node);
        let is_wrong = |it: &Timing| it.is_off(0) && common.iter().all(|offset| it.is_off(*offset));
        timings.sort_by_cached_key(|it| (node(it), it.time(), it.offset));
        for timings in timings.chunk_by(|a, b| node(a) == node(b)) {
            let clock = node(&timings[0]);
            let heard = announcements.heard(capture, clock);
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

/// The amounts by which one capture's own clock was wrong. The clocks that are off by such an amount
/// must outnumber those that were on time meanwhile, since anyone can run three clocks.
fn common_offsets(timings: &[Timing], node: impl Fn(&Timing) -> NodeId) -> Vec<i64> {
    let (mut off, mut on_time): (Vec<&Timing>, Vec<_>) =
        timings.iter().partition(|it| it.is_off(0));
    off.sort_by_key(|it| it.offset);
    on_time.sort_by_key(|it| it.time());
    let mut common = Vec::new();
    for cluster in off.chunk_by(|a, b| b.offset.saturating_sub(a.offset) <= TOLERATED_SKEW) {
        let median = cluster[cluster.len() / 2].offset;
        let near =
            cluster.iter().filter(|it| it.offset.abs_diff(median) <= TOLERATED_SKEW as u64 / 2);
        let agreeing: BTreeSet<_> = near.clone().map(|it| node(it)).collect();
        if agreeing.len() < LEAST_AGREEING {
            continue;
        }
        let times = near.map(|it| it.time());
        let (first, last) = (times.clone().min(), times.max());
        let meanwhile = on_time[on_time.partition_point(|it| Some(it.time()) < first)..].iter();
        let others = meanwhile.take_while(|it| Some(it.time()) <= last).map(|it| node(it));
        if others.filter(|it| !agreeing.contains(it)).collect::<BTreeSet<_>>().len()
            < agreeing.len()
        {
            common.push(median);
        }
    }
    common
}
