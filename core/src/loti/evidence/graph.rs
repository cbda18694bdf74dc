//! The links between the records of a pool, and searches along them.

use std::collections::BTreeMap;

use super::pool::{Index, Pool};
use crate::loti::analysis::Trust;
use crate::loti::verify::takes_for_event;
use crate::loti::wire::NodeId;

/// For each record, some others.
pub(super) struct Links {
    /// Where each record's start, and where the last one's end.
    starts: Vec<u32>,
    targets: Vec<Index>,
}

impl Links {
    fn new(records: usize, pairs: impl Iterator<Item = (Index, Index)> + Clone) -> Self {
        let mut starts = vec![0; records + 1];
        pairs.clone().for_each(|(from, _)| starts[from.at()] += 1);
        for at in 1..starts.len() {
            starts[at] += starts[at - 1];
        }
        let mut targets = vec![Index(0); starts[records] as usize];
        for (from, to) in pairs {
            starts[from.at()] -= 1;
            targets[starts[from.at()] as usize] = to;
        }
        Self { starts, targets }
    }

    fn of(&self, record: Index) -> &[Index] {
        &self.targets[self.starts[record.at()] as usize..self.starts[record.at() + 1] as usize]
    }
}

pub struct Graph<'a> {
    pub pool: &'a Pool,
    pub trust: &'a Trust<'a>,
    /// To the records that each references.
    pub(super) earlier: Links,
    pub(super) later: Links,
    /// Each node's clock events, by time.
    pub(super) clocks: BTreeMap<NodeId, Vec<Index>>,
}

impl<'a> Graph<'a> {
    /// It leaves out the clock events that other records show to be events.
    pub fn new(pool: &'a Pool, trust: &'a Trust<'a>) -> Self {
        let mut poses = vec![false; pool.entries.len()];
        let mut pairs = Vec::new();
        for (index, entry) in pool.all() {
            let record = pool.record(index);
            let was_published = |hash| trust.was_published(entry.creator, hash);
            poses[index.at()] |=
                entry.tick.is_some() && record.hash.digest().is_some_and(was_published);
            for (place, name) in record.references.iter().enumerate() {
                let Some(earlier) = pool.index_of(name) else { continue };
                let other = pool.entry(earlier);
                // A chain is either signed or not.
                if other.is_signed == entry.is_signed {
                    pairs.push((earlier, index));
                    let is_odd =
                        place > 0 && other.creator == entry.creator && other.tick.is_some();
                    poses[earlier.at()] |=
                        is_odd && takes_for_event(&record, &pool.record(earlier));
                }
            }
        }
        pairs.retain(|(earlier, later)| !poses[earlier.at()] && !poses[later.at()]);
        let mut clocks = BTreeMap::<_, Vec<_>>::new();
        for (index, entry) in
            pool.all().filter(|(index, it)| it.tick.is_some() && !poses[index.at()])
        {
            clocks.entry(entry.creator).or_default().push(index);
        }
        for ticks in clocks.values_mut() {
            ticks.sort_by_key(|tick| pool.entry(*tick).tick.map(|tick| tick.timestamp));
        }
        let earlier =
            Links::new(poses.len(), pairs.iter().map(|(earlier, later)| (*later, *earlier)));
        Self { pool, trust, earlier, later: Links::new(poses.len(), pairs.iter().copied()), clocks }
    }

    pub fn clocks(&self) -> impl Iterator<Item = NodeId> {
        self.clocks.keys().copied()
    }
}

/// What a search does at a record.
pub(super) enum Step {
    Avoid,
    Stop,
    GoOn,
}

/// A breadth-first search, so each of its paths is a shortest. It costs only what it reaches.
pub(super) struct Search {
    /// For each record that is reached: where its path starts, and the record before it.
    ways: Vec<Option<(Index, Index)>>,
    pub reached: Vec<Index>,
    queue: Vec<Index>,
}

impl Search {
    pub fn new(pool: &Pool) -> Self {
        Self { ways: vec![None; pool.entries.len()], reached: Vec::new(), queue: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.reached.drain(..).for_each(|record| self.ways[record.at()] = None);
    }

    /// Goes to the records that no earlier call has reached.
    pub fn spread(&mut self, starts: &[Index], links: &Links, step: impl Fn(Index) -> Step) {
        self.queue.clear();
        for &start in starts {
            if self.ways[start.at()].is_none() {
                self.ways[start.at()] = Some((start, start));
                self.reached.push(start);
                self.queue.push(start);
            }
        }
        let mut done = 0;
        while let Some(&record) = self.queue.get(done) {
            done += 1;
            let way = self.start_of(record).map(|start| (start, record));
            for &next in links.of(record) {
                if self.ways[next.at()].is_some() {
                    continue;
                }
                match step(next) {
                    Step::Avoid => continue,
                    Step::Stop => {}
                    Step::GoOn => self.queue.push(next),
                }
                self.ways[next.at()] = way;
                self.reached.push(next);
            }
        }
    }

    pub fn start_of(&self, record: Index) -> Option<Index> {
        self.ways[record.at()].map(|(start, _)| start)
    }

    /// From the record back to where its path starts; empty if it was not reached.
    pub fn way_back(&self, record: Index) -> Vec<Index> {
        let before =
            |at: &Index| self.ways[at.at()].map(|(_, before)| before).filter(|it| it != at);
        std::iter::successors(self.start_of(record).map(|_| record), before).collect()
    }
}
