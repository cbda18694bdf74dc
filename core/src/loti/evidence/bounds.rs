//! The search for the tightest bounds of every event on one clock.

use loti_proof::Dated;

use super::graph::Graph;
use super::search::Flood;
use super::store::{Index, NodeIndex, Seal};
use crate::loti::proof::ProofBuf;
use crate::loti::verify::Bounds;
use crate::loti::wire::{ChainBuf, NodeId};

/// An event between two clock events of one clock.
#[derive(Clone, Copy)]
pub(super) struct Enclosed {
    pub event: Index,
    pub ends: [Index; 2],
}

/// As much of a record as the search asks about, packed so that it stays in the processor's cache.
#[derive(Clone, Copy)]
struct Vertex {
    creator: NodeIndex,
    is_tick: bool,
    /// `None` if no path may use the record. A chain is signed throughout, or not at all.
    seal: Option<Seal>,
}

/// Which records the search leaves out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strictness {
    /// Leave out the records that other records speak against.
    Strict,
    /// Leave out only unsound records. What this search finds shows why a strict search found nothing.
    Lenient,
}

pub(super) struct Sweep<'g> {
    graph: &'g Graph,
    strictness: Strictness,
    vertices: Vec<Vertex>,
    pub lower: Flood,
    pub upper: Flood,
}

impl<'g> Sweep<'g> {
    pub fn new(graph: &'g Graph, strictness: Strictness) -> Self {
        let store = &graph.store;
        let vertex = |index: Index| {
            let entry = &store[index];
            let is_usable =
                entry.supports && !(strictness == Strictness::Strict && graph.is_refuted(index));
            let (creator, is_tick) = (store.creator(entry.name), entry.tick().is_some());
            Vertex { creator, is_tick, seal: is_usable.then_some(entry.seal) }
        };
        let vertices = store.all().map(vertex).collect();
        Self { graph, strictness, vertices, lower: Flood::new(store), upper: Flood::new(store) }
    }

    /// Whether a path that holds `other` may use the record.
    pub fn joins(&self, record: Index, other: Index) -> bool {
        let seal = self.vertices[record.at()].seal;
        seal.is_some() && seal == self.vertices[other.at()].seal
    }

    /// Spreads out from the clock's clock events: forward, starting with the latest, and backward,
    /// starting with the earliest. The first clock event to reach an event is therefore its tightest
    /// bound on that side. Only records with at least this seal are used.
    pub fn on(&mut self, clock: NodeId, least: Seal) -> Vec<Enclosed> {
        let (graph, vertices) = (self.graph, &self.vertices);
        let ticks = graph
            .ticks_of(clock)
            .iter()
            .copied()
            .filter(|it| vertices[it.at()].seal >= Some(least));
        let is_forward = |tick: &Index| {
            self.strictness == Strictness::Lenient || graph.later_ancestor(*tick).is_none()
        };
        let spread = |flood: &mut Flood, links, ticks: &mut dyn Iterator<Item = Index>| {
            flood.clear();
            for tick in ticks {
                let start = vertices[tick.at()];
                let enters = |it: Index| {
                    let vertex = vertices[it.at()];
                    vertex.seal == start.seal
                        && !(vertex.is_tick && vertex.creator == start.creator)
                };
                flood.spread(tick, links, enters, |it| vertices[it.at()].is_tick);
            }
        };
        spread(&mut self.lower, graph.later(), &mut ticks.clone().rev());
        spread(&mut self.upper, graph.earlier(), &mut ticks.filter(is_forward));
        let events = self.lower.reached.iter().filter(|it| !vertices[it.at()].is_tick);
        let enclosed = |&event| {
            Some(Enclosed { event, ends: [self.lower.get(event)?, self.upper.get(event)?] })
        };
        events.filter_map(enclosed).collect()
    }

    /// The proof file, by a shortest path.
    pub fn file(&self, Enclosed { event, ends: [first, last] }: Enclosed) -> Vec<u8> {
        let (graph, clock) = (self.graph, self.vertices[first.at()].creator);
        let passes = |it: Index| {
            let vertex = self.vertices[it.at()];
            self.joins(it, event) && vertex.is_tick && vertex.creator != clock
        };
        let mut path = graph.earlier().path(event, first, passes).unwrap_or_default();
        path.extend(graph.later().path(event, last, passes).into_iter().flatten().rev().skip(1));
        graph.file_of(&path)
    }
}

impl Graph {
    /// The proof file of these records, which are in time order. The bounds are on the first record's clock.
    pub fn file_of(&self, path: &[Index]) -> Vec<u8> {
        let mut lower: Vec<_> = path.iter().map(|it| self.store.record(*it)).collect();
        let after_event = lower.iter().position(|it| it.tick().is_none()).map_or(0, |at| at + 1);
        let upper = lower.split_off(after_event);
        let clock = lower.first().map(|it| it.creator).unwrap_or_default();
        lower.pop().map_or(Vec::new(), |event| {
            ProofBuf::bounds(clock, ChainBuf { event, lower, upper }).encode()
        })
    }

    pub fn bounds(&self, Enclosed { ends, .. }: Enclosed) -> Bounds {
        let [lower, upper] = ends.map(|end| self.store[end].time().unwrap_or_default());
        Bounds { clock: self.store.name_of(ends[0]).0, lower, upper }
    }

    pub fn dated(&self, enclosed: Enclosed) -> Dated {
        let ends = enclosed.ends.map(|end| self.store.name_of(end).1);
        Dated { event: self.store.name_of(enclosed.event), bounds: self.bounds(enclosed), ends }
    }
}
