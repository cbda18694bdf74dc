//! Whose records would close a gap in the graph.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::graph::{Graph, Links, Search, Step};
use super::pool::Index;
use crate::loti::wire::NodeId;

impl Graph<'_> {
    /// The nodes between an event and `goal`, and that one, of which `links` reach no clock event.
    pub(super) fn unreached(&self, event: Index, links: &Links, goal: NodeId) -> Vec<NodeId> {
        let pool = self.pool;
        let mut search = Search::new(pool);
        search.spread(&[event], links, |_| Step::GoOn);
        let ticks = search.reached.iter().map(|it| pool.entry(*it)).filter(|it| it.tick.is_some());
        let reached: BTreeSet<_> = ticks.map(|tick| tick.creator).collect();
        let mut way = self.way_between(pool.entry(event).creator, goal);
        way.retain(|node| *node == goal || !reached.contains(node));
        way
    }

    /// Along the neighbors that any record shows; just the two, if none does.
    fn way_between(&self, start: NodeId, goal: NodeId) -> Vec<NodeId> {
        let mut neighbors = BTreeMap::<_, BTreeSet<_>>::new();
        for (index, entry) in self.pool.all() {
            for other in
                self.pool.record(index).references.iter().filter(|it| it.creator != entry.creator)
            {
                neighbors.entry(entry.creator).or_default().insert(other.creator);
                neighbors.entry(other.creator).or_default().insert(entry.creator);
            }
        }
        let mut toward_goal = BTreeMap::from([(goal, goal)]);
        let mut queue = VecDeque::from([goal]);
        while let Some(node) = queue.pop_front() {
            for &neighbor in neighbors.get(&node).into_iter().flatten() {
                toward_goal.entry(neighbor).or_insert_with(|| {
                    queue.push_back(neighbor);
                    node
                });
            }
        }
        let next = |node: &NodeId| (*node != goal).then(|| *toward_goal.get(node).unwrap_or(&goal));
        std::iter::successors(Some(start), next).collect()
    }
}
