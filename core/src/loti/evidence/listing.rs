//! Each event with its bounds on every clock, and whether those agree.

use super::bounds::Sweep;
use super::graph::Graph;
use super::pool::Index;
use crate::base::limits::{self, Limit};
use crate::base::reader::Reader;
use crate::base::text::{Date, redact};
use crate::loti::dissect::private_to;
use crate::loti::verify::{Bounds, Code, Finding};
use crate::loti::wire::{NodeId, Record, Timestamp, parse};

/// The place of each clock, and the bounds on it.
type OnClocks = Vec<(u32, [Timestamp; 2])>;

pub struct Listing<'g> {
    graph: &'g Graph<'g>,
    clocks: Vec<NodeId>,
    /// In the order of time.
    events: Vec<(Index, OnClocks)>,
}

pub struct Listed<'g> {
    pub index: Index,
    pub event: Record<'g>,
    pub is_signed: bool,
    /// By clock.
    pub bounds: Vec<Bounds>,
}

impl<'g> Listing<'g> {
    /// With no `clocks`, all count. Otherwise it has only the events that one of them bounds.
    pub fn new(
        graph: &'g Graph,
        clocks: &[NodeId],
        is_wanted: impl Fn(&Record) -> bool,
    ) -> Result<Self, Limit> {
        let pool = graph.pool;
        let mut places = vec![None; pool.entries.len()];
        let mut events: Vec<(Index, OnClocks)> = Vec::new();
        for event in
            pool.events().filter(|it| pool.entry(*it).is_selected && is_wanted(&pool.record(*it)))
        {
            places[event.at()] = Some(events.len() as u32);
            events.push((event, Vec::new()));
        }
        let counted: Vec<_> =
            graph.clocks().filter(|it| clocks.is_empty() || clocks.contains(it)).collect();
        let mut sweep = Sweep::new(graph);
        let mut count = 0;
        for (number, clock) in (0..).zip(&counted) {
            sweep.turn_to(*clock);
            for (event, Bounds { lower, upper, .. }) in sweep.bounded() {
                let Some(place) = places[event.at()] else { continue };
                events[place as usize].1.push((number, [lower, upper]));
                count += 1;
            }
            if count > limits::GRAPH_BOUNDS.most {
                return Err(limits::GRAPH_BOUNDS);
            }
        }
        events.retain(|(_, bounds)| clocks.is_empty() || !bounds.is_empty());
        events.sort_by_cached_key(|(event, bounds)| {
            let narrowest =
                bounds.iter().map(|(_, it)| *it).min_by_key(|[lower, upper]| upper.since(*lower));
            (narrowest.is_none(), narrowest, pool.record(*event).hash.0)
        });
        Ok(Self { graph, clocks: counted, events })
    }

    pub fn iter(&self) -> impl Iterator<Item = Listed<'g>> {
        let pool = self.graph.pool;
        let on_clock = |&(clock, [lower, upper]): &(u32, [Timestamp; 2])| Bounds {
            clock: self.clocks[clock as usize],
            lower,
            upper,
        };
        self.events.iter().map(move |&(index, ref bounds)| Listed {
            index,
            event: pool.record(index),
            is_signed: pool.entry(index).is_signed,
            bounds: bounds.iter().map(on_clock).collect(),
        })
    }
}

impl<'g> Listed<'g> {
    /// With the content overwritten, in a copy that `bytes` hold.
    pub fn redacted<'b>(self, bytes: &'b mut Vec<u8>) -> Listed<'b>
    where
        'g: 'b,
    {
        bytes.clear();
        self.event.to_buf().put(bytes);
        private_to(&self.event).into_iter().for_each(|span| redact(&mut bytes[span]));
        let event = parse::event(&mut Reader::at(bytes, 0));
        Listed { event: event.expect("no length was overwritten"), ..self }
    }

    /// The most clocks that have a moment in common: how many they are, and their narrowest bounds.
    pub fn agreement(&self) -> Option<(usize, Bounds)> {
        let mut edges: Vec<_> =
            self.bounds.iter().flat_map(|it| [(it.lower, false), (it.upper, true)]).collect();
        edges.sort_unstable();
        let open = edges.iter().scan(0, |open, &(time, is_end)| {
            *open = if is_end { *open - 1 } else { *open + 1 };
            Some((*open, time))
        });
        let (count, moment) = open.max()?;
        let agreeing = self.bounds.iter().filter(|it| (it.lower..=it.upper).contains(&moment));
        Some((count, *agreeing.min_by_key(|it| it.width())?))
    }

    pub fn finding(&self) -> Option<Finding> {
        let early = self.bounds.iter().min_by_key(|it| it.upper)?;
        let late =
            self.bounds.iter().max_by_key(|it| it.lower).filter(|it| it.lower > early.upper)?;
        let message = format!(
            "the clock of {} puts it before {}, and that of {} after {}",
            early.clock,
            Date::millis(early.upper),
            late.clock,
            Date::millis(late.lower),
        );
        Some(Finding::new(Code::ClocksDisagree, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loti::analysis::bench::Bench;
    use crate::loti::evidence::Pool;
    use crate::loti::testing::*;
    use crate::loti::wire::ChainBuf;

    /// The bounds of the event "x" in seconds, sorted, and whether its clocks disagree.
    fn bounds(chains: &[ChainBuf]) -> (Vec<[i64; 2]>, bool) {
        let mut bench = Bench::default();
        let mut pool = Pool::default();
        chains.iter().for_each(|chain| bench.show(chain, |loti| pool.add(loti, true)));
        let trust = bench.analysis.trust();
        let graph = Graph::new(&pool, &trust);
        let listing = Listing::new(&graph, &[], |event| event.content() == b"x").unwrap();
        let listed = listing.iter().next().unwrap();
        let in_seconds = |it: &Bounds| [it.lower, it.upper].map(|time| time.0 / Timestamp::SECOND);
        let mut bounds: Vec<_> = listed.bounds.iter().map(in_seconds).collect();
        bounds.sort();
        (bounds, listed.finding().is_some())
    }

    #[test]
    fn two_proofs_together_bound_an_event_on_a_clock_that_neither_does() {
        for (offset, disagree) in [(0, false), (50, true)] {
            let [a, b] = [0, 1].map(Author::new);
            let b1 = b.tick(0, offset + 1, &[]);
            let early = b.event(b"early", &[&b1]);
            let b2 = b.tick(0, offset + 2, &[&b1, &early]);
            let own = a.proof_after(&a.tick(0, 3, &[&b2]), b"x", 4);
            let late =
                b.proof_after(&b.tick(0, offset + 5, &[&b2, &own.upper[0]]), b"late", offset + 6);
            assert_eq!(bounds(&[own.clone(), late.clone()]), (vec![[3, 4]], false));
            let mut expected = vec![[3, 4], [offset + 2, offset + 5]];
            expected.sort();
            assert_eq!(bounds(&[own, late, chain(&[&b1, &early, &b2])]), (expected, disagree));
        }
    }

    #[test]
    fn a_forked_clock_gives_no_bounds() {
        let node = Author::new(0);
        let start = node.tick(0, 1, &[]);
        assert!(bounds(&[b"x", b"y"].map(|text| node.proof_after(&start, text, 2))).0.is_empty());
    }

    #[test]
    fn a_record_that_the_next_tick_takes_for_an_event_is_no_bound() {
        let [node, neighbor, forger] = [0, 1, 2].map(Author::new);
        let tip = node.tick(0, 10, &[]);
        let posing = node.tick(5, 11, &[&tip]);
        let next = node.tick(0, 12, &[&tip, &neighbor.tick(0, 11, &[]), &posing]);
        let forged = forger.proof_after(&forger.tick(0, 1, &[&posing]), b"x", 2);
        let after = node.proof_after(&node.tick(1, 20, &[&forged.upper[0]]), b"y", 21);
        let shown = node.proof_after(&posing, b"z", 30);
        let mut chains = vec![forged, after, ChainBuf { upper: vec![], ..shown }];
        assert_eq!(bounds(&chains).0, [[1, 2], [11, 20]]);
        chains.push(node.proof_after(&next, b"real", 13));
        assert_eq!(bounds(&chains).0, [[1, 2]]);
    }
}
