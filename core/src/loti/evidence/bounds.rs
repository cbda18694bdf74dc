//! The tightest bounds of every event on one clock.

use super::graph::{Graph, Search, Step};
use super::pool::Index;
use crate::loti::analysis::Claim;
use crate::loti::verify::{Bounds, may_be_event};
use crate::loti::wire::{ChainBuf, NodeId};

/// Spreads from one clock's ticks: forward from the latest down, and backward from the earliest up.
/// So the first tick to reach an event is its tightest bound on that side.
pub(super) struct Sweep<'g> {
    graph: &'g Graph<'g>,
    clock: NodeId,
    pub lower: Search,
    pub upper: Search,
}

impl<'g> Sweep<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        let [lower, upper] = [(); 2].map(|()| Search::new(graph.pool));
        Self { graph, clock: NodeId::default(), lower, upper }
    }

    pub fn turn_to(&mut self, clock: NodeId) {
        let Graph { pool, earlier, later, clocks, .. } = self.graph;
        self.clock = clock;
        let all = clocks.get(&clock).filter(|_| self.graph.trust.distrust(clock).is_none());
        let time = |tick: &Index| pool.entry(*tick).tick.map(|tick| tick.timestamp);
        let is_same_time = |a: &Index, b: &Index| time(a) == time(b);

        // One that descends from a later one is doubtful, unless it cannot be an event.
        let mut ticks = Vec::new();
        self.lower.clear();
        for moment in all.map_or(&[][..], Vec::as_slice).chunk_by(is_same_time).rev() {
            let is_doubtful =
                |tick| self.lower.start_of(tick).is_some() && may_be_event(&pool.record(tick));
            ticks.extend(moment.iter().copied().filter(|tick| !is_doubtful(*tick)));
            self.lower.spread(moment, later, |_| Step::GoOn);
        }

        let step = |record| match pool.entry(record) {
            entry if entry.tick.is_none() => Step::Stop,
            entry if entry.creator == clock => Step::Avoid,
            _ => Step::GoOn,
        };
        self.lower.clear();
        self.upper.clear();
        ticks.chunk_by(is_same_time).for_each(|moment| self.lower.spread(moment, later, step));
        ticks
            .chunk_by(is_same_time)
            .rev()
            .for_each(|moment| self.upper.spread(moment, earlier, step));
    }

    /// Each event that both sides reach.
    pub fn bounded(&self) -> impl Iterator<Item = (Index, Bounds)> {
        let events =
            self.lower.reached.iter().filter(|it| self.graph.pool.entry(**it).tick.is_none());
        events.filter_map(|event| Some((*event, self.bounds(*event)?)))
    }

    fn ends(&self, event: Index) -> Option<[Index; 2]> {
        Some([self.lower.start_of(event)?, self.upper.start_of(event)?])
    }

    pub fn bounds(&self, event: Index) -> Option<Bounds> {
        let [lower, upper] = self.ends(event)?.map(|end| self.graph.pool.entry(end).tick);
        let bounds = Bounds { clock: self.clock, lower: lower?.timestamp, upper: upper?.timestamp };
        (bounds.lower <= bounds.upper).then_some(bounds)
    }

    pub fn claim(&self, event: Index) -> Option<Claim> {
        let pool = self.graph.pool;
        let ends = self.ends(event)?.map(|end| pool.record(end));
        Claim::between(&pool.record(event), ends, self.bounds(event)?, pool.entry(event).is_signed)
    }

    pub fn chain(&self, event: Index) -> ChainBuf {
        let pool = self.graph.pool;
        let [mut lower, upper] = [&self.lower, &self.upper].map(|side| {
            side.way_back(event)
                .into_iter()
                .skip(1)
                .map(|tick| pool.keyed(tick))
                .collect::<Vec<_>>()
        });
        lower.reverse();
        ChainBuf { event: pool.keyed(event), lower, upper }
    }
}
