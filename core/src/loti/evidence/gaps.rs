//! Whose records would close a gap in the graph.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::graph::Graph;
use super::search::{Flood, Links};
use super::store::Index;
use crate::loti::wire::NodeId;

impl Graph {
    /// `goal`, and each node on the way from an event to `goal` of which `links` reach no clock event.
    pub fn unreached(&self, event: Index, links: &Links, goal: NodeId) -> Vec<NodeId> {
        let store = &self.store;
        let mut flood = Flood::new(store);
        flood.spread(event, links, |it| store[it].supports, |_| true);
        let ticks = flood.reached.iter().filter(|it| store[**it].tick().is_some());
        let reached: BTreeSet<_> = ticks.map(|tick| store.name_of(*tick).0).collect();
        let mut way = self.way_between(store.name_of(event).0, goal);
        way.retain(|node| *node == goal || !reached.contains(node));
        way
    }

    /// The nodes on a way between two nodes, by the neighbors that the records show. If the records show
    /// no way, just the two nodes.
    fn way_between(&self, start: NodeId, goal: NodeId) -> Vec<NodeId> {
        let mut neighbors = BTreeMap::<_, BTreeSet<_>>::new();
        for index in self.store.all().filter(|it| self.store[*it].supports) {
            let creator = self.store.name_of(index).0;
            let others = self.store.references(index).iter().map(|it| self.store.name(*it).0);
            for other in others.filter(|other| *other != creator) {
                neighbors.entry(creator).or_default().insert(other);
                neighbors.entry(other).or_default().insert(creator);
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
